package cassandra

import (
	"context"
	"math"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// A list names a dataset's objects, or a table's records. Its entries come and go all day, so in one
// partition their tombstones would pile up in the way of every reader. Instead each hour has a partition for
// the entries made in it, and one more names the hours. An hour that has emptied is never read again.

const (
	// allHours is the partition whose entries are the starts of the hours.
	allHours     = -1
	microsInHour = int64(time.Hour / time.Microsecond)
	// settledAfter is when nobody can still be adding to an hour, or creating what an entry names.
	settledAfter = 24 * time.Hour
)

// entry is a name in a list. It is written once, with listed as its Cassandra timestamp, so a deletion at listed+1 always
// wins, even over a write that arrives late.
type entry struct {
	name string
	// listed is when it was made, in microseconds since 1970.
	listed int64
}

func (e *entry) columns() []any { return []any{&e.name, &e.listed} }
func (e entry) hour() int64     { return e.listed / microsInHour }
func (e entry) settled() bool   { return time.Since(time.UnixMicro(e.listed)) > settledAfter }

// hourName is the name of every entry in allHours.
const hourName = "hour"

func (d *Driver) enlist(ctx context.Context, list string, e entry) error {
	rows := [][]any{
		{list, allHours, hourName, e.hour() * microsInHour, e.listed},
		{list, e.hour(), e.name, e.listed, e.listed},
	}
	return each(ctx, len(rows), func(ctx context.Context, i int) error { return d.exec(ctx, d.cql.putEntry, rows[i]...) })
}

func (d *Driver) delist(ctx context.Context, list string, e entry) error {
	return d.exec(ctx, d.cql.deleteEntry, e.listed+1, list, e.hour(), e.name, e.listed)
}

// forgetHour removes the hour of a moment from a list, unless an entry is made in it after that moment.
func (d *Driver) forgetHour(ctx context.Context, list string, moment int64) error {
	return d.exec(ctx, d.cql.deleteEntry, moment, list, allHours, hourName, moment-moment%microsInHour)
}

// entries reads a list, and forgets the hours that have emptied for good.
func (d *Driver) entries(ctx context.Context, list string) ([]entry, error) {
	hours, err := d.between(ctx, list, allHours, 0, math.MaxInt64)
	if err != nil {
		return nil, err
	}
	byHour := make([][]entry, len(hours))
	err = each(ctx, len(hours), func(ctx context.Context, i int) (err error) {
		byHour[i], err = d.between(ctx, list, hours[i].hour(), hours[i].listed, hours[i].listed+microsInHour)
		if err == nil && len(byHour[i]) == 0 && hours[i].settled() {
			_ = d.forgetHour(ctx, list, hours[i].listed+microsInHour-1) // a user who may only read leaves it to others
		}
		return err
	})
	return slices.Concat(byHour...), err
}

// between reads a partition's entries from one moment up to another. A node refuses to cross over 100,000
// tombstones, which the hour of a backfill can hold, so then each half is read by itself.
func (d *Driver) between(ctx context.Context, list string, hour, from, to int64) ([]entry, error) {
	found, err := selectRows(ctx, d.connection, (*entry).columns, d.cql.getEntries, list, hour, from, to)
	middle := from + (to-from)/2
	if !metTombstones(err) || middle == from {
		return found, err
	}
	if found, err = d.between(ctx, list, hour, from, middle); err != nil {
		return nil, err
	}
	later, err := d.between(ctx, list, hour, middle, to)
	return append(found, later...), err
}

// each calls work for 0 to n-1, several at a time, until one fails.
func each(ctx context.Context, n int, work func(ctx context.Context, i int) error) error {
	if n == 1 {
		return work(ctx, 0)
	}
	group, working := errgroup.WithContext(ctx)
	group.SetLimit(fanOut)
	for i := range n {
		group.Go(func() error { return work(working, i) })
	}
	return group.Wait()
}
