package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"isotach/bench/gateway"
)

// patience is how long a request, or the gateway's tidying up, may take before it counts as an error.
const patience = 2 * time.Minute

// soak is a gateway, the ingest beside it, and how its clients behave.
type soak struct {
	command gateway.Command
	folder  string
	weather weather
	// runs are ingested beforehand, and clients choose among that many of the newest.
	runs int
	// A client pauses between requests, and the ingest between runs.
	pause, ingestPause, stall time.Duration

	gateway *gateway.Gateway
	feed    *feed
}

func (s *soak) store() string { return filepath.Join(s.folder, "store") }

// tally is what the clients of one kind have met.
type tally struct {
	mutex  sync.Mutex
	times  []time.Duration
	errors int
	first  error
}

func (t *tally) add(took time.Duration, err error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if err == nil {
		t.times = append(t.times, took)
	} else if t.errors++; t.first == nil {
		t.first = err
	}
}

// outcome is all that was measured.
type outcome struct {
	alone, mixed []tally
	// usage is sampled evenly while the mixed clients ask.
	usage       []gateway.Usage
	idle, after gateway.Usage
	ingested    int
}

// failures returns the first error of each kind of client.
func (o *outcome) failures() (err error) {
	for _, tallies := range [][]tally{o.alone, o.mixed} {
		for i := range tallies {
			if t := &tallies[i]; t.errors > 0 {
				err = errors.Join(err, fmt.Errorf("%s: %d errors, the first: %w", mix[i].name, t.errors, t.first))
			}
		}
	}
	return err
}

// run has the point clients ask alone, and then all clients beside ingest.
func (s *soak) run(alone, mixed time.Duration) (o *outcome, err error) {
	if s.gateway, err = s.command.Serve(s.store()); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, s.gateway.Stop()) }()
	s.feed, err = newFeed(s)
	defer s.feed.close()
	for i := 0; err == nil && i < s.runs; i++ {
		err = s.feed.next()
	}
	if err != nil {
		return nil, err
	}
	o = &outcome{}
	if o.idle, err = s.gateway.Usage(); err != nil {
		return nil, err
	}
	// The first pass fills the caches.
	for _, duration := range []time.Duration{alone / 2, alone} {
		phase, cancel := context.WithTimeout(context.Background(), duration)
		o.alone = s.crowd(phase, mix[:1])
		cancel()
	}

	phase, cancel := context.WithTimeout(context.Background(), mixed)
	defer cancel()
	beside, phase := errgroup.WithContext(phase)
	beside.Go(func() error { return s.feed.keepOn(phase, s.ingestPause) })
	beside.Go(func() error {
		for more := true; more; more = rest(phase, mixed/300) {
			u, err := s.gateway.Usage()
			if o.usage = append(o.usage, u); err != nil {
				return err
			}
		}
		return nil
	})
	o.mixed = s.crowd(phase, mix)
	if err := beside.Wait(); err != nil {
		return nil, errors.Join(err, o.failures())
	}
	o.ingested = int(s.feed.ingested.Load()) - s.runs
	o.after, err = s.settle(o.idle)
	return o, errors.Join(err, o.failures())
}

// crowd runs clients until a phase ends. Each asks at least once.
func (s *soak) crowd(phase context.Context, kinds []kind) []tally {
	tallies := make([]tally, len(kinds))
	var clients sync.WaitGroup
	for k, kind := range kinds {
		for i := range kind.clients {
			clients.Go(func() {
				c, err := s.newClient(phase, 100*k+i)
				if err == nil {
					c.keepAsking(kind, &tallies[k])
					err = c.close()
				}
				if err != nil {
					tallies[k].add(0, err)
				}
			})
		}
	}
	clients.Wait()
	for i := range tallies {
		slices.Sort(tallies[i].times)
	}
	return tallies
}

func (c *client) keepAsking(kind kind, t *tally) {
	for more := true; more; more = rest(c.phase, time.Duration(2*c.random.Float64()*float64(c.pause))) {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		start := time.Now()
		err := kind.ask(c, ctx)
		t.add(time.Since(start), err)
		cancel()
	}
}

// settle waits until the gateway has closed what it had opened for the clients.
func (s *soak) settle(idle gateway.Usage) (gateway.Usage, error) {
	// SQLite's pool grows from one connection to four, each with two files. One SQL worker stays, with three descriptors.
	const pooled = 3*2 + 3
	for start := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		u, err := s.gateway.Usage()
		if err != nil || u.Descriptors <= idle.Descriptors+pooled {
			return u, err
		}
		if time.Since(start) > patience {
			return u, fmt.Errorf("the gateway still has %d descriptors open, and had %d before the clients came: %q",
				u.Descriptors, idle.Descriptors, s.gateway.OpenFiles())
		}
	}
}
