// Package files answers requests for stored files.
package files

import (
	"cmp"
	"context"
	"encoding/hex"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"isotach/fault"
	"isotach/field"
	"isotach/internal/buffer"
	"isotach/query/internal/result"
	"isotach/query/internal/timeline"
	"isotach/query/request"
	"isotach/store"
)

// fileList is the files of some paths.
type fileList struct {
	snapshot *store.Snapshot
	paths    []string
	query    store.FileQuery
	times    request.Choice[field.Time]
	// single is set if each path gives only its first file.
	single bool
}

// Plan checks a request and resolves it. If the request asks for content, the result is a *Content.
func Plan(ctx context.Context, snapshot *store.Snapshot, r *request.FileRequest) (result.Result, error) {
	all, wanted := snapshot.Paths(), strings.Trim(r.Path, "/")
	l := &fileList{snapshot: snapshot, paths: slices.DeleteFunc(slices.Clone(all), func(path string) bool {
		return wanted != "" && !strings.HasPrefix(path+"/", wanted+"/")
	})}
	if len(l.paths) == 0 && (wanted != "" || r.Content) {
		return nil, fault.NotFound.Keyf("path", "dataset %q has no path %.200q; it has %s", r.Dataset, r.Path, fault.Alternatives(wanted, all))
	}
	if err := l.chooseTimes(r); err != nil {
		return nil, err
	}
	if !r.Content {
		return l, nil
	}
	switch {
	case len(l.paths) > 1 && l.paths[0] != wanted:
		return nil, fault.Invalid.Keyf("path", "name one of %s", fault.Alternatives(wanted, l.paths))
	case !l.single && l.query.From != l.query.To:
		return nil, fault.Invalid.Keyf("time", "the content is that of one file: give one time, or latest")
	}
	l.query.Path = l.paths[0]
	for f, err := range snapshot.Files(ctx, l.query) {
		return &Content{f, snapshot}, err
	}
	return nil, timeline.NothingThen(snapshot, "the path "+l.paths[0]+" has no file", r.AsOf)
}

func (l *fileList) chooseTimes(r *request.FileRequest) (err error) {
	if l.query.AsOf, err = timeline.ParseFixedAsOf(r.AsOf); err != nil {
		return err
	}
	key, selector := "time", r.Time
	switch beside := cmp.Or(r.Before, r.After); {
	case r.Before != "" && r.After != "", beside != "" && !r.Time.IsZero():
		return fault.Invalid.Keyf("time", "give only one of time, before and after")
	case r.Before != "":
		key, selector, l.single, l.query.Backward = "before", request.Range("", beside), true, true
	case r.After != "":
		key, selector, l.single = "after", request.Range(beside, ""), true
	case r.Time.Is("latest"), r.Time.IsZero() && r.Content:
		selector, l.single, l.query.Backward = request.Selector{}, true, true
	case r.Time.Is("all"):
		selector = request.Selector{}
	}
	l.times, err = request.ParseTimes(key, selector)
	if l.query.From, l.query.To = l.times.From, l.times.To; key != "time" {
		l.query.From, l.query.To = l.query.From+1, l.query.To-1
	}
	return err
}

var fileFields = []arrow.Field{
	{Name: "path", Type: arrow.BinaryTypes.String, Nullable: true},
	{Name: "time", Type: arrow.FixedWidthTypes.Timestamp_us, Nullable: true},
	{Name: "name", Type: arrow.BinaryTypes.String, Nullable: true},
	{Name: "bytes", Type: arrow.PrimitiveTypes.Int64, Nullable: true},
	{Name: "xxh128", Type: arrow.BinaryTypes.String, Nullable: true},
	{Name: "available", Type: arrow.FixedWidthTypes.Timestamp_us, Nullable: true},
}

func (l *fileList) Schema() *arrow.Schema {
	return arrow.NewSchema(fileFields, result.SnapshotMetadata(l.snapshot, nil))
}

func (l *fileList) Stream(ctx context.Context, emit func(arrow.RecordBatch) error) error {
	const batchRows = 2048
	b := array.NewRecordBuilder(memory.DefaultAllocator, l.Schema())
	defer b.Release()
	q := l.query
	for _, q.Path = range l.paths {
		for f, err := range l.snapshot.Files(ctx, q) {
			if err == nil && l.times.Has(f.Time) {
				b.Field(0).(*array.StringBuilder).Append(f.Path)
				b.Field(1).(*array.TimestampBuilder).Append(arrow.Timestamp(f.Time) * 1e6)
				b.Field(2).(*array.StringBuilder).AppendValues([]string{f.Name}, []bool{f.Name != ""})
				b.Field(3).(*array.Int64Builder).Append(f.Size)
				b.Field(4).(*array.StringBuilder).Append(hex.EncodeToString(f.Digest[:]))
				b.Field(5).(*array.TimestampBuilder).Append(arrow.Timestamp(f.Available.UnixMicro()))
			}
			if err == nil && b.Field(0).Len() == batchRows {
				err = emitBuilt(b, emit)
			}
			if err != nil {
				return err
			} else if l.single {
				break
			}
		}
	}
	return emitBuilt(b, emit)
}

func emitBuilt(b *array.RecordBuilder, emit func(arrow.RecordBatch) error) error {
	batch := b.NewRecordBatch()
	defer batch.Release()
	if batch.NumRows() == 0 {
		return nil
	}
	return emit(batch)
}

// Content is the bytes of a file. As a table, it has a row for each part of them.
type Content struct {
	store.File
	snapshot *store.Snapshot
}

// Open returns the bytes.
func (c *Content) Open(ctx context.Context) io.ReadSeeker {
	return c.snapshot.OpenFile(ctx, c.File)
}

// Schema has one binary column, and describes the file in its metadata.
func (c *Content) Schema() *arrow.Schema {
	return arrow.NewSchema([]arrow.Field{{Name: "data", Type: arrow.BinaryTypes.Binary}}, result.SnapshotMetadata(c.snapshot, map[string]string{
		request.FilePathKey: c.Path, request.FileTimeKey: c.Time.String(), request.FileNameKey: c.Name,
		request.FileSizeKey: strconv.FormatInt(c.Size, 10), request.FileDigestKey: hex.EncodeToString(c.Digest[:]),
	}))
}

// Stream emits a batch for each MiB.
func (c *Content) Stream(ctx context.Context, emit func(arrow.RecordBatch) error) error {
	const partBytes = 1 << 20
	content, schema := c.Open(ctx), c.Schema()
	for left := c.Size; left > 0; left -= partBytes {
		part := buffer.New(int(min(left, partBytes)))
		ends := memory.NewBufferBytes(arrow.GetBytes([]int32{0, int32(part.Len())}))
		data := array.NewData(arrow.BinaryTypes.Binary, 1, []*memory.Buffer{nil, ends, part}, nil, 0, 0)
		column := array.MakeFromData(data)
		batch := array.NewRecordBatch(schema, []arrow.Array{column}, 1)
		_, err := io.ReadFull(content, part.Bytes())
		if err == nil {
			err = emit(batch)
		}
		batch.Release()
		column.Release()
		data.Release()
		if part.Release(); err != nil {
			return err
		}
	}
	return nil
}
