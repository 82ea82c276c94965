package cassandra

import (
	"context"
	"fmt"
	"sync/atomic"

	"isotach/fault"
	"isotach/store"
)

const (
	// tilesInPart makes a partition a few megabytes, and a global map one or two of them.
	tilesInPart = 64
	// deletedAfter is added to an object's time of creation to give the Cassandra timestamp of its deletion. All its
	// writes have timestamps in between, so the deletion always wins, whenever they arrive and whatever the clocks say.
	deletedAfter = 100
	// unclosed is the size of an object that has not been closed.
	unclosed = -1
)

// object is a row of the table of objects.
type object struct {
	dataset string
	id      store.ObjectID
	created int64 // in microseconds since 1970
	// parts is how many partitions its tiles take or, until it is closed, may take.
	parts int
	bytes int64
}

func (o *object) columns() []any { return []any{&o.created, &o.parts, &o.bytes} }

// key returns a statement's values: those given, then the object's key.
func (o *object) key(before ...any) []any {
	return append(before, o.dataset, int64(o.id.Write), int64(o.id.Serial))
}

func (o *object) entry() entry {
	return entry{o.id.String(), o.created}
}

func objectList(dataset string) string { return "objects/" + dataset }

// Objects implements store.Driver.
func (d *Driver) Objects(ctx context.Context, dataset string) ([]store.ObjectID, error) {
	entries, err := d.entries(ctx, objectList(dataset))
	if err != nil {
		return nil, err
	}
	ids := make([]store.ObjectID, len(entries))
	for i, e := range entries {
		if _, err := fmt.Sscanf(e.name, "%x-%x", &ids[i].Write, &ids[i].Serial); err != nil {
			return nil, fault.Corrupt.Errorf("the list of the objects of dataset %q has the entry %q: %w", dataset, e.name, err)
		}
	}
	return ids, nil
}

// findObject returns nil if there is none.
func (d *Driver) findObject(ctx context.Context, dataset string, id store.ObjectID) (*object, error) {
	wanted := object{dataset: dataset, id: id}
	rows, err := selectRows(ctx, d.connection, (*object).columns, d.cql.getObject, wanted.key()...)
	if len(rows) == 0 {
		return nil, err
	}
	rows[0].dataset, rows[0].id = dataset, id
	return &rows[0], nil
}

// Delete implements store.Driver. It deletes whole partitions, whose tombstones are in no reader's way, and
// goes in an order that lets the next call finish if this one fails.
func (d *Driver) Delete(ctx context.Context, dataset string, id store.ObjectID) (int64, error) {
	o, err := d.findObject(ctx, dataset, id)
	if o == nil {
		return 0, err
	}
	if o.bytes == unclosed {
		o.bytes, err = d.measure(ctx, o)
	}
	if err == nil {
		err = d.deleteTiles(ctx, o)
	}
	if err == nil {
		err = d.delist(ctx, objectList(dataset), o.entry())
	}
	if err == nil {
		err = d.exec(ctx, d.cql.deleteObject, o.key(o.created+deletedAfter)...)
	}
	if err != nil {
		return 0, err
	}
	return o.bytes, nil
}

func (d *Driver) measure(ctx context.Context, o *object) (int64, error) {
	var total atomic.Int64
	err := each(ctx, o.parts, func(ctx context.Context, part int) error {
		sums, err := selectRows(ctx, d.connection, oneColumn[int64], d.cql.measurePart, append(o.key(), part)...)
		if len(sums) > 0 {
			total.Add(sums[0])
		}
		return err
	})
	return total.Load(), err
}

func (d *Driver) deleteTiles(ctx context.Context, o *object) error {
	return each(ctx, o.parts, func(ctx context.Context, part int) error {
		return d.exec(ctx, d.cql.deletePart, append(o.key(o.created+deletedAfter), part)...)
	})
}
