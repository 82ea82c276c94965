package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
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
	began, nodeTime, ownTime := time.Now(), b.nodeTime(), processorTime(os.Getpid())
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
		NodeTime: (b.nodeTime() - nodeTime) / count, OwnTime: (processorTime(os.Getpid()) - ownTime) / count,
	}, nil
}

func (b *bench) oneTurn() error {
	time.Sleep(b.turn)
	return nil
}

// warm checks the contenders, and lets each read until the nodes' compilers are done with the code that it uses.
// Until then a read costs the nodes three to ten times as much as on a cluster in service.
func (b *bench) warm(ctx context.Context, contenders []contender, cases int, want func(int) []float32) error {
	const mostTurns, steadyTurns, gain = 20, 2, 0.95
	for _, c := range contenders {
		if err := c.check(ctx, min(cases, 5), want); err != nil {
			return err
		}
		least, steady := math.Inf(1), 0
		for turn := 0; turn < mostTurns && steady < steadyTurns; turn++ {
			m, err := b.load(ctx, c, 4, cases, b.oneTurn)
			if err != nil {
				return err
			}
			if steady++; m.NodeTime < gain*least {
				least, steady = m.NodeTime, 0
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

func (b *bench) nodeTime() (seconds float64) {
	for node := 1; node <= nodes; node++ {
		pid, _ := b.Process(node)
		seconds += processorTime(pid)
	}
	return seconds
}

// processorTime returns the seconds that a process has run for, or 0 if it is gone.
func processorTime(pid int) float64 {
	const userField, systemField, ticksInSecond = 13, 14, 100
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	fields := strings.Fields(string(stat))
	if len(fields) <= systemField {
		return 0
	}
	user, _ := strconv.Atoi(fields[userField])
	system, _ := strconv.Atoi(fields[systemField])
	return float64(user+system) / ticksInSecond
}
