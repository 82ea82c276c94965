package bucket

import (
	"context"
	"errors"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"time"

	"isotach/fault"
	"isotach/internal/buckets"
	"isotach/store"
	"isotach/store/objectfile"
)

// A table that readers or commits list has a roll: a record with the digests of all keys that it has had. So
// they need not list the bucket, which is slow, and which readers may not be allowed.

func (d *Driver) rollKey(table string) string { return d.tableFolder(table) + ".roll" }

func (d *Driver) readRoll(ctx context.Context, table string) (raw []byte, digests []string, err error) {
	roll, err := d.fetch(ctx, d.rollKey(table))
	if err != nil {
		return nil, nil, err
	}
	if roll.value != nil && roll.key != objectfile.Digest(string(roll.value)) {
		return roll.value, nil, fault.Corrupt.Errorf("%s/%s is damaged", d.bucket.Root, d.rollKey(table))
	}
	return roll.value, strings.Fields(string(roll.value)), nil
}

// roll returns a table's roll. If that is damaged, it lists the table instead.
func (d *Driver) roll(ctx context.Context, table string) (raw []byte, digests []string, err error) {
	if raw, digests, err = d.readRoll(ctx, table); fault.KindOf(err) == fault.Corrupt {
		files, failure := d.list(ctx, d.tableFolder(table))
		if failure != nil {
			return nil, nil, err
		}
		for _, file := range files {
			digests = append(digests, path.Base(file.Key))
		}
		err = nil
	}
	return raw, digests, err
}

// enrol adds a key to its table's roll. It is called before the record is created, so a roll may name one that does not exist.
func (d *Driver) enrol(ctx context.Context, table, key string) error {
	for races := 0; store.ListedByReaders(table); races++ {
		raw, digests, err := d.roll(ctx, table)
		if err != nil || slices.Contains(digests, objectfile.Digest(key)) {
			return err
		}
		next := strings.Join(append(digests, objectfile.Digest(key)), "\n")
		// In the place of a key, a roll has its own checksum.
		if swapped, err := d.swap(ctx, d.rollKey(table), objectfile.Digest(next), raw, []byte(next)); swapped || err != nil && !errors.Is(err, errOvertaken) {
			return err
		}
		time.Sleep(rand.N(10 * time.Millisecond << min(races, 8)))
	}
	return nil
}

// EverHeld implements store.BucketDriver.
func (d *Driver) EverHeld(ctx context.Context, table, key string) (bool, error) {
	_, digests, err := d.roll(ctx, table)
	return slices.Contains(digests, objectfile.Digest(key)), err
}

// tombstoneLifetime is how long a deleted record's object stays, far longer than any swap that could still refer to it.
const tombstoneLifetime = 24 * time.Hour

// keysOf returns the keys of the objects that may have a table's records, and those of deleted records that can go.
func (d *Driver) keysOf(ctx context.Context, table string) (keys, expired []string, err error) {
	if store.ListedByReaders(table) {
		_, digests, err := d.roll(ctx, table)
		for _, digest := range digests {
			keys = append(keys, d.tableFolder(table)+"/"+digest)
		}
		return keys, nil, err
	}
	files, err := d.list(ctx, d.tableFolder(table))
	for _, file := range files {
		if file.Size != historyBytes {
			keys = append(keys, file.Key)
		} else if time.Since(file.ModTime) > tombstoneLifetime {
			expired = append(expired, file.Key)
		}
	}
	return keys, expired, err
}

// List implements store.Driver.
func (d *Driver) List(ctx context.Context, table string) ([]store.Record, error) {
	keys, expired, err := d.keysOf(ctx, table)
	if err != nil {
		return nil, err
	}
	if d.refusal == nil {
		_ = d.removeAll(ctx, expired) // the next listing tries again
	}
	found := make([]*stored, len(keys))
	err = each(ctx, len(keys), func(ctx context.Context, i int) error {
		content, err := d.bucket.Get(ctx, keys[i], 0, buckets.All)
		// "Denied" may mean "missing" only in a table with a roll. Others were just listed, so the service would say
		// "missing", and a lease that cannot be read must not be taken for one that is gone.
		if errors.Is(err, buckets.ErrMissing) || store.ListedByReaders(table) && d.isMissing(ctx, err) {
			return nil
		}
		found[i] = decodeRecord(content)
		return err
	})
	if err != nil {
		return nil, err
	}
	var records []store.Record
	for i, record := range found {
		if record == nil || record.value == nil {
			continue
		} else if d.recordKey(table, record.key) != keys[i] {
			return nil, fault.Corrupt.Errorf("the record %s/%s is damaged", d.bucket.Root, keys[i])
		}
		records = append(records, store.Record{Key: record.key, Value: record.value})
	}
	slices.SortFunc(records, func(a, b store.Record) int { return strings.Compare(a.Key, b.Key) })
	return records, nil
}

// Drop implements store.Driver.
func (d *Driver) Drop(ctx context.Context, table string) error {
	if d.refusal != nil {
		return d.refusal
	}
	defer d.epoch.Add(1)
	keys, expired, err := d.keysOf(ctx, table)
	if err == nil {
		err = d.removeAll(ctx, append(keys, expired...))
	}
	if err == nil && len(keys) > 0 && store.ListedByReaders(table) {
		err = d.remove(ctx, d.rollKey(table))
	}
	return err
}

func (d *Driver) removeAll(ctx context.Context, keys []string) error {
	return each(ctx, len(keys), func(ctx context.Context, i int) error { return d.remove(ctx, keys[i]) })
}
