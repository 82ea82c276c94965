package cassandra

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"isotach/fault"
	"isotach/store"
)

const (
	tokenBytes = 8
	// maxSwapsBytes is how much of a record's past is kept, to settle the swaps whose answers were lost.
	maxSwapsBytes = 128 * tokenBytes
	// ghostLifetime is how long a deleted record's row keeps its tokens, so that a late copy of an old swap cannot revive it.
	ghostLifetime = 24 * time.Hour
)

// record is a row of the table of records.
type record struct {
	value []byte
	// swaps holds the random tokens of the latest swaps, newest first. A swap is conditional on it and not
	// on the value, which may recur: so it applies at most once, however often it is sent.
	swaps []byte
	// listed is when the record was created, which identifies its entry in the table's list. It is 0 if there is no record.
	listed int64
}

func (r *record) columns() []any { return []any{&r.value, &r.swaps, &r.listed} }

func recordList(table string) string { return "records/" + table }

// get needs no transaction: a swap that has returned is at a quorum, and a read repairs any that is on its way there.
func (d *Driver) get(ctx context.Context, table, key string) (record, error) {
	rows, err := selectRows(ctx, d.connection, (*record).columns, d.cql.getRecord, table, []byte(key))
	switch {
	case len(rows) == 0:
		return record{}, err
	case rows[0].listed == 0:
		rows[0].value = nil
	case rows[0].value == nil:
		rows[0].value = []byte{}
	}
	return rows[0], nil
}

// Get implements store.Driver.
func (d *Driver) Get(ctx context.Context, table, key string) ([]byte, error) {
	r, err := d.get(ctx, table, key)
	return r.value, err
}

// List implements store.Driver.
func (d *Driver) List(ctx context.Context, table string) ([]store.Record, error) {
	entries, err := d.entries(ctx, recordList(table))
	if err != nil || len(entries) == 0 {
		return nil, err
	}
	records := make([]store.Record, len(entries))
	err = each(ctx, len(entries), func(ctx context.Context, i int) error {
		e := entries[i]
		r, err := d.get(ctx, table, e.name)
		if err == nil && r.listed != e.listed && e.settled() {
			_ = d.delist(ctx, recordList(table), e) // left by a process that died; it does no harm
		}
		records[i] = store.Record{Key: e.name, Value: r.value}
		return err
	})
	if err != nil {
		return nil, err
	}
	records = slices.DeleteFunc(records, func(r store.Record) bool { return r.Value == nil })
	slices.SortFunc(records, func(a, b store.Record) int { return strings.Compare(a.Key, b.Key) })
	return slices.CompactFunc(records, func(a, b store.Record) bool { return a.Key == b.Key }), nil
}

// Swap implements store.Driver.
func (d *Driver) Swap(ctx context.Context, table, key string, old, value []byte) (bool, error) {
	defer d.epoch.Add(1)
	for {
		seen, err := d.get(ctx, table, key)
		if err != nil || (seen.value == nil) != (old == nil) || !bytes.Equal(seen.value, old) {
			return false, err
		}
		if old == nil && value == nil {
			return true, nil
		}
		if swapped, err := d.replace(ctx, table, key, seen, value); swapped || err != nil {
			return swapped, err
		}
	}
}

// replace changes a record unless it has been swapped since it was seen. It lists a record before creating it, and
// delists one after deleting it, so that List never misses a record.
func (d *Driver) replace(ctx context.Context, table, key string, seen record, value []byte) (bool, error) {
	next := seen.followedBy(value)
	if seen.value == nil {
		if err := d.enlist(ctx, recordList(table), entry{key, next.listed}); err != nil {
			return false, err
		}
	}
	swapped, err := d.transact(ctx, table, key, seen, next)
	if swapped && value == nil {
		_ = d.delist(ctx, recordList(table), entry{key, seen.listed}) // or else List will
	}
	// A creation that lost a race leaves its entry for List to remove, because the winner's entry may be identical.
	return swapped, err
}

func (r record) followedBy(value []byte) record {
	next := record{value: bytes.Clone(value), swaps: make([]byte, tokenBytes), listed: r.listed}
	_, _ = rand.Read(next.swaps) // it never fails
	next.swaps = append(next.swaps, r.swaps[:min(len(r.swaps), maxSwapsBytes-tokenBytes)]...)
	switch {
	case value == nil:
		next.listed = 0
	case r.value == nil:
		next.listed = time.Now().UnixMicro()
	}
	return next
}

// transact runs the lightweight transaction. One whose outcome is unknown is simply sent again: Cassandra first
// finishes whatever was under way, and then either applies it or reads back the swaps that have been.
func (d *Driver) transact(ctx context.Context, table, key string, seen, next record) (bool, error) {
	lifetime := 0
	if next.value == nil {
		lifetime = int(ghostLifetime.Seconds())
	}
	var attempts atomic.Int32
	swaps, err := ask(ctx, d.connection, &d.swaps, func(ctx context.Context) (swaps []byte, err error) {
		attempts.Add(1)
		applied, err := d.query(d.cql.swapRecord, lifetime, next.value, next.swaps, next.listed, table, []byte(key), seen.swaps).
			ScanCASContext(ctx, &swaps)
		if applied {
			swaps = next.swaps
		}
		return swaps, err
	})
	switch {
	case err != nil:
		return false, err
	case hasLatest(swaps, next.swaps):
		return true, nil
	case attempts.Load() == 1, len(swaps) < maxSwapsBytes, hasLatest(swaps, seen.swaps):
		return false, nil
	}
	return false, fault.Unavailable.Errorf("%s was too slow to tell whether it changed the record %q of %s", d.at, key, table)
}

// hasLatest reports whether the tokens in swaps include the first, and so newest, token of others.
func hasLatest(swaps, others []byte) bool {
	for token := range slices.Chunk(swaps, tokenBytes) {
		if bytes.HasPrefix(others, token) {
			return true
		}
	}
	return false
}

// Drop implements store.Driver. Nobody lists the table again, so its hours leave allHours without waiting for settledAfter.
func (d *Driver) Drop(ctx context.Context, table string) error {
	list := recordList(table)
	entries, err := d.entries(ctx, list)
	if err != nil {
		return err
	}
	return each(ctx, len(entries), func(ctx context.Context, i int) error {
		key := entries[i].name
		for gone := false; !gone; {
			value, err := d.Get(ctx, table, key)
			if err == nil {
				gone, err = d.Swap(ctx, table, key, value, nil)
			}
			if err != nil {
				return err
			}
		}
		return cmp.Or(d.delist(ctx, list, entries[i]), d.forgetHour(ctx, list, entries[i].listed))
	})
}
