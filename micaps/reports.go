package micaps

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"iter"
	"maps"
	"math"
	"regexp"
	"slices"

	"github.com/zeebo/xxh3"

	"isotach/field"
	"isotach/field/units"
	formats "isotach/ingest/micaps"
	"isotach/ingest/micaps/mdfs"
	"isotach/internal/decimal"
	"isotach/internal/memo"
	"isotach/station"
	"isotach/store"
)

// reports is the branch of a dataset of stations: a file for each time and level.
type reports struct {
	view     *View
	snapshot *store.Snapshot
}

func levelAt(t *station.Table, row int) string {
	if level := t.LevelAt(row); !math.IsNaN(level) {
		return field.Level{Value: level}.String()
	}
	return ""
}

// version changes whenever a time's reports do. Replacing a report changes it too, since run.Bytes still counts the old
// one.
func (r *reports) version(run store.Run) uint64 {
	return xxh3.Hash(fmt.Append(nil, r.snapshot.Name(), run.Time, run.Stored.UnixNano(), run.Fields, run.Bytes))
}

// counts returns how many reports a time has at each level. Only a dataset with levels is read for that, once.
func (r *reports) counts(ctx context.Context, run store.Run) (map[string]int, error) {
	if !r.snapshot.Stations().Levels {
		return map[string]int{"": run.Fields}, nil
	}
	key := reportCountsKey(r.version(run))
	if counts, ok := memo.Get[map[string]int](r.snapshot.Memo(), key); ok {
		return counts, nil
	}
	counts := map[string]int{}
	for t, err := range r.snapshot.Reports(ctx, store.ReportQuery{From: run.Time, To: run.Time, Elements: []string{}}) {
		if err != nil {
			return nil, err
		}
		for row := range t.Len() {
			counts[levelAt(t, row)]++
		}
	}
	r.snapshot.Memo().Put(key, counts, labelBytes*len(counts))
	return counts, nil
}

func (r *reports) levels(ctx context.Context, within Span) ([]string, error) {
	if !r.snapshot.Stations().Levels {
		return []string{""}, nil
	}
	runs, err := r.snapshot.Runs(ctx, within.From, within.To)
	all := map[string]int{}
	for i := 0; i < len(runs) && err == nil; i++ {
		var counts map[string]int
		counts, err = r.counts(ctx, runs[i])
		maps.Copy(all, counts)
	}
	return slices.Sorted(maps.Keys(all)), err
}

func (r *reports) files(ctx context.Context, level string, within Span) iter.Seq2[File, error] {
	const headerBytes, stationBytes, valueBytes = 294, 14, 6
	elements := len(r.snapshot.Stations().Elements)
	return filesByRun(ctx, r.snapshot, within, func(run store.Run) ([]File, error) {
		counts, err := r.counts(ctx, run)
		if counts[level] == 0 {
			return nil, err
		}
		size := headerBytes + 4*elements + counts[level]*(stationBytes+valueBytes*elements)
		return []File{{
			Entry: Entry{Name: formats.StationsName(run.Time), Size: int64(size)}, Time: run.Time, Memory: 5 * int64(size),
			Version: func() uint64 { return r.version(run) },
			Open: func(ctx context.Context) (int64, io.Reader, error) {
				data, err := r.encode(ctx, run.Time, level)
				return int64(len(data)), bytes.NewReader(data), err
			},
		}}, nil
	})
}

var stationsName = regexp.MustCompile(`^\d+\.000$`)

// spansOf also knows the short names of diamond files, such as 20032714.000.
func (*reports) spansOf(name string) []Span {
	if !stationsName.MatchString(name) {
		return nil
	}
	return spansOfStamps(name)
}

func (r *reports) encode(ctx context.Context, at field.Time, level string) (data []byte, err error) {
	for t, err := range r.snapshot.Reports(ctx, store.ReportQuery{From: at, To: at}) {
		if err != nil {
			return nil, err
		}
		var rows []int
		for row := range t.Len() {
			if levelAt(t, row) == level {
				rows = append(rows, row)
			}
		}
		t = t.Take(rows)
		height, _ := field.ParseLevel(level)
		s := &mdfs.Stations{Description: r.snapshot.Name(), Level: float32(height.Value), Time: at.UTC(), Elements: elementsOf(t, r.snapshot.Stations())}
		for row, id := range t.ID {
			s.IDs, s.Lats, s.Lons = append(s.IDs, repeatMark.ReplaceAllString(id, "")), append(s.Lats, float32(t.Lat[row])), append(s.Lons, float32(t.Lon[row]))
		}
		data = s.Append(nil)
	}
	return data, nil
}

var repeatMark = regexp.MustCompile(formats.RepeatMark + `\d+$`)

// firstSpareID is far above MICAPS's element ids. Elements without one are numbered 20001, 20003 and so on, in order of
// arrival, since even ids are quality flags.
const firstSpareID = 20001

func elementsOf(t *station.Table, schema station.Schema) (elements []mdfs.Element) {
	taken, spare := map[int16]bool{0: true}, int16(firstSpareID)
	for _, described := range schema.Elements {
		id, customary := formats.ElementID(described.Name)
		factor, offset, err := 1.0, 0.0, error(nil)
		if customary != "" && described.Units != "" {
			factor, offset, err = units.Conversion(described.Units, customary)
		}
		if taken[id] || err != nil {
			id, spare, factor, offset = spare, spare+2, 1, 0
		}
		taken[id] = true
		switch column := t.Column(described.Name); {
		case column == nil:
		case column.Texts != nil:
			elements = append(elements, mdfs.Element{ID: id, Type: mdfs.Text, Texts: column.Texts})
		case column.Numbers != nil:
			numbers := make([]float64, len(column.Numbers))
			for i, value := range column.Numbers {
				numbers[i] = float64(value*factor) + offset
			}
			elements = append(elements, mdfs.Element{ID: id, Type: typeFor(id, column.Numbers), Numbers: numbers})
		}
	}
	return elements
}

// wholeElements are codes, which MICAPS writes as integers.
var wholeElements = []int16{4, 1407, 1409, 1411, 1601, 1603, 1605}

// typeFor returns an element's customary type, or a wider one if its values need that.
func typeFor(id int16, values []float64) mdfs.ValueType {
	all := func(fits func(float64) bool) bool {
		return !slices.ContainsFunc(values, func(value float64) bool { return !math.IsNaN(value) && !fits(value) })
	}
	switch {
	case formats.IsFlag(id) && all(func(value float64) bool { return value == float64(int8(value)) }):
		return mdfs.Byte
	case slices.Contains(wholeElements, id) && all(func(value float64) bool { return value == float64(int16(value)) }):
		return mdfs.Int16
	case all(func(value float64) bool {
		return decimal.Widen(float32(value)) == value || float64(float32(value)) == value
	}):
		return mdfs.Float32
	}
	return mdfs.Float64
}
