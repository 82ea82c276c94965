// Command soak keeps a gateway on loopback busy with 100 mixed clients beside ingest, checks their answers, and
// says whether it stays flat and small reads stay quick. docs/reliability.md describes it.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"slices"
	"text/tabwriter"
	"time"

	"isotach/bench/gateway"
)

const (
	// A point's p99 in the mix may be this many times its p99 alone.
	slowdownTarget = 10
	// What the gateway holds in the last third may be this many times what it held in the middle one.
	growthTarget = 1.1
)

func main() {
	s := soak{weather: weather{members: 10, leads: 24}, stall: 20 * time.Second}
	duration := flag.Duration("for", 10*time.Minute, "how long the mixed clients ask")
	binary := flag.String("binary", "", "the isotach command; by default it is built")
	flag.IntVar(&s.runs, "runs", 14, "how many runs clients choose among; the default overflows the gateway's cache")
	flag.DurationVar(&s.pause, "pause", 0, "a client's mean pause between requests")
	flag.DurationVar(&s.ingestPause, "ingest-pause", 5*time.Second, "the pause between runs, each of which takes about 25 MB of disk")
	flag.Parse()
	if s.runs < 1 || *duration < time.Second {
		log.Fatal("a soak needs at least one run and one second")
	}
	s.command = gateway.Command(*binary)
	if err := s.report(*duration); err != nil {
		log.Fatal(err)
	}
}

func (s *soak) report(duration time.Duration) (err error) {
	if s.folder, err = os.MkdirTemp("", "isotach-soak-"); err != nil {
		return err
	}
	defer os.RemoveAll(s.folder)
	if s.command == "" {
		if s.command, err = gateway.Build(s.folder); err != nil {
			return err
		}
	}
	o, err := s.run(min(duration/4, 30*time.Second), duration)
	if o == nil {
		return err
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "Clients\tHow many\tAnswers\tErrors\tMedian\tp99\tLongest")
	row := func(name string, clients int, t *tally) {
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%.2f ms\t%.2f ms\t%.0f ms\n", name, clients, len(t.times), t.errors, t.quantile(0.5), t.quantile(0.99), t.quantile(1))
	}
	row(mix[0].name+", alone", mix[0].clients, &o.alone[0])
	for i, kind := range mix {
		row(kind.name, kind.clients, &o.mixed[i])
	}
	fmt.Fprintf(table, "\nOver %s, beside the ingest of %d runs\tMeasured\tTarget\n", duration, o.ingested)
	judge := func(name string, ratio, target float64) {
		verdict := "MISSED"
		if ratio <= target {
			verdict = "met"
		}
		fmt.Fprintf(table, "%s\t%.2f x\t%g x, %s\n", name, ratio, target, verdict)
	}
	judge("A point's p99, against that alone", o.mixed[0].quantile(0.99)/o.alone[0].quantile(0.99), slowdownTarget)
	memory := thirds(o.usage, func(u gateway.Usage) int64 { return u.Memory >> 20 })
	judge(fmt.Sprintf("Memory in MiB, by thirds: %d", memory), float64(memory[2])/float64(memory[1]), growthTarget)
	descriptors := thirds(o.usage, func(u gateway.Usage) int64 { return u.Descriptors })
	judge(fmt.Sprintf("Descriptors: %d before, %d, %d after", o.idle.Descriptors, descriptors, o.after.Descriptors),
		float64(descriptors[2])/float64(descriptors[1]), growthTarget)
	if err := table.Flush(); err != nil {
		return err
	}
	return err
}

// quantile is in milliseconds.
func (t *tally) quantile(q float64) float64 {
	if len(t.times) == 0 {
		return 0
	}
	return t.times[int(q*float64(len(t.times)-1))].Seconds() * 1000
}

// thirds returns the median of each third of the samples.
func thirds(samples []gateway.Usage, of func(gateway.Usage) int64) (medians [3]int64) {
	for i := range medians {
		var values []int64
		for _, u := range samples[i*len(samples)/3 : ((i+1)*len(samples)+2)/3] {
			values = append(values, of(u))
		}
		slices.Sort(values)
		medians[i] = values[len(values)/2]
	}
	return medians
}
