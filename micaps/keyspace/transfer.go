package keyspace

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/dustin/go-humanize"
	"github.com/klauspost/compress/gzip"
	"golang.org/x/sync/errgroup"

	"isotach/fault"
	"isotach/field"
	"isotach/micaps"
	"isotach/store"
)

const (
	// filesAtOnce keeps the processors busy while others wait for Cassandra.
	filesAtOnce = 8
	// filesPerBatch is the most that an interruption causes to be written again.
	filesPerBatch = 256
	// unsettled is the version that is noted for a file while it is being written, or after that failed. Real versions are
	// made odd, so none equals it.
	unsettled = 0
)

// transfer mirrors one dataset once, and counts what it does.
type transfer struct {
	*Mirror
	dataset string

	counting sync.Mutex
	did      Mirrored
}

type fileKey struct {
	time         field.Time
	folder, name string
}

// change is a file to write or, if open is nil, to remove.
type change struct {
	fileKey
	level   string
	version int64
	open    func(context.Context) (int64, io.Reader, error)
}

var notInTable = regexp.MustCompile(`\W`)

// mirrored returns the keyspace's name for a folder of the view. In the first part, characters that cannot be in a
// table's name become underscores.
func mirrored(folder string) string {
	first, _, _ := strings.Cut(folder, "/")
	return notInTable.ReplaceAllString(first, "_") + folder[len(first):]
}

// reconcile writes and removes files until those in a span of time match the snapshot. If that is nil, it removes them all.
func (t *transfer) reconcile(ctx context.Context, snapshot *store.Snapshot, span micaps.Span) error {
	noted, err := t.noted(ctx, span)
	if err != nil {
		return err
	}
	writes, removals := map[string][]change{}, map[string][]change{}
	if snapshot != nil {
		for f, err := range t.view.Walk(ctx, snapshot, span) {
			if err != nil {
				return err
			}
			c := change{fileKey{f.Time, mirrored(f.Folder), f.Name}, f.Level, int64(f.Version() | 1), f.Open}
			// Of two files with one path, the view shows the first.
			if old := noted[c.fileKey]; !old.isKept && old.version != c.version {
				writes[c.folder] = append(writes[c.folder], c)
			}
			noted[c.fileKey] = note{isKept: true}
		}
	}
	for key, old := range noted {
		if !old.isKept {
			removals[key.folder] = append(removals[key.folder], change{fileKey: key, level: old.level})
		}
	}
	// Removals come first, since a name may have passed to a file of another time.
	for _, byFolder := range []map[string][]change{removals, writes} {
		for _, changes := range byFolder {
			for batch := range slices.Chunk(changes, filesPerBatch) {
				if err := t.apply(ctx, batch); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// note is the mirror's record of a file that it has written. isKept is set once the file is found in the snapshot.
type note struct {
	level   string
	version int64
	isKept  bool
}

func (t *transfer) noted(ctx context.Context, span micaps.Span) (map[fileKey]note, error) {
	all := map[fileKey]note{}
	rows := t.keyspace.query(filesTable, `SELECT time, folder, name, level, version FROM $ WHERE source = ? AND dataset = ? AND time >= ? AND time <= ?`,
		t.Source, t.dataset, int64(span.From), int64(span.To)).IterContext(ctx)
	var key fileKey
	for n := (note{}); rows.Scan((*int64)(&key.time), &key.folder, &key.name, &n.level, &n.version); {
		all[key] = n
	}
	return all, failure(filesTable, rows.Close())
}

func (t *transfer) note(ctx context.Context, c *change, version int64) error {
	return t.keyspace.exec(ctx, filesTable, `INSERT INTO $ (source, dataset, time, folder, name, level, version) VALUES (?, ?, ?, ?, ?, ?, ?)`,
		t.Source, t.dataset, int64(c.time), c.folder, c.name, c.level, version)
}

// apply makes changes to one folder. They stay unsettled until its indexes are right, so that a restart mends those too.
func (t *transfer) apply(ctx context.Context, batch []change) error {
	folder := batch[0].folder
	table := dataRow(folder, "").table
	if schemas[table] != "" || strings.Trim(table, "_") == "" {
		return fault.Invalid.Errorf("%q cannot name a table of data: choose other datasets with --dataset", table)
	}
	if err := t.ensureTable(ctx, table, micapsSchema("blob")); err != nil {
		return err
	}
	if err := forEach(ctx, batch, t.start); err != nil {
		return err
	}
	var names []string
	for _, c := range batch {
		names = append(names, c.name)
	}
	if err := t.keyspace.index(ctx, folder, batch[0].level, names); err != nil {
		return err
	}
	return forEach(ctx, batch, func(ctx context.Context, c *change) error {
		if c.open != nil {
			return t.note(ctx, c, c.version)
		}
		return t.keyspace.exec(ctx, filesTable, `DELETE FROM $ WHERE source = ? AND dataset = ? AND time = ? AND folder = ? AND name = ?`,
			t.Source, t.dataset, int64(c.time), c.folder, c.name)
	})
}

func forEach[T any](ctx context.Context, items []T, do func(context.Context, *T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(filesAtOnce)
	for i := range items {
		group.Go(func() error { return do(ctx, &items[i]) })
	}
	return group.Wait()
}

func (t *transfer) count(counter *int) {
	t.counting.Lock()
	defer t.counting.Unlock()
	*counter++
}

// start writes or removes a file and its line in treeview. If it cannot be written, it stays unsettled.
func (t *transfer) start(ctx context.Context, c *change) error {
	if err := t.note(ctx, c, unsettled); err != nil {
		return err
	}
	data, listed := dataRow(c.folder, c.name), row{treeTable, c.folder, c.name}
	if c.open != nil {
		err := t.write(ctx, c, data, listed)
		if kind := fault.KindOf(err); !slices.Contains([]fault.Kind{fault.TooLarge, fault.Corrupt, fault.Invalid, fault.Unsupported, fault.NotFound}, kind) {
			return err
		}
		c.version = unsettled
		t.count(&t.did.Failed)
		t.Trouble(fmt.Errorf("%s/%s: %w", c.folder, c.name, err))
		// The file's older version is removed below, so that clients do not take it for the current one.
	}
	wasThere, err := t.keyspace.release(ctx, t.dataset, data, listed)
	if wasThere {
		t.count(&t.did.Removed)
	}
	return err
}

func (t *transfer) write(ctx context.Context, c *change, data, listed row) error {
	s, err := t.keyspace.standingOf(ctx, data)
	if err != nil {
		return err
	}
	if s.isForeign(t.dataset) {
		c.version = unsettled
		t.count(&t.did.Foreign)
		return nil
	}
	size, packed, err := t.pack(ctx, c)
	if err != nil {
		return err
	}
	timestamp, err := t.keyspace.claim(ctx, data, s, t.dataset)
	if err == nil {
		err = t.keyspace.put(ctx, data, packed, timestamp)
	}
	if err == nil {
		err = t.keyspace.put(ctx, listed, strconv.FormatInt(size, 10), timestamp)
	}
	if err == nil {
		t.count(&t.did.Written)
	}
	return err
}

func (t *transfer) pack(ctx context.Context, c *change) (size int64, data []byte, err error) {
	size, content, err := c.open(ctx)
	if err != nil {
		return 0, nil, err
	}
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	for err == nil && int64(packed.Len()) <= t.MaxBytes {
		_, err = io.CopyN(zipper, content, 1<<20)
	}
	if err == nil || err == io.EOF { //nolint:errorlint // CopyN returns it bare
		err = zipper.Close()
	}
	if err == nil && int64(packed.Len()) > t.MaxBytes {
		err = fault.TooLarge.Errorf("it takes more than %s in gzip: if Cassandra's max_mutation_size allows, raise --max-size", humanize.IBytes(uint64(t.MaxBytes)))
	}
	return size, packed.Bytes(), err
}
