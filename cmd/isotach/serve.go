package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"isotach/fault"
	"isotach/flight"
	"isotach/query"
	"isotach/store"
	"isotach/store/cassandra"
	"isotach/web"
)

const (
	upkeepInterval = 10 * time.Minute
	drainTimeout   = 10 * time.Second
)

func init() {
	register("serve", "Serve a store over Arrow Flight, Flight SQL and HTTP.", &serveCommand{})
}

type serveCommand struct {
	Store        string    `required:"" placeholder:"STORE" help:"The store to serve: a folder, or cassandra://HOST,HOST/KEYSPACE. It is created if it does not exist."`
	Flight       string    `default:"127.0.0.1:8815" help:"The address to listen on for Flight. Port 0 picks a free one."`
	HTTP         string    `default:"127.0.0.1:8080" help:"The address of the viewer, REST and EDR. Empty turns them off."`
	AllowOrigin  []string  `placeholder:"ORIGIN" help:"A site whose pages may read over HTTP, such as https://maps.example.org."`
	OpenToAnyone bool      `help:"Accept an address beyond loopback, where anyone who can reach it may read, write and remove everything."`
	SQL          sqlLimits `embed:""`
	exportFlags
}

func (*serveCommand) Help() string {
	return `The first line of output holds the gateway's URLs. Other commands may use the same store meanwhile.
An interrupt or SIGTERM stops it, once the requests under way have had ten seconds to finish.

Examples:

  isotach serve --store data
  isotach serve --store data --flight 127.0.0.1:0 --http ""`
}

func (c *serveCommand) Run(ctx context.Context) error {
	if err := web.CheckOrigins(c.AllowOrigin); err != nil {
		return fmt.Errorf("--allow-origin: %w", err)
	}
	listener, err := c.listen("--flight", c.Flight)
	if err != nil {
		return err
	}
	defer listener.Close()
	urls := fmt.Sprintf("grpc://%s", listener.Addr())
	var webListener net.Listener
	if c.HTTP != "" {
		if webListener, err = c.listen("--http", c.HTTP); err != nil {
			return err
		}
		defer webListener.Close()
		urls += fmt.Sprintf(" and http://%s", webListener.Addr())
	}
	st, err := openStore(ctx, c.Store, createIfMissing)
	if err != nil {
		return err
	}
	defer st.Close()

	statements, err := c.SQL.engine(st)
	if err != nil {
		return err
	}
	defer statements.Close()

	log := slog.New(slog.NewTextHandler(os.Stderr, nil))
	jobs, err := c.startJobs(ctx, st, log)
	if err != nil {
		return err
	}
	defer jobs.Close()
	engine := query.New(st)
	server := flight.NewServer(st, engine, flight.Options{Log: log, SQL: statements, Exporter: jobs})
	fmt.Printf("Serving %s on %s\n", cassandra.Redact(c.Store), urls)

	ctx, stop := context.WithCancel(ctx)
	var background sync.WaitGroup
	var webErr error
	background.Go(func() { keepUp(ctx, st, log) })
	if webListener != nil {
		background.Go(func() {
			defer stop()
			webErr = web.Serve(ctx, webListener, st, engine, web.Options{
				Log: log, Origins: c.AllowOrigin, FlightPort: listener.Addr().(*net.TCPAddr).Port, Drain: drainTimeout,
			})
		})
	}
	background.Go(func() {
		<-ctx.Done()
		draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
		defer cancel()
		server.Shutdown(draining)
	})
	err = server.Serve(listener)
	stop()
	background.Wait()
	return errors.Join(err, webErr)
}

func (c *serveCommand) listen(flag, text string) (net.Listener, error) {
	address, err := listenAddress(text, c.OpenToAnyone)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return nil, fault.Unavailable.Errorf("%w; %s chooses another address", err, flag)
	}
	return listener, nil
}

// listenAddress resolves an address once, so that what is checked is what is bound.
func listenAddress(text string, openToAnyone bool) (*net.TCPAddr, error) {
	address, err := net.ResolveTCPAddr("tcp", text)
	if err != nil {
		return nil, fault.Invalid.Errorf("an address is HOST:PORT, such as 127.0.0.1:9000: %w", err)
	}
	if !address.IP.IsLoopback() && !openToAnyone {
		return nil, fault.Invalid.Errorf("%q is not a loopback address, and the gateway has no access control: anyone who can reach it "+
			"could read everything, and over Flight also write and remove it. Use 127.0.0.1:%d, or accept that with --open-to-anyone", text, address.Port)
	}
	return address, nil
}

// keepUp finishes series layouts that were interrupted, applies retention policies and frees dead space, at once
// and then at intervals.
func keepUp(ctx context.Context, st *store.Store, log *slog.Logger) {
	report := func(job string, err error, attributes ...any) {
		if err != nil && ctx.Err() == nil {
			log.Error(job+" failed", append(attributes, "error", err)...)
		}
	}
	for {
		freed, err := st.SweepIfDue(ctx)
		report("sweeping the store", err)
		if freed > 0 {
			log.Info("swept the store", "freed", humanize.Bytes(uint64(freed)))
		}
		datasets, err := st.Datasets(ctx)
		report("listing the datasets", err)
		for _, dataset := range datasets {
			report("building the series layout", st.BuildSeries(ctx, dataset, nil), "dataset", dataset)
			expiry, err := st.Expire(ctx, dataset, store.ExpireOptions{})
			report("applying the retention policy", err, "dataset", dataset)
			for _, v := range expiry.Verdicts {
				log.Info("applied the retention policy", "dataset", dataset, "run", v.Run, "fate", v.Fate, "why", v.Why)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(upkeepInterval):
		}
	}
}
