package main

import (
	"context"
	"fmt"
	"os"

	"github.com/alecthomas/kong"

	"isotach"
	"isotach/fault"
	"isotach/store"
)

// opening says what to do about a store that does not exist.
type opening bool

const (
	mustExist       opening = false
	createIfMissing opening = true
)

// target holds the flags that say where a command works.
type target struct {
	Store  string `placeholder:"STORE" help:"The store to work on: a folder, s3://BUCKET/PREFIX, or cassandra://HOST,HOST/KEYSPACE."`
	Server string `placeholder:"URL" help:"A running gateway to work through in place of a store, such as grpc://127.0.0.1:8815; or several, with commas."`
	credentialFlags
}

// AfterApply makes --store on the command line override ISOTACH_SERVER, and --server override ISOTACH_STORE.
func (t *target) AfterApply(parsed *kong.Context) error {
	typed := map[string]bool{}
	for _, step := range parsed.Path {
		if step.Flag != nil {
			typed[step.Flag.Name] = true
		}
	}
	switch {
	case typed["store"] && !typed["server"]:
		t.Server = ""
	case typed["server"] && !typed["store"]:
		t.Store = ""
	}
	return nil
}

func (t *target) open(ctx context.Context, how opening) (isotach.Client, error) {
	switch {
	case t.Store != "" && t.Server != "":
		return nil, fault.Invalid.Errorf("both a store (%s) and a server are named: give one of --store and --server", isotach.Redact(t.Store))
	case t.Server != "":
		return t.dial()
	case t.Store == "":
		return nil, fault.Invalid.Errorf("name a store with --store FOLDER, or a running gateway with --server URL")
	}
	opened, err := how.options().OpenStore(ctx, t.Store)
	if err != nil {
		return nil, err
	}
	return opened, nil
}

func (t *target) dial() (isotach.Client, error) {
	with, err := t.credentials()
	if err != nil {
		return nil, err
	}
	client, err := with.Dial(t.Server)
	if err != nil {
		return nil, err
	}
	gateway := isotach.Gateway{Client: client}
	if isTerminal(os.Stderr) {
		gateway.ExportStarted = func(job string) { fmt.Fprintln(os.Stderr, "job", job) }
	}
	return gateway, nil
}

func (how opening) options() isotach.Options {
	return isotach.Options{MustExist: how == mustExist, Warn: warn}
}

// openStore is for the commands that cannot work through a gateway.
func openStore(ctx context.Context, location string, how opening) (*store.Store, error) {
	opened, err := how.options().OpenStore(ctx, location)
	if err != nil {
		return nil, err
	}
	return opened.Store, nil
}
