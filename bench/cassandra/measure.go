package main

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// measurement is a line of the output. Times are in seconds.
type measurement struct {
	Job       string  `json:"job"`
	Case      string  `json:"case"`
	Contender string  `json:"contender"`
	Rate      float64 `json:"rate"`
	Median    float64 `json:"median"`
	P99       float64 `json:"p99"`
	// The processor time of one operation, in all nodes together and outside them.
	NodeTime float64 `json:"node_time"`
	OwnTime  float64 `json:"own_time"`
	Bytes    int64   `json:"bytes"`
}

// reader is one client. It answers case i in a buffer of its own, which its next call reuses.
type reader func(ctx context.Context, i int) ([]float32, error)

// contender makes clients, which last until ctx ends.
type contender struct {
	name    string
	connect func(ctx context.Context) (reader, error)
}

// check compares a contender's answers to some cases with the right ones.
func (c contender) check(ctx context.Context, cases int, want func(i int) []float32) error {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	read, err := c.connect(ctx)
	for i := 0; err == nil && i < cases; i++ {
		var got []float32
		if got, err = read(ctx, i); err == nil && !slices.Equal(got, want(i)) {
			return fmt.Errorf("%s gives a wrong answer to case %d", c.name, i)
		}
	}
	return err
}

// load has clients ask for random cases, each as fast as it can, for as long as during runs. One failure fails it.
func (b *bench) load(ctx context.Context, c contender, clients, cases int, during func() error) (measurement, error) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	readers := make([]reader, clients)
	for i := range readers {
		var err error
		if readers[i], err = c.connect(ctx); err == nil {
			_, err = readers[i](ctx, i%cases) // connects, and makes its buffers
		}
		if err != nil {
			return measurement{}, err
		}
	}
	latencies := make([][]float64, clients)
	going, stop := context.WithCancel(ctx)
	var group errgroup.Group
	began, nodesBefore, ownBefore := time.Now(), b.nodeTime(), ownTime()
	for i, read := range readers {
		group.Go(func() (err error) {
			for random := rand.New(rand.NewPCG(uint64(i), 0)); err == nil && going.Err() == nil; {
				asked := time.Now()
				_, err = read(ctx, random.IntN(cases))
				latencies[i] = append(latencies[i], time.Since(asked).Seconds())
			}
			return err
		})
	}
	group.Go(func() error {
		defer stop()
		return during()
	})
	if err := group.Wait(); err != nil || ctx.Err() != nil {
		return measurement{}, cmp.Or(err, ctx.Err())
	}
	all := slices.Sorted(slices.Values(slices.Concat(latencies...)))
	count := float64(len(all))
	return measurement{
		Contender: c.name, Rate: count / time.Since(began).Seconds(), Median: all[len(all)/2], P99: all[len(all)*99/100],
		NodeTime: (b.nodeTime() - nodesBefore) / count, OwnTime: (ownTime() - ownBefore) / count,
	}, nil
}

func (b *bench) oneTurn() error {
	time.Sleep(b.turn)
	return nil
}

// warm checks the contenders, and lets each read until the nodes' compilers are done with the code that it uses.
// Until then a read costs the nodes three to ten times as much as on a cluster in service.
func (b *bench) warm(ctx context.Context, contenders []contender, cases int, want func(int) []float32) error {
	const mostTurns, idleShare = 40, 0.03
	for _, c := range contenders {
		if err := c.check(ctx, min(cases, 5), want); err != nil {
			return err
		}
		for range mostTurns {
			before := b.compilerTime()
			if _, err := b.load(ctx, c, 8, cases, b.oneTurn); err != nil {
				return err
			}
			if b.compilerTime()-before < idleShare*b.turn.Seconds() {
				break
			}
		}
	}
	return nil
}

// race gives each contender a turn.
func (b *bench) race(ctx context.Context, job, label string, contenders []contender, clients, cases int) error {
	for _, c := range contenders {
		m, err := b.load(ctx, c, clients, cases, b.oneTurn)
		if m.Job, m.Case = job, label; err == nil {
			err = report(m)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) nodeTime() float64 { return b.timeOfNodes("/proc/%d/stat", "") }

func (b *bench) compilerTime() float64 { return b.timeOfNodes("/proc/%d/task/*/stat", "Compiler") }

func (b *bench) timeOfNodes(pattern, named string) (seconds float64) {
	for node := 1; node <= nodes; node++ {
		pid, _ := b.Process(node)
		paths, _ := filepath.Glob(fmt.Sprintf(pattern, pid))
		for _, path := range paths {
			seconds += processorTime(path, named)
		}
	}
	return seconds
}

func ownTime() float64 { return processorTime("/proc/self/stat", "") }

// processorTime returns the seconds that a process or thread has run for, or 0 if it is gone or has another name.
func processorTime(statPath, named string) float64 {
	const userField, systemField, ticksInSecond = 11, 12, 100
	stat, _ := os.ReadFile(statPath)
	name, rest, _ := strings.Cut(string(stat), ") ")
	fields := strings.Fields(rest)
	if len(fields) <= systemField || !strings.Contains(name, named) {
		return 0
	}
	user, _ := strconv.Atoi(fields[userField])
	system, _ := strconv.Atoi(fields[systemField])
	return float64(user+system) / ticksInSecond
}
