package main

import (
	"context"
	"fmt"
	"os"
	"strings"

	"isotach/fault"
	"isotach/field"
	"isotach/query"
	"isotach/query/catalog"
	"isotach/query/request"
	"isotach/store"
	"isotach/store/cassandra"
	"isotach/store/local"
)

func openStore(ctx context.Context, location string, how opening) (*store.Store, error) {
	driver, err := openDriver(ctx, location, how)
	if err != nil {
		return nil, err
	}
	return store.Open(ctx, driver, store.Options{})
}

func openDriver(ctx context.Context, location string, how opening) (store.Driver, error) {
	switch {
	case cassandra.IsURL(location) && how == createIfMissing:
		return cassandra.Open(ctx, location)
	case cassandra.IsURL(location):
		return cassandra.OpenExisting(ctx, location)
	case strings.Contains(location, "://"):
		return nil, fault.Invalid.Errorf("--store takes a folder or cassandra://HOSTS/KEYSPACE, not %s; for a running gateway, use --server", cassandra.Redact(location))
	case how == createIfMissing:
		return local.Open(location)
	}
	return local.OpenExisting(location)
}

// storeBackend works on a store in this process.
type storeBackend struct {
	*store.Store
	*query.Engine
}

func (b *storeBackend) List(ctx context.Context, listing catalog.Listing, to receiver) error {
	reader, err := catalog.List(ctx, b.Store, listing)
	if err != nil {
		return err
	}
	return drain(reader, to)
}

func (b *storeBackend) Read(ctx context.Context, asked *query.Request, to receiver) error {
	plan, err := b.Plan(ctx, asked)
	if err != nil {
		return err
	}
	return deliver(ctx, plan, to)
}

func (b *storeBackend) Reports(ctx context.Context, asked *request.StationRequest, to receiver) error {
	plan, err := b.PlanReports(ctx, asked)
	if err != nil {
		return err
	}
	return deliver(ctx, plan, to)
}

func (b *storeBackend) Files(ctx context.Context, asked *request.FileRequest, to receiver) error {
	plan, err := b.PlanFiles(ctx, asked)
	if err != nil {
		return err
	}
	return deliver(ctx, plan, to)
}

func deliver(ctx context.Context, result query.Result, to receiver) error {
	if err := to.Start(result.Schema()); err != nil {
		return err
	}
	return result.Stream(ctx, to.Write)
}

func (b *storeBackend) Explain(ctx context.Context, asked *query.Request) (*request.Explanation, error) {
	plan, err := b.Plan(ctx, asked)
	if err != nil {
		return nil, err
	}
	return plan.Explain(ctx)
}

func (b *storeBackend) SealBy(ctx context.Context, dataset string, runs []field.Time, rule store.Sealing) (store.Receipt, error) {
	receipt, err := b.Store.SealBy(ctx, dataset, runs, rule)
	if err != nil {
		return receipt, err
	}
	return receipt, b.settle(ctx, dataset, nil)
}

func (b *storeBackend) Expect(ctx context.Context, dataset string, wanted store.Declaring) (store.Declared, error) {
	declared, err := b.Store.Expect(ctx, dataset, wanted)
	if err != nil || len(declared.Runs) == 0 {
		return declared, err
	}
	return declared, b.settle(ctx, dataset, nil)
}

// settle does what follows a commit.
func (b *storeBackend) settle(ctx context.Context, dataset string, progress func(done, total int64)) error {
	if err := b.BuildSeries(ctx, dataset, progress); err != nil {
		return fmt.Errorf("the commit is stored and readable, but its series layout is unfinished (a gateway, or the next ingest or seal, will finish it): %w", err)
	}
	b.sweep(ctx)
	return nil
}

// sweep frees dead space in a store that no gateway looks after. The command has succeeded even if this does not.
func (b *storeBackend) sweep(ctx context.Context) {
	if _, err := b.SweepIfDue(ctx); err != nil && ctx.Err() == nil {
		fmt.Fprintln(os.Stderr, "isotach: could not free the space of old data:", err)
	}
}

func (b *storeBackend) Remove(ctx context.Context, dataset string, runs []field.Time) error {
	if err := b.Store.Remove(ctx, dataset, runs); err != nil {
		return err
	}
	b.sweep(ctx)
	return nil
}

func (b *storeBackend) Begin(ctx context.Context, dataset string, options store.WriteOptions) (write, error) {
	begun, err := b.Store.Begin(ctx, dataset, options)
	if err != nil {
		return nil, err
	}
	return &singlePiece{
		piece:  begun.Piece(pieceName),
		staged: begun,
		finish: func(ctx context.Context, progress func(done, total int64)) error {
			return b.settle(ctx, dataset, progress)
		},
	}, nil
}
