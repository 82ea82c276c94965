package export

import (
	"bytes"
	"context"
	"io"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"isotach/export/parquetfile"
)

const (
	// Small files wait for syncs or round trips and hold little memory, so more of them go at once than of large ones.
	uploadsAtOnce, largeUpload = 12, 4
	smallFileBytes             = 1 << 20
	// maxFileChunks bounds a footer, which every reader loads whole.
	maxFileChunks = parquetfile.MaxRowGroups
)

// series tracks a partition's files: the number and first row of the next one, and that file if it has been begun.
type series struct {
	number   int
	firstRow int64
	open     *file
	// published is closed once the file before the next one exists.
	published chan struct{}
}

// file is a data file in the making. Its row groups go through pipe if it has one, and else wait in the spool.
type file struct {
	groups      []*parquetfile.RowGroup
	rows, bytes int64
	pipe        *io.PipeWriter
	extents     []extent
}

// assembler gathers encoded row groups into files, and publishes those.
type assembler struct {
	*Export
	ctx     context.Context
	tasks   *errgroup.Group
	uploads *semaphore.Weighted
	spool   *spool

	open    map[*partition]bool // those that have begun a file
	chunks  int                 // in those files
	started bool                // whether any file is on its way
}

func newAssembler(ctx context.Context, e *Export, tasks *errgroup.Group) *assembler {
	return &assembler{
		Export: e, ctx: ctx, tasks: tasks, uploads: semaphore.NewWeighted(uploadsAtOnce),
		spool: newSpool(e.to), open: map[*partition]bool{},
	}
}

func (a *assembler) run(parcels <-chan *parcel) error {
	for {
		var err error
		select {
		case <-a.ctx.Done():
			return a.ctx.Err()
		case next, more := <-parcels:
			switch {
			case !more && !a.started && a.found.files == 0:
				// With no rows at all, readers still need the columns.
				return a.complete(&partition{files: series{open: &file{}}})
			case !more:
				return nil
			case next.to == nil:
				err = a.completeAll()
			default:
				err = a.add(next)
			}
		}
		if err != nil {
			return err
		}
	}
}

func (a *assembler) add(next *parcel) error {
	if err := a.await(next.encoded); err != nil {
		return err
	}
	defer parcelBuffers.Put(next.data)
	f, err := a.fileFor(next.to, next.group)
	if err != nil {
		return err
	}
	f.groups, f.rows, f.bytes = append(f.groups, next.group), f.rows+next.group.Rows, f.bytes+next.group.Bytes
	a.chunks += next.group.Chunks()
	if f.pipe != nil {
		if _, err := f.pipe.Write(next.data.Bytes()); err != nil {
			return a.await(nil) // for the upload's own error, which says why
		}
		return nil
	}
	stored, err := a.spool.put(next.data.Bytes())
	if err != nil {
		return err
	}
	if f.extents = append(f.extents, stored); a.chunks <= a.limits.spooledChunks && a.spool.bytes() <= a.limits.spooledBytes {
		return nil
	}
	if err := a.completeAll(); err != nil {
		return err
	}
	// The spool only shrinks as the uploads end.
	if err := a.uploads.Acquire(a.ctx, uploadsAtOnce); err != nil {
		return err
	}
	a.uploads.Release(uploadsAtOnce)
	return nil
}

func (a *assembler) await(done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	case <-a.ctx.Done():
		return a.ctx.Err()
	}
}

// fileFor returns a file of the partition that has room for a row group.
func (a *assembler) fileFor(p *partition, group *parquetfile.RowGroup) (*file, error) {
	if f := p.files.open; f != nil {
		chunks := (len(f.groups) + 1) * group.Chunks()
		if chunks <= maxFileChunks && f.bytes+group.Bytes+a.layout.schema.FooterBytes(len(f.groups)+1, f.rows+group.Rows) <= a.fileBytes {
			return f, nil
		}
		if err := a.complete(p); err != nil {
			return nil, err
		}
	}
	f := &file{}
	p.files.open, a.open[p] = f, true
	if !a.layout.oneAtATime() {
		return f, nil
	}
	// No other partition has rows until this one ends, so they can go straight to the destination.
	rows, pipe := io.Pipe()
	f.pipe = pipe
	return f, a.upload(p, rows)
}

func (a *assembler) completeAll() error {
	for p := range a.open {
		if err := a.complete(p); err != nil {
			return err
		}
	}
	return nil
}

// complete ends a partition's open file.
func (a *assembler) complete(p *partition) (err error) {
	f := p.files.open
	if f.pipe != nil {
		err = f.pipe.Close()
	} else {
		err = a.upload(p, a.spool.reader(f.extents))
	}
	for _, group := range f.groups {
		a.chunks -= group.Chunks()
	}
	p.files.number, p.files.firstRow, p.files.open = p.files.number+1, p.files.firstRow+f.rows, nil
	delete(a.open, p)
	return err
}

// upload starts to write a partition's open file, whose row groups come from a reader.
func (a *assembler) upload(p *partition, groups io.ReadCloser) error {
	weight := int64(largeUpload)
	if f := p.files.open; f.pipe == nil && f.bytes < smallFileBytes {
		weight = 1
	}
	if err := a.uploads.Acquire(a.ctx, weight); err != nil {
		return err
	}
	at, f, published := p.files, p.files.open, make(chan struct{})
	p.files.published, a.started = published, true
	var footer []byte
	ending := &lateReader{prepare: func() (_ []byte, err error) {
		// Holding back the end makes files appear in order, so those that exist never have a gap.
		if at.published != nil {
			if err := a.await(at.published); err != nil {
				return nil, err
			}
		}
		if at.number > 0 {
			if err := a.to.Sync(a.ctx, p.folder); err != nil {
				return nil, err
			}
		}
		footer, err = a.layout.schema.Footer(f.groups, map[string]string{exportKey: a.manifest.ID, firstRowKey: strconv.FormatInt(at.firstRow, 10)})
		return footer, err
	}}
	a.tasks.Go(guarded(func() error {
		defer a.uploads.Release(weight)
		defer groups.Close()
		if f.pipe != nil {
			defer context.AfterFunc(a.ctx, func() { f.pipe.CloseWithError(a.ctx.Err()) })()
		}
		content := io.MultiReader(strings.NewReader(parquetfile.Magic), groups, ending)
		if err := a.to.Create(a.ctx, fileName(p.folder, at.number, a.manifest.ID), content); err != nil {
			return raced(a.to, err)
		}
		a.rows.Add(f.rows)
		a.files.Add(1)
		a.bytes.Add(f.bytes + int64(len(parquetfile.Magic)+len(footer)))
		close(published)
		return nil
	}))
	return nil
}

// lateReader gets its bytes when it is first read.
type lateReader struct {
	prepare func() ([]byte, error)
	content *bytes.Reader
}

func (r *lateReader) Read(p []byte) (int, error) {
	if r.content == nil {
		content, err := r.prepare()
		if err != nil {
			return 0, err
		}
		r.content = bytes.NewReader(content)
	}
	return r.content.Read(p)
}
