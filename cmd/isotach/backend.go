package main

import (
	"context"

	"github.com/alecthomas/kong"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"isotach/fault"
	"isotach/field"
	"isotach/query"
	"isotach/query/catalog"
	"isotach/query/request"
	"isotach/store"
	"isotach/store/cassandra"
	"isotach/store/retention"
)

// backend is what a command works on: a store that this process opens, or a running gateway.
type backend interface {
	List(ctx context.Context, listing catalog.Listing, to receiver) error
	Read(ctx context.Context, asked *query.Request, to receiver) error
	Reports(ctx context.Context, asked *request.StationRequest, to receiver) error
	Files(ctx context.Context, asked *request.FileRequest, to receiver) error
	Explain(ctx context.Context, asked *query.Request) (*request.Explanation, error)
	Save(ctx context.Context, asked *query.Request, dataset string, replace bool) (store.Receipt, error)
	Begin(ctx context.Context, dataset string, options store.WriteOptions) (write, error)
	// SealBy returns once the runs that the rule seals are in every layout. No runs means every open one.
	SealBy(ctx context.Context, dataset string, runs []field.Time, rule store.Sealing) (store.Receipt, error)
	Expect(ctx context.Context, dataset string, wanted store.Declaring) (store.Declared, error)
	// Remove deletes runs. No runs means the whole dataset.
	Remove(ctx context.Context, dataset string, runs []field.Time) error
	SetPolicy(ctx context.Context, dataset string, policy retention.Policy) (retention.Policy, error)
	Pin(ctx context.Context, dataset string, runs []field.Time, pinned bool) error
	Expire(ctx context.Context, dataset string, options store.ExpireOptions) (store.Expiry, error)
	exporter
	Close() error
}

// receiver takes a table: its schema, then batches that are only valid during the call.
type receiver interface {
	Start(*arrow.Schema) error
	Write(arrow.RecordBatch) error
}

func drain(reader array.RecordReader, to receiver) error {
	defer reader.Release()
	if err := to.Start(reader.Schema()); err != nil {
		return err
	}
	for reader.Next() {
		if err := to.Write(reader.RecordBatch()); err != nil {
			return err
		}
	}
	return reader.Err()
}

// opening says what to do about a store that does not exist.
type opening bool

const (
	mustExist       opening = false
	createIfMissing opening = true
)

// target holds the flags that say where a command works.
type target struct {
	Store  string `placeholder:"STORE" help:"The store to work on: a folder, or cassandra://HOST,HOST/KEYSPACE."`
	Server string `placeholder:"URL" help:"A running gateway to work through in place of a store, such as grpc://127.0.0.1:8815; or several, with commas."`
	credentialFlags
}

// AfterApply lets a flag on the command line displace the other one's value from the environment.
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

func (t *target) open(ctx context.Context, how opening) (backend, error) {
	switch {
	case t.Store != "" && t.Server != "":
		return nil, fault.Invalid.Errorf("both a store (%s) and a server are named: give one of --store and --server", cassandra.Redact(t.Store))
	case t.Server != "":
		return dialGateway(t.Server, t.credentialFlags)
	case t.Store == "":
		return nil, fault.Invalid.Errorf("name a store with --store FOLDER, or a running gateway with --server URL")
	}
	opened, err := openStore(ctx, t.Store, how)
	if err != nil {
		return nil, err
	}
	return &storeBackend{opened, query.New(opened)}, nil
}
