package main

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"os"
	"sync"

	"isotach"
	"isotach/export"
	"isotach/fault"
	"isotach/flight"
	"isotach/flight/server"
	"isotach/internal/admission"
	"isotach/internal/child"
	"isotach/web"
)

func init() { register("child", "Work for a Python process.", &childCommand{}, `hidden:""`) }

type childCommand struct {
	Memory memoryFlags `embed:""`
	SQL    sqlLimits   `embed:""`
}

// childSettings come through the control socket, because other users can see a command's flags.
type childSettings struct {
	Protocol  int    `json:"protocol"`
	Store     string `json:"store"`
	MustExist bool   `json:"must_exist"`
	Gateways  string `json:"gateways"`
	Token     string `json:"token"`
	Roots     string `json:"roots"`
}

// Run uses standard input as the control socket. It reads the settings from it, and replies with one line: empty once it is
// ready, or else an error.
func (c *childCommand) Run(ctx context.Context) error {
	socket, err := net.FileConn(os.Stdin)
	control, isUnix := socket.(*net.UnixConn)
	if err != nil || !isUnix {
		return fault.Invalid.Errorf("this command is for isotach.open in Python, which starts it by itself")
	}
	var settings childSettings
	if err := json.NewDecoder(control).Decode(&settings); err != nil {
		return err
	}
	ready := false
	serve := func(service child.Service) error {
		ready = true
		if _, err := fmt.Fprintln(control); err != nil {
			return err
		}
		return child.Serve(ctx, control, service)
	}
	switch {
	case settings.Protocol != child.Protocol:
		err = fault.Unsupported.Errorf("the command is of version %s, which does not fit this Python package", version)
	case settings.Gateways != "":
		err = relayGateways(settings, serve)
	default:
		err = c.openStore(ctx, settings, serve)
	}
	if err != nil && !ready {
		_, err = fmt.Fprintf(control, "%s\n", child.Describe(err))
	}
	return err
}

// relayGateways makes the child a client that decodes arrays. The parent chooses the gateway, and moves on if it fails.
func relayGateways(settings childSettings, serve func(child.Service) error) error {
	with := flight.Credentials{Token: settings.Token}
	if settings.Roots != "" {
		with.Roots = x509.NewCertPool()
		with.Roots.AppendCertsFromPEM([]byte(settings.Roots))
	}
	client, err := with.Dial(settings.Gateways)
	if err != nil {
		return err
	}
	defer client.Close()
	gateways := client.Each()
	return serve(child.Service{ReadArray: func(ctx context.Context, gateway int, ticket []byte, into *flight.Array) error {
		return gateways[gateway].ReadTicket(ctx, ticket, into)
	}})
}

func (c *childCommand) openStore(ctx context.Context, settings childSettings, serve func(child.Service) error) error {
	memory, err := c.Memory.limits()
	if err != nil {
		return err
	}
	memory.limitHeap()
	opened, err := isotach.Options{MustExist: settings.MustExist, Store: memory.storeOptions(), Warn: warn}.OpenStore(ctx, settings.Store)
	if err != nil {
		return err
	}
	defer opened.Close()
	statements, err := c.SQL.engine(opened.Store)
	if err != nil {
		return err
	}
	defer statements.Close()
	// Python raises each failure, so a log would only repeat it.
	log, budget := slog.New(slog.DiscardHandler), admission.NewBudget(memory.queries)
	jobs := export.NewJobs(opened.Store, nil, log)
	jobs.Anywhere = isotach.OpenDestination
	defer jobs.Close()
	front := server.New(opened.Store, opened.Engine, server.Options{Log: log, SQL: statements, Exporter: jobs, Budget: budget, Changed: opened.Tidy})

	viewing, stop := context.WithCancel(ctx)
	var viewer sync.WaitGroup
	defer viewer.Wait()
	defer stop()
	return serve(child.Service{
		Answer: front.Answer,
		ReadArray: func(ctx context.Context, _ int, ticket []byte, into *flight.Array) error {
			ctx, account := budget.Open(ctx, nil)
			defer account.End()
			if err := account.Received(ctx, ticket); err != nil {
				return err
			}
			return opened.ReadTicket(ctx, ticket, into)
		},
		View: sync.OnceValues(func() (string, error) {
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				return "", err
			}
			viewer.Go(func() {
				if err := web.Serve(viewing, listener, opened.Store, opened.Engine, web.Options{Budget: budget}); err != nil {
					warn(err)
				}
			})
			return "http://" + listener.Addr().String(), nil
		}),
	})
}
