// Package store keeps datasets of fields: their catalogue, commits, snapshots, layouts and retention, written
// once over a thin Driver. docs/format.md describes the bytes.
//
// A dataset's catalogue is a copy-on-write tree of immutable documents, and its head, a record, points
// at the newest commit. Swapping the head is the only step of a commit that readers can see.
package store

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"isotach/access"
	"isotach/fault"
	"isotach/store/internal/cache"
	"isotach/store/internal/catalog"
)

// The defaults of Options.
const (
	DefaultCacheBytes     = 256 << 20
	DefaultDiskCacheBytes = 10 << 30
	DefaultGrace          = time.Hour
)

// Options tune a store. The zero value is right for most uses.
type Options struct {
	// CacheBytes bounds the cache of tiles. The decoded catalogue and the Memo take half as much again each.
	// If it is negative, no tile is kept, and those two have their defaults.
	CacheBytes int64
	// DiskCache names a folder in which a remote store keeps up to DiskCacheBytes of what it has read. Processes may share it.
	DiskCache      string
	DiskCacheBytes int64
	// Grace is how long a snapshot holds after the next commit, and how long a write may lie idle.
	Grace time.Duration
	// Now is the clock.
	Now func() time.Time
}

// Store is a collection of datasets. It is safe for concurrent use.
type Store struct {
	driver Driver
	grace  time.Duration
	now    func() time.Time
	shape  catalog.Shape

	keeper   HeadKeeper   // nil unless the driver is one
	bucket   BucketDriver // likewise
	readOnly error

	formatIsOurs, headsChecked atomic.Bool
	searched                   sync.Map // the names of datasets whose objects were found to hold no newer commit than the head's

	keepsTiles bool
	caches

	heads  sync.Map // dataset name to *seenHead
	listed atomic.Pointer[listing]
	turns  sync.Map // dataset name to chan struct{}: commits of one process queue rather than race
	reads  readCounter
}

// Open opens the store that a driver holds, or starts an empty one. It takes over the driver, and closes
// it on failure.
func Open(ctx context.Context, driver Driver, opts Options) (*Store, error) {
	s := &Store{driver: driver, grace: cmp.Or(opts.Grace, DefaultGrace), now: opts.Now, shape: catalog.DefaultShape}
	s.keeper, _ = driver.(HeadKeeper)
	s.bucket, _ = driver.(BucketDriver)
	if guarded, ok := driver.(ReadOnlyDriver); ok {
		s.readOnly = guarded.ReadOnly()
	}
	if err := s.checkFormat(ctx); err != nil {
		return nil, errors.Join(err, driver.Close())
	}
	if s.now == nil {
		s.now = time.Now
	}
	s.keepsTiles = opts.CacheBytes >= 0
	s.makeCaches(cmp.Or(max(opts.CacheBytes, 0), DefaultCacheBytes))
	if opts.DiskCache != "" {
		var err error
		if s.disk, err = cache.OpenDisk(opts.DiskCache, cmp.Or(opts.DiskCacheBytes, DefaultDiskCacheBytes)); err != nil {
			return nil, errors.Join(fault.Invalid.Errorf("the cache on disk cannot be used: %w", err), driver.Close())
		}
	}
	return s, nil
}

// Close records the last reads, and closes the driver. Writes that are still open stay staged.
func (s *Store) Close() error {
	err := s.recordReads(context.Background(), true)
	s.decoded.Wait()
	return errors.Join(err, s.disk.Close(), s.driver.Close())
}

// ReadOnly says why the store cannot be changed, or returns nil.
func (s *Store) ReadOnly() error { return s.readOnly }

// Grace returns how long a snapshot holds after the next commit.
func (s *Store) Grace() time.Duration { return s.grace }

// Datasets returns the names of the datasets that the caller may read, sorted.
func (s *Store) Datasets(ctx context.Context) ([]string, error) {
	records, err := s.listHeads(ctx)
	var names []string
	for i := 0; err == nil && i < len(records); i++ {
		var h head
		if h, err = (dataset{s, records[i].Key}).listedHead(ctx, records[i].Value); h.Exists {
			names = append(names, records[i].Key)
		}
	}
	return access.Readable(ctx, names), err
}

var datasetName = regexp.MustCompile(`^[\pL\pN_][\pL\pM\pN_.-]*$`)

// CheckName refuses a name that no dataset can have.
func CheckName(name string) error {
	if utf8.RuneCountInString(name) > 100 || !datasetName.MatchString(name) {
		return fault.Invalid.Keyf("dataset", "%.120q cannot name a dataset: use up to 100 letters, digits and underscores, with dots and hyphens after the first", name)
	}
	return nil
}

// dataset is a name in a store, whether or not anything is kept under it.
type dataset struct {
	store *Store
	name  string
}

func (d dataset) notFound(ctx context.Context) error {
	names, err := d.store.Datasets(ctx)
	switch {
	case err != nil:
		return err
	case len(names) == 0 && access.CallerOf(ctx) != nil:
		return fault.NotFound.Keyf("dataset", "there is no dataset %.120q: there are none to read", d.name)
	case len(names) == 0:
		return fault.NotFound.Keyf("dataset", "there is no dataset %.120q: the store is empty", d.name)
	}
	return fault.NotFound.Keyf("dataset", "there is no dataset %.120q: the store has %s", d.name, fault.Alternatives(d.name, names))
}

type moment = catalog.Moment

// lapsed reports whether the grace period that began at m is over. One that begins far in the future was stamped
// by a wrong clock, and would otherwise hold space until then.
func (s *Store) lapsed(m moment) bool {
	return s.now().Sub(m.Time()) >= s.grace || (m-clockSlack).Time().Sub(s.now()) > s.grace
}
