// Command cassandra starts three nodes, and times Isotach on them beside two other ways of keeping fields
// in Cassandra. It prints a line of JSON for each measurement; bench/cassandra.py judges them.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"net"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"isotach/flight/server"
	"isotach/grid"
	"isotach/internal/cluster"
	"isotach/query"
	"isotach/store"
	"isotach/store/cassandra"
)

const nodes = 3

// bench holds what the jobs share.
type bench struct {
	*cluster.Cluster
	// turn is how long one contender is timed.
	turn      time.Duration
	store     *store.Store
	gateway   string
	baselines *baselines
	// det is the fields of that dataset, by lead.
	det  []plane
	grid *grid.Grid
}

func main() {
	jobs := flag.String("jobs", "fields,point,join", "what to measure after the ingest")
	turn := flag.Duration("turn", 3*time.Second, "how long each contender is timed")
	flag.Parse()
	if flag.NArg() < 2 {
		log.Fatal("usage: cassandra [FLAGS] EMPTY_FOLDER COMMAND_THAT_INGESTS_DET...")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := run(ctx, flag.Arg(0), flag.Args()[1:], strings.Split(*jobs, ","), *turn); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, folder string, ingest, jobs []string, turn time.Duration) (err error) {
	b := &bench{turn: turn}
	log.Print("starting Cassandra")
	if b.Cluster, err = cluster.Start(folder, nodes, "CASSANDRA_HEAP=2g", "CASSANDRA_JVM=-Xms2g"); err != nil {
		return err
	}
	defer b.Close()
	driver, err := cassandra.Open(ctx, b.storeURL())
	if err != nil {
		return err
	}
	if b.store, err = store.Open(ctx, driver, store.Options{CacheBytes: -1}); err != nil {
		return err
	}
	defer b.store.Close()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	server := server.New(b.store, query.New(b.store), server.Options{})
	go server.Serve(listener) //nolint:errcheck // its clients will tell
	defer server.Shutdown(ctx)
	b.gateway = listener.Addr().String()
	if b.baselines, err = newBaselines(ctx, b.Address(1)); err != nil {
		return err
	}
	defer b.baselines.session.Close()

	for _, job := range []struct {
		name string
		run  func(context.Context) error
	}{
		{"", func(ctx context.Context) error { return b.ingest(ctx, ingest) }},
		{"fields", b.fields}, {"point", b.point}, {"join", b.join},
	} {
		if job.name == "" || slices.Contains(jobs, job.name) {
			if err := job.run(ctx); err != nil {
				return fmt.Errorf("%s: %w", job.name, err)
			}
		}
	}
	return nil
}

func (b *bench) storeURL() string { return b.URL + "/isotach" }

// flush moves everything to disk, so that no contender reads from a memtable.
func (b *bench) flush() error {
	var flushes errgroup.Group
	for node := 1; node <= nodes; node++ {
		flushes.Go(func() error {
			_, err := b.Run("tool", fmt.Sprint(node), "flush")
			return err
		})
	}
	return flushes.Wait()
}

func report(m measurement) error {
	log.Printf("%s, %s: %.0f a second, p99 %.2f ms; processor time %.2f ms, and %.2f ms in the nodes",
		m.Case, m.Contender, m.Rate, 1000*m.P99, 1000*m.OwnTime, 1000*m.NodeTime)
	return json.NewEncoder(os.Stdout).Encode(m)
}
