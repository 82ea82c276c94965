package isotach

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"isotach/export"
	"isotach/field"
	"isotach/flight"
	"isotach/query"
	"isotach/query/catalog"
	"isotach/query/request"
	"isotach/store"
	"isotach/store/retention"
)

// Client is a store that this process has opened, or a running gateway. It is safe for concurrent use, and its
// errors have the kinds of package fault.
type Client interface {
	// List gives a table of the catalogue.
	List(ctx context.Context, listing catalog.Listing, to Receiver) error
	// Read gives a result batch by batch, so it may be larger than memory.
	Read(ctx context.Context, asked *query.Request, to Receiver) error
	// ReadArray reads a whole result into an array, whose memory it reuses.
	ReadArray(ctx context.Context, asked *query.Request, into *Array) error
	Reports(ctx context.Context, asked *request.StationRequest, to Receiver) error
	Files(ctx context.Context, asked *request.FileRequest, to Receiver) error
	Explain(ctx context.Context, asked *query.Request) (*request.Explanation, error)
	Save(ctx context.Context, asked *query.Request, dataset string, replace bool) (store.Receipt, error)
	Begin(ctx context.Context, dataset string, options store.WriteOptions) (Write, error)
	// SealBy returns once the runs that the rule seals are in every layout. No runs means every open one.
	SealBy(ctx context.Context, dataset string, runs []field.Time, rule store.Sealing) (store.Receipt, error)
	Expect(ctx context.Context, dataset string, wanted store.Declaring) (store.Declared, error)
	// Remove deletes runs. No runs means the whole dataset.
	Remove(ctx context.Context, dataset string, runs []field.Time) error
	SetPolicy(ctx context.Context, dataset string, policy retention.Policy) (retention.Policy, error)
	Pin(ctx context.Context, dataset string, runs []field.Time, pinned bool) error
	// Tag names a snapshot, and keeps its data until Untag. A commit of 0 means the newest.
	Tag(ctx context.Context, dataset, tag string, commit int64) (store.Tag, error)
	Untag(ctx context.Context, dataset, tag string) error
	Expire(ctx context.Context, dataset string, options store.ExpireOptions) (store.Expiry, error)
	// Export writes a result as Parquet, and calls report several times a second until that has ended.
	Export(ctx context.Context, asked *query.Request, to string, options export.Options, report func(export.Progress)) (Exported, error)
	Close() error
}

// Array is a result's values in row-major order, with NaN for missing.
type Array = flight.Array

// Receiver takes a table: its schema, then batches that are only valid during the call.
type Receiver interface {
	Start(*arrow.Schema) error
	Write(arrow.RecordBatch) error
}

// EachBatch is a Receiver that has no use for the schema.
type EachBatch func(arrow.RecordBatch) error

// Start implements Receiver.
func (EachBatch) Start(*arrow.Schema) error { return nil }

// Write implements Receiver.
func (f EachBatch) Write(batch arrow.RecordBatch) error { return f(batch) }

// Drain gives a reader's table to a receiver, and releases the reader.
func Drain(reader array.RecordReader, to Receiver) error {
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
