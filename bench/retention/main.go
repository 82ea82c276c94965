// Command retention simulates a month of skewed reads, and compares adaptive lifetimes with the fixed lifetime
// that takes the same storage, by the reads that find their run gone. docs/retention.md describes it.
package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"sort"
	"text/tabwriter"

	"isotach/field"
	"isotach/store/retention"
)

// Time passes in hours. The month comes after a quarter, so that the store is in its steady state.
const (
	betweenRuns = 6
	monthStart  = 90 * 24
	monthEnd    = monthStart + 30*24
	months      = 20 // each with a seed of its own
)

// workload draws how many reads a run expects in an hour, by its age in days.
type workload struct {
	name string
	draw func(*rand.Rand) func(age float64) float64
}

// fading is the interest in a new run: some 480 reads in all, three quarters of them in its first day.
func fading(age float64) float64 { return 40 / ((1 + age) * (1 + age) * (1 + age)) }

var workloads = []workload{
	{"all runs fade alike", func(*rand.Rand) func(float64) float64 { return fading }},
	{"runs differ in popularity", func(r *rand.Rand) func(float64) float64 {
		popularity := math.Exp(2*r.NormFloat64() - 2) // log-normal, with a mean of 1
		return func(age float64) float64 { return popularity * fading(age) }
	}},
	{"1 in 20 stays in use", func(r *rand.Rand) func(float64) float64 {
		lasting := 0.0
		if r.IntN(20) == 0 {
			lasting = 2
		}
		return func(age float64) float64 { return fading(age) + lasting*math.Exp(-age/15) }
	}},
	{"1 in 20 is wanted again later", func(r *rand.Rand) func(float64) float64 {
		from := math.Inf(1)
		if r.IntN(20) == 0 {
			from = 3 + 17*r.Float64()
		}
		return func(age float64) float64 {
			if age >= from && age < from+3 {
				return fading(age) + 10
			}
			return fading(age)
		}
	}},
}

var policies = []retention.Policy{
	{Lifetime: 2 * field.Day, MaxReward: 10 * field.Day},
	{Lifetime: 2 * field.Day, MaxReward: 60 * field.Day},
	{Lifetime: 7 * field.Day, MaxReward: 60 * field.Day},
}

// run has the reads of each hour from its arrival to the end of the month.
type run struct {
	arrival int
	reads   []int32
}

func (w workload) runs() (runs []run) {
	for seed := range uint64(months) {
		random := rand.New(rand.NewPCG(seed, 0))
		for arrival := 0; arrival < monthEnd; arrival += betweenRuns {
			expected, reads := w.draw(random), make([]int32, monthEnd-arrival)
			next := random.ExpFloat64() // a Poisson process
			for hour := range reads {
				for next -= expected((float64(hour) + 0.5) / 24); next < 0; next += random.ExpFloat64() {
					reads[hour]++
				}
			}
			runs = append(runs, run{arrival, reads})
		}
	}
	return runs
}

// outcome is of the month alone.
type outcome struct{ heldHours, reads, missed int64 }

func (o outcome) runsHeld() float64 { return float64(o.heldHours) / (monthEnd - monthStart) / months }

func (o outcome) missedShare() float64 { return 100 * float64(o.missed) / float64(o.reads) }

// simulate applies a policy every hour. A run that has gone does not come back.
func simulate(runs []run, p retention.Policy) (o outcome) {
	for _, r := range runs {
		var tally retention.Tally
		held := true
		for hour, reads := range r.reads {
			if age := field.Seconds(hour) * field.Hour; held {
				if p.Adaptive() {
					tally = tally.After(int64(age / p.Period))
				}
				held = p.Left(p.Lifetime, age, tally) > 0
				tally.Current += int64(reads)
			}
			if r.arrival+hour < monthStart {
				continue
			}
			if o.reads += int64(reads); held {
				o.heldHours++
			} else {
				o.missed += int64(reads)
			}
		}
	}
	return o
}

// equalFixed returns the shortest fixed lifetime, in whole hours, that takes at least that storage.
func equalFixed(runs []run, heldHours int64) (retention.Policy, outcome) {
	fixed := func(hours int) retention.Policy { return retention.Policy{Lifetime: field.Seconds(hours) * field.Hour} }
	p := fixed(sort.Search(monthStart, func(hours int) bool { return simulate(runs, fixed(hours)).heldHours >= heldHours }))
	return p, simulate(runs, p)
}

func main() {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "Reads\tLifetime + reward\tRuns held\tMissed\tFixed lifetime\tRuns held\tMissed\tAdaptive / fixed")
	for _, w := range workloads {
		runs := w.runs()
		for _, p := range policies {
			p, err := p.Complete()
			if err != nil {
				fmt.Fprintln(os.Stderr, err)
				os.Exit(1)
			}
			ours := simulate(runs, p)
			fixed, theirs := equalFixed(runs, ours.heldHours)
			fmt.Fprintf(table, "%s\t%s + up to %s\t%.1f\t%.2f%%\t%s\t%.1f\t%.2f%%\t%.2f\n", w.name,
				retention.Span(p.Lifetime), retention.Span(p.MaxReward), ours.runsHeld(), ours.missedShare(),
				retention.Span(fixed.Lifetime), theirs.runsHeld(), theirs.missedShare(), float64(ours.missed)/float64(theirs.missed))
		}
	}
	fmt.Fprintf(table, "\nReads that miss in a month, with four runs a day, over %d seeds. Below 1, the adaptive lifetime wins.\n", months)
	_ = table.Flush()
}
