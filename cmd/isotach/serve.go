package main

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/gofiber/fiber/v2"
	"golang.org/x/sync/errgroup"

	"isotach"
	"isotach/flight/server"
	"isotach/flight/spark"
	"isotach/internal/admission"
	"isotach/internal/monitor"
	"isotach/web"
	"isotach/web/gds"
)

func init() {
	register("serve", "Serve a store over Arrow Flight, Flight SQL and HTTP.", &serveCommand{})
}

type serveCommand struct {
	Config configFile `placeholder:"FILE" help:"A YAML file with values for the other flags, by their names."`
	Store  string     `required:"" placeholder:"STORE" help:"The store to serve: a folder, s3://BUCKET/PREFIX, or cassandra://HOST,HOST/KEYSPACE. It is created if it does not exist."`
	Flight string     `default:"127.0.0.1:8815" help:"The address to listen on for Flight. Port 0 picks a free one."`
	HTTP   string     `default:"127.0.0.1:8080" help:"The address of the viewer, REST, EDR and metrics. Empty turns them off."`
	GDS    string     `placeholder:"HOST:PORT" help:"The address for MICAPS clients. By default there is none."`
	exportFlags
	Access accessFlags `embed:"" group:"Access"`

	Memory     memoryFlags   `group:"Operation" embed:""`
	SQL        sqlFlags      `group:"Operation" embed:""`
	SlowQuery  time.Duration `group:"Operation" default:"1s" help:"Log the calls that take longer. 0 logs none."`
	LogFormat  string        `group:"Operation" default:"text" enum:"text,json" help:"text or json."`
	DrainDelay time.Duration `group:"Operation" default:"0s" help:"How long to go on serving after a signal to stop, while /readyz fails."`
	Drain      time.Duration `group:"Operation" default:"10s" help:"How long the calls under way may then take."`
}

func (*serveCommand) Help() string {
	return `The first line of output holds the gateway's URLs. Other commands may use the same store meanwhile.
An interrupt or SIGTERM stops it, once the requests under way have had time to finish.

Examples:

  isotach serve --store data
  isotach serve --store data --flight 127.0.0.1:0 --http ""
  isotach serve --store data --flight :8815 --http :8080 --tokens tokens.yaml --tls-cert chain.pem --tls-key key.pem`
}

func (c *serveCommand) Run(signaled context.Context) error {
	door, err := c.Access.door()
	if err != nil {
		return err
	}
	memory, err := c.Memory.limits()
	if err != nil {
		return err
	}
	memory.limitHeap()
	log := c.logger()
	slog.SetDefault(log)
	onFlight, onHTTP, onGDS := &listener{"--flight", c.Flight, "grpc", nil}, &listener{"--http", c.HTTP, "http", nil}, &listener{gdsFlag, c.GDS, "gds", nil}
	if door.tls != nil {
		onFlight.scheme, onHTTP.scheme = "grpc+tls", "https"
	}
	listeners := slices.DeleteFunc([]*listener{onFlight, onHTTP, onGDS}, func(l *listener) bool { return l != onFlight && l.address == "" })
	defer closeAll(listeners)
	if err := c.Access.listen(listeners...); err != nil {
		return err
	}
	opened, err := isotach.Options{Store: memory.storeOptions()}.OpenStore(signaled, c.Store)
	if err != nil {
		return err
	}
	defer opened.Close()
	st, engine := opened.Store, opened.Engine
	statements, err := c.SQL.engine(st)
	if err != nil {
		return err
	}
	defer statements.Close()
	jobs, err := c.startJobs(signaled, st, log)
	if err != nil {
		return err
	}
	defer jobs.Close()

	budget := admission.NewBudget(memory.queries)
	watcher := monitor.New(log, c.SlowQuery, budget)
	front := server.New(st, engine, server.Options{
		Log: log, SQL: statements, Exporter: jobs, TLS: door.tls, Gate: door.gate, Budget: budget, Monitor: watcher,
	})
	overHTTP := web.Options{
		Log: log, Origins: c.Access.AllowOrigin, FlightPort: onFlight.Addr().(*net.TCPAddr).Port, Drain: c.Drain, Stopping: signaled,
		TLS: door.tls, Gate: door.gate, Budget: budget, Monitor: watcher,
	}
	fmt.Printf("Serving %s on %s\n", isotach.Redact(c.Store), urlsOf(listeners))

	serving, stop := context.WithCancel(context.WithoutCancel(signaled))
	defer stop()
	defer context.AfterFunc(signaled, func() {
		log.Info("stopping", "delay", c.DrainDelay.String(), "drain", c.Drain.String())
		time.AfterFunc(c.DrainDelay, stop)
	})()
	tasks, ctx := errgroup.WithContext(serving)
	background := func(task func()) { tasks.Go(func() error { task(); return nil }) }
	background(func() { opened.KeepUp(ctx, log) })
	for _, files := range door.files {
		background(func() { files.Follow(ctx, log) })
	}
	background(func() {
		<-ctx.Done()
		draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), c.Drain)
		defer cancel()
		front.Shutdown(draining)
	})
	onGRPC, onSpark := spark.SharePort(onFlight, door.tls != nil)
	tasks.Go(func() error { return front.Serve(onGRPC) })
	tasks.Go(func() error {
		return spark.Serve(ctx, onSpark, st, engine, statements, spark.Options{
			Log: log, Drain: c.Drain, TLS: door.tls, Gate: door.gate, Budget: budget, Monitor: watcher,
		})
	})
	if c.HTTP != "" {
		tasks.Go(func() error { return web.Serve(ctx, onHTTP, st, engine, overHTTP) })
	}
	if c.GDS != "" {
		plain := overHTTP
		plain.TLS = nil // MICAPS clients do not support TLS
		tasks.Go(func() error {
			return web.ServeOther(ctx, onGDS, st, "gds", plain, func(router fiber.Router) { gds.Mount(router, st, engine) })
		})
	}
	return tasks.Wait()
}

func (c *serveCommand) logger() *slog.Logger {
	if c.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(os.Stderr, nil))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, nil))
}

func urlsOf(listeners []*listener) string {
	urls := make([]string, len(listeners))
	for i, l := range listeners {
		urls[i] = fmt.Sprintf("%s://%s", l.scheme, l.Addr())
	}
	return strings.Join(urls, " and ")
}

func closeAll(listeners []*listener) {
	for _, l := range listeners {
		if l.Listener != nil {
			l.Close()
		}
	}
}
