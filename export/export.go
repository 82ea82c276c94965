// Package export writes the result of a request as Parquet files, to a folder or a bucket.
//
// A request on one snapshot always gives the same rows in the same order. A destination's manifest
// pins both, and each partition's files are numbered and appear whole and in order. So the files that
// exist say how many rows of each partition are done, and an interrupted export carries on from there.
// docs/export.md is the manual. Buckets are in package export/bucket, apart from this one because their
// libraries are large.
package export

import (
	"cmp"
	"context"
	"math"
	"strings"
	"sync/atomic"

	"github.com/dustin/go-humanize"

	"isotach/fault"
	"isotach/query"
	"isotach/query/request"
	"isotach/store"
)

// The target size of a file.
const (
	DefaultFileBytes = 128 << 20
	minFileBytes     = 64 << 10
	maxFileBytes     = 4 << 30
)

func fileBytes(o Options) (int64, error) {
	if o.FileSize == "" {
		return DefaultFileBytes, nil
	}
	size, err := humanize.ParseBytes(string(o.FileSize))
	if err != nil || size < minFileBytes || size > maxFileBytes {
		return 0, fault.Invalid.Keyf("file_size", "%q is not a size from %s to %s, such as 256MB",
			o.FileSize, humanize.IBytes(minFileBytes), humanize.IBytes(maxFileBytes))
	}
	return int64(size), nil
}

// Export is a request that has been checked, and has claimed its destination.
type Export struct {
	to        Destination
	plan      *query.Plan
	manifest  *manifest
	layout    *layout
	fileBytes int64
	limits    limits
	found     *contents

	expected                 int64
	read, rows, files, bytes atomic.Int64
}

// Prepare checks a request and a destination, which must be empty or hold an attempt at the same export.
func Prepare(ctx context.Context, st *store.Store, asked *query.Request, to Destination, options Options) (*Export, error) {
	if cmp.Or(asked.Shape, request.Table) != request.Table {
		return nil, fault.Invalid.Keyf("shape", "Parquet holds a table; for arrays, the Python client writes NetCDF and Zarr")
	}
	e := &Export{to: to, limits: defaultLimits}
	var err error
	if e.fileBytes, err = fileBytes(options); err != nil {
		return nil, err
	}
	if e.manifest, err = newManifest(asked, options.PartitionBy); err != nil {
		return nil, err
	}
	earlier, err := readManifest(ctx, to)
	if err != nil {
		return nil, err
	}
	if earlier == nil {
		err = e.begin(ctx, st, asked)
	} else {
		err = e.resume(ctx, st, asked, earlier)
	}
	if err != nil {
		return nil, err
	}
	e.rows.Store(e.found.rows)
	e.files.Store(e.found.files)
	e.bytes.Store(e.found.bytes)
	return e, nil
}

// resolve plans a request, and completes the manifest with the snapshot that it falls on.
func (e *Export) resolve(ctx context.Context, st *store.Store, asked *query.Request) (err error) {
	engine := query.New(st)
	if e.plan, err = engine.Plan(ctx, asked); err != nil {
		return err
	}
	pinned := e.plan.Split(math.MaxInt64)[0]
	if e.layout, err = newLayout(ctx, engine, pinned, e.plan.Schema(), e.manifest.PartitionBy); err != nil {
		return err
	}
	e.expected = e.plan.Rows()
	if err := e.manifest.pin(ctx, st, pinned, e.plan); err != nil {
		return err
	}
	text, err := e.manifest.forFooters()
	e.layout.schema.AddMetadata(manifestKey, text)
	return err
}

func (e *Export) begin(ctx context.Context, st *store.Store, asked *query.Request) error {
	if err := e.resolve(ctx, st, asked); err != nil {
		return err
	}
	if err := checkEmpty(ctx, e.to); err != nil {
		return err
	}
	e.found = &contents{}
	return e.manifest.write(ctx, e.to)
}

func (e *Export) resume(ctx context.Context, st *store.Store, asked *query.Request, earlier *manifest) (err error) {
	if difference := e.manifest.differsFrom(earlier); difference != "" {
		return taken(e.to, "holds an export with %s", difference)
	}
	e.manifest.ID, e.manifest.InFooters = earlier.ID, earlier.InFooters
	if e.found, err = survey(ctx, e.to, earlier.ID); err != nil {
		return err
	}
	// A finished export is compared with the data as it is now, so that an old one never passes for new.
	attempt := *asked
	if !e.found.finished && attempt.Snapshot == nil {
		attempt.Snapshot = request.Commits(earlier.Snapshot...)
	}
	err = e.resolve(ctx, st, &attempt)
	switch kind := fault.KindOf(err); {
	case !e.found.finished && (kind == fault.Expired || kind == fault.NotFound):
		return kind.Keyf("to", "%s holds an unfinished export of snapshot %v, which cannot be read any more: "+
			"delete it, or export to another place (%w)", e.to, earlier.Snapshot, err)
	case err != nil:
		return err
	case e.manifest.Fingerprint != earlier.Fingerprint:
		return taken(e.to, "holds an export of other data: that of snapshot %v as it was then, and this is snapshot %v",
			earlier.Snapshot, e.manifest.Snapshot)
	}
	return nil
}

// taken is the error for a destination that holds something else.
func taken(to Destination, format string, args ...any) error {
	return fault.Conflict.Keyf("to", "%s "+format+"; nothing is ever overwritten, so delete it yourself or export to another place",
		append([]any{to}, args...)...)
}

// Progress may be called at any time, from any goroutine.
func (e *Export) Progress() Progress {
	return Progress{
		Snapshot: e.manifest.Snapshot, RowsRead: e.read.Load(), RowsExpected: e.expected,
		Rows: e.rows.Load(), Files: e.files.Load(), Bytes: e.bytes.Load(), RowsKept: e.found.rows,
	}
}

// Run writes the files that are missing, and then _SUCCESS. Call it once.
func (e *Export) Run(ctx context.Context) error {
	if e.found.finished {
		e.read.Store(e.found.rows)
		return nil
	}
	if err := e.writeFiles(ctx); err != nil {
		return err
	}
	if e.rows.Load() != e.read.Load() {
		return taken(e.to, "holds %d rows, and the request gives %d", e.rows.Load(), e.read.Load())
	}
	if err := e.to.Tidy(ctx, e.manifest.ID); err != nil {
		return err
	}
	if err := e.emptyManifest(ctx); err != nil {
		return err
	}
	// If the marker exists, then another attempt at this export has just finished too.
	if err := e.to.Create(ctx, successName, strings.NewReader("")); err != nil && fault.KindOf(err) != fault.Conflict {
		return err
	}
	return e.to.Sync(ctx, "")
}

func (e *Export) emptyManifest(ctx context.Context) error {
	if !e.manifest.InFooters {
		return nil
	}
	return e.to.Empty(ctx, manifestName)
}
