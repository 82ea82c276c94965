package main

import (
	"bytes"
	"context"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"time"

	"isotach/bench/gateway"
	"isotach/ingest/grib/eccodes"
)

const (
	dataset    = "soak"
	rows, cols = 181, 360
	// Runs are removed this long after clients have last chosen them.
	spareRuns = 20
)

// weather is a global ensemble whose values are known, so that every answer can be checked. Leads are hours.
type weather struct{ members, leads int }

func (weather) at(member, lead, row, col int) float32 {
	smooth := 20 * math.Sin(float64(row+lead)/30) * math.Cos(float64(col)/25)
	rough := (row*7919 + col*104729 + lead*131) % 53
	return float32(260+member) + float32(int(32*smooth)+rough)/32
}

func (w weather) mean(lead, row, col int) float32 {
	return w.at(0, lead, row, col) + float32(w.members-1)/2
}

func runTime(run int) time.Time { return time.Date(2027, 1, 1+run, 0, 0, 0, 0, time.UTC) }

// messages returns a run as GRIB. The caller closes them.
func (w weather) messages() (messages []*eccodes.Message, err error) {
	if err := eccodes.Load(); err != nil {
		return nil, err
	}
	values := make([]float64, rows*cols)
	for i := range w.members * w.leads {
		m, err := eccodes.Sample("regular_ll_sfc_grib2")
		if err != nil {
			return messages, err
		}
		member, lead := i%w.members, i/w.members
		for _, key := range []struct {
			name  string
			value any
		}{
			{"productDefinitionTemplateNumber", 1}, {"shortName", "2t"}, {"number", member}, {"step", lead}, {"dataTime", 0},
			{"Ni", cols}, {"Nj", rows}, {"iDirectionIncrementInDegrees", 1.0}, {"jDirectionIncrementInDegrees", 1.0},
			{"latitudeOfFirstGridPointInDegrees", 90.0}, {"latitudeOfLastGridPointInDegrees", -90.0},
			{"longitudeOfFirstGridPointInDegrees", 0.0}, {"longitudeOfLastGridPointInDegrees", cols - 1.0}, {"bitsPerValue", 12},
		} {
			m.Set(key.name, key.value)
		}
		for cell := range values {
			values[cell] = float64(w.at(member, lead, cell/cols, cell%cols))
		}
		m.Set("values", values)
		messages = append(messages, m)
	}
	return messages, nil
}

// feed ingests run after run with the real command, by turns into the folder and through the gateway.
type feed struct {
	command  gateway.Command
	targets  [2]string
	file     string
	messages []*eccodes.Message
	// Clients read the newest so many runs, of those that are ingested.
	window   int
	ingested atomic.Int64
}

func newFeed(s *soak) (*feed, error) {
	messages, err := s.weather.messages()
	return &feed{
		command: s.command, targets: [2]string{"--store=" + s.store(), "--server=" + s.gateway.Flight},
		file: filepath.Join(s.folder, "run.grib2"), messages: messages, window: s.runs,
	}, err
}

func (f *feed) close() {
	for _, m := range f.messages {
		m.Close()
	}
}

func (f *feed) next() error {
	run := int(f.ingested.Load())
	date, _ := strconv.Atoi(runTime(run).Format("20060102"))
	var grib bytes.Buffer
	for _, m := range f.messages {
		m.Set("dataDate", date)
		if grib.Write(m.Bytes()); m.Err() != nil {
			return m.Err()
		}
	}
	if err := os.WriteFile(f.file, grib.Bytes(), 0o600); err != nil {
		return err
	}
	if err := f.command.Run("ingest", f.targets[run%2], "--dataset", dataset, f.file); err != nil {
		return err
	}
	f.ingested.Add(1)
	if old := run - f.window - spareRuns; old >= 0 {
		return f.command.Run("rm", f.targets[run%2], "--dataset", dataset, "--run", runTime(old).Format(time.RFC3339), "--yes")
	}
	return nil
}

// keepOn ingests at least one run, and starts one more after each pause.
func (f *feed) keepOn(ctx context.Context, pause time.Duration) error {
	for {
		if err := f.next(); err != nil || !rest(ctx, pause) {
			return err
		}
	}
}

// rest waits, and reports whether there is more to do afterwards.
func rest(ctx context.Context, pause time.Duration) bool {
	if pause > 0 {
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
	return ctx.Err() == nil
}
