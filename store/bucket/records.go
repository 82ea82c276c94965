package bucket

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"sync"

	"isotach/fault"
	"isotach/internal/buckets"
	"isotach/store"
	"isotach/store/objectfile"
)

const recordsFolder = "records"

// A record's object starts with a random token for each of its last swaps, newest first. They tell a writer whose answer
// was lost whether its swap has landed. They also make each write's content unique, so that an ETag, which may be a
// digest of the content, never recurs.
const (
	tokenBytes   = 8
	historyBytes = 32 * tokenBytes
)

// stored is a record's object. A deleted record stays as one without a value, as not every service can delete on a condition.
type stored struct {
	history [historyBytes]byte
	key     string
	value   []byte
	version string // empty if there is no object
}

func (s *stored) encode() []byte {
	if s.value == nil {
		return s.history[:]
	}
	return slices.Concat(s.history[:], binary.AppendUvarint(nil, uint64(len(s.key))), []byte(s.key), s.value)
}

// decodeRecord takes all of a malformed object for its value, which the store then finds damaged.
func decodeRecord(content buckets.Content) *stored {
	s := &stored{value: append([]byte{}, content.Data...), version: content.Version}
	if len(content.Data) < historyBytes {
		return s
	}
	rest := s.value[copy(s.history[:], content.Data):]
	if size, n := binary.Uvarint(rest); len(rest) == 0 {
		s.value = nil
	} else if n > 0 && size <= uint64(len(rest)-n) {
		s.key, s.value = string(rest[n:n+int(size)]), rest[n+int(size):]
	}
	return s
}

func (s *stored) holds(value []byte) bool {
	return (s.value == nil) == (value == nil) && bytes.Equal(s.value, value)
}

func (s *stored) successor(key string, value []byte) *stored {
	next := &stored{key: key, value: value}
	_, _ = rand.Read(next.history[:tokenBytes])
	copy(next.history[tokenBytes:], s.history[:])
	return next
}

// follows reports whether the swap that wrote earlier is among the record's last swaps.
func (s *stored) follows(earlier *stored) bool {
	for token := range slices.Chunk(s.history[:], tokenBytes) {
		if bytes.Equal(token, earlier.history[:tokenBytes]) {
			return true
		}
	}
	return false
}

func (d *Driver) tableFolder(table string) string {
	if family, member, found := strings.Cut(table, "/"); found {
		table = family + "-" + objectfile.Digest(member)
	}
	return d.key(recordsFolder, table)
}

func (d *Driver) recordKey(table, key string) string {
	return d.tableFolder(table) + "/" + objectfile.Digest(key)
}

// seenRecords has records as they were last read. A swap mostly follows a read, and so need not ask for the version.
type seenRecords struct {
	mutex sync.Mutex
	byKey map[string]*stored
}

const maxSeenRecords = 64

func (s *seenRecords) put(key string, record *stored) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.byKey == nil || len(s.byKey) >= maxSeenRecords {
		s.byKey = map[string]*stored{}
	}
	s.byKey[key] = record
}

func (s *seenRecords) take(key string) *stored {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	defer delete(s.byKey, key)
	return s.byKey[key]
}

func (d *Driver) fetch(ctx context.Context, at string) (*stored, error) {
	content, err := d.bucket.Get(ctx, at, 0, buckets.All)
	if d.isMissing(ctx, err) {
		return &stored{}, nil
	} else if err != nil {
		return nil, err
	}
	record := decodeRecord(content)
	d.seen.put(at, record)
	return record, nil
}

// Get implements store.Driver.
func (d *Driver) Get(ctx context.Context, table, key string) ([]byte, error) {
	record, err := d.fetch(ctx, d.recordKey(table, key))
	if err != nil {
		return nil, err
	}
	if table == store.FormatTable && key == store.FormatKey {
		if d.isStore.Store(record.value != nil); record.value == nil && d.mustExist {
			return nil, fault.NotFound.Errorf("there is no store in %s", d.bucket)
		}
	}
	return record.value, nil
}

// Swap implements store.Driver.
func (d *Driver) Swap(ctx context.Context, table, key string, old, value []byte) (bool, error) {
	if err := d.prepareWrite(ctx); err != nil {
		return false, err
	}
	defer d.epoch.Add(1)
	if old == nil && value != nil {
		if err := d.enrol(ctx, table, key); err != nil {
			return false, err
		}
	}
	return d.swap(ctx, d.recordKey(table, key), key, old, value)
}

func (d *Driver) swap(ctx context.Context, at, key string, old, value []byte) (swapped bool, err error) {
	before := d.seen.take(at)
	if old == nil && value != nil && before == nil {
		before = &stored{} // mostly it is new
	} else if before == nil || !before.holds(old) || old == nil {
		if before, err = d.fetch(ctx, at); err != nil {
			return false, err
		}
	}
	for before.holds(old) {
		if old == nil && value == nil {
			return true, nil
		}
		if swapped, before, err = d.replace(ctx, at, before, before.successor(key, value)); swapped || err != nil {
			return swapped, err
		}
	}
	return false, nil
}

// replace writes next if the record is still as before. If it is not, it returns the record as it is now.
func (d *Driver) replace(ctx context.Context, at string, before, next *stored) (replaced bool, now *stored, err error) {
	err = buckets.Retry(ctx, func() error {
		failure := d.bucket.PutIf(ctx, at, next.encode(), before.version)
		refused := errors.Is(failure, buckets.ErrChanged) || errors.Is(failure, buckets.ErrMissing)
		if replaced = failure == nil; !refused && fault.KindOf(failure) != fault.Unavailable {
			return failure
		}
		var err error
		if now, err = d.fetch(ctx, at); err != nil {
			return err
		}
		switch replaced = now.follows(next); {
		case replaced:
			return nil
		case now.version == before.version:
			// The record is unchanged, so try again. That is safe, as every attempt writes the same bytes. A service may
			// also refuse both of two writes that race.
			return fault.Unavailable.Errorf("%w", failure)
		case now.follows(before), now.version == "", before.version == "" && refused:
			return nil
		}
		return errOvertaken
	})
	if errors.Is(err, errOvertaken) {
		err = fault.Unavailable.Errorf("%s: %w", d.bucket, err)
	}
	return replaced, now, err
}

var errOvertaken = errors.New("a record has changed too often to tell whether a write to it has landed")
