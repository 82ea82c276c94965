// Command scale times start-up, ls and a point read in stores of a million fields, against stores of a thousand.
// docs/reliability.md describes it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"text/tabwriter"
	"time"

	"isotach/bench/gateway"
	"isotach/flight"
	"isotach/query"
	"isotach/query/catalog"
)

const target = 2

func main() {
	binary := flag.String("binary", "", "the isotach command; by default it is built")
	work := flag.String("work", "bench/work/scale", "where the stores are kept")
	times := flag.Int("times", 1000, "how many times larger than a thousand fields the large stores are")
	rounds := flag.Int("rounds", 15, "how often each job is timed")
	flag.Parse()
	command, err := gateway.Command(*binary), os.MkdirAll(*work, 0o777)
	if err == nil && command == "" {
		command, err = gateway.Build(*work)
	}
	if err == nil {
		err = compare(command, *work, max(*times, 1), max(*rounds, 1))
	}
	if err != nil {
		log.Fatal(err)
	}
}

func compare(command gateway.Command, work string, times, rounds int) error {
	forecast, analysis := archive{datasets: 1, runs: 1, members: 20, leads: 50}, archive{datasets: 1, runs: 1000}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "Store\tJob\tSmall\tLarge\tRatio")
	for _, pair := range []struct {
		name         string
		small, large archive
	}{
		{fmt.Sprintf("%d runs of an ensemble", times), forecast, archive{1, times, forecast.members, forecast.leads}},
		{fmt.Sprintf("%d hours of an analysis", times*analysis.runs), analysis, archive{datasets: 1, runs: times * analysis.runs}},
		{fmt.Sprintf("%d datasets", times), forecast, archive{times, 1, forecast.members, forecast.leads}},
	} {
		subjects := [2]subject{{command: command, archive: pair.small}, {command: command, archive: pair.large}}
		for i := range subjects {
			s := &subjects[i]
			s.folder = filepath.Join(work, s.String())
			if err := s.build(s.folder); err != nil {
				return err
			}
		}
		// They take turns, so that the machine's moods strike both alike.
		for i := range 2 * rounds {
			if err := subjects[i%2].round(); err != nil {
				return err
			}
		}
		for _, job := range subjects[0].jobs {
			small, large, verdict := subjects[0].median(job), subjects[1].median(job), "met"
			if large >= target*small {
				verdict = "MISSED"
			}
			fmt.Fprintf(table, "%s\t%s\t%.2f ms\t%.2f ms\t%.2f x, %s\n", pair.name, job, small, large, large/small, verdict)
		}
	}
	return table.Flush()
}

// subject is a store, and the times that it has taken.
type subject struct {
	archive
	command gateway.Command
	folder  string
	jobs    []string
	times   map[string][]time.Duration
}

func (s *subject) time(job string, do func() error) error {
	start := time.Now()
	err := do()
	if s.times == nil {
		s.times = map[string][]time.Duration{}
	}
	if s.times[job] = append(s.times[job], time.Since(start)); !slices.Contains(s.jobs, job) {
		s.jobs = append(s.jobs, job)
	}
	return err
}

// median is in milliseconds.
func (s *subject) median(job string) float64 {
	slices.Sort(s.times[job])
	return s.times[job][len(s.times[job])/2].Seconds() * 1000
}

// round times each job once in a new process, and those of a warm gateway several times.
func (s *subject) round() error {
	key, value := s.series()
	for _, job := range []struct {
		name string
		args []string
	}{
		{"ls", []string{"ls"}},
		{"ls of the latest run", []string{"ls", "--dataset", datasetName(0), "--run", "latest"}},
		{"read a point", []string{"read", "--dataset", datasetName(0), "--variables", "t2m", "--points", "0.5,0.5", "--format", "csv", "--" + key, value}},
	} {
		if err := s.time(job.name, func() error { return s.command.Run(append(job.args, "--store", s.folder)...) }); err != nil {
			return err
		}
	}
	var g *gateway.Gateway
	if err := s.time("start a gateway", func() (err error) { g, err = s.command.Serve(s.folder); return err }); err != nil {
		return err
	}
	return errors.Join(s.ask(g), g.Stop())
}

func (s *subject) ask(g *gateway.Gateway) error {
	client, err := flight.Dial(g.Flight)
	if err != nil {
		return err
	}
	defer client.Close()
	key, value := s.series()
	request, err := query.ParseRequest(fmt.Appendf(nil, `{"dataset": %q, "variables": "t2m", "points": [[0.5, 0.5]], %q: %q}`, datasetName(0), key, value))
	if err != nil {
		return err
	}
	ctx := context.Background()
	point := func() error { return rows(pointValues)(client.Read(ctx, request)) }
	list := func() error { return rows(s.datasets)(client.List(ctx, catalog.Listing{List: "datasets"})) }
	err = s.time("its first point", point)
	for i := 0; err == nil && i < 20; i++ {
		err = errors.Join(s.time("its later points", point), s.time("its ls", list))
	}
	return err
}
