package ingest

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"isotach/fault"
	"isotach/ingest/source"
)

// opened is an input whose format is known. Several are made ready at once, ahead of their turn.
type opened struct {
	input
	ready chan struct{}
	// Set once ready is closed, as is the input's err.
	format   int
	file     source.File
	content  io.Reader
	isPacked bool
	// survey holds the parts and the failures of a format that is no stream.
	survey []surveyed

	handle io.Closer
	spool  string
}

type surveyed struct {
	part source.Part
	err  error
}

// close may be called once ready is closed.
func (o *opened) close() {
	if o.handle != nil {
		_ = o.handle.Close() // it was only read
	}
	if o.spool != "" {
		_ = os.Remove(o.spool) // its folder is removed in the end
	}
}

func (d *dispatcher) open(ctx context.Context, o *opened) error {
	file, err := o.open(d.opts.Stdin)
	if err != nil {
		return err
	}
	o.handle, o.file.Settings = file, d.opts.Settings
	if o.path != standardInput {
		o.file.Name = o.path
	}
	if d.opts.Opaque != nil {
		o.content = file
		return nil
	}
	if err := o.recognise(ctx, file, cmp.Or(d.opts.MaxUnpacked, DefaultMaxUnpacked)); err != nil || !formats[o.format].isSurveyed() {
		return err
	}
	if o.isPacked || !o.isRegular {
		if o.spool, err = d.spool.write(o.content); err != nil {
			return err
		}
	}
	// A library may take a path that looks like a URL for one.
	if o.file.Path, err = filepath.Abs(cmp.Or(o.spool, o.path)); err != nil {
		return err
	}
	return d.survey(ctx, o)
}

func (o *opened) recognise(ctx context.Context, file io.Reader, limit int64) error {
	head, content, err := peek(file)
	if err != nil {
		return err
	}
	unpacked, err := unpack(ctx, head, content, limit)
	if o.isPacked = unpacked != nil; o.isPacked {
		o.file.Name = compressedEnding.ReplaceAllString(o.file.Name, "")
		head, content, err = peek(unpacked)
	}
	if err != nil {
		return err
	}
	if o.format, err = recognise(head); err == nil && o.isPacked {
		content, err = readAhead(content)
	}
	o.content = content
	return err
}

func (d *dispatcher) survey(ctx context.Context, o *opened) error {
	survey := func(emit func(*result)) error {
		w, err := d.workers.acquire(ctx, usualPart)
		if err != nil {
			return err
		}
		return d.workers.run(ctx, w, request{Format: o.format, IsSurvey: true}, o.file, source.Part{}, emit)
	}
	// The first large file will need all workers, so they start, load their library and open it side by side.
	if o.size > usualPart && d.isWarm.CompareAndSwap(false, true) {
		for range d.workers.limit - 1 {
			go survey(func(*result) {}) //nolint:errcheck // the survey that counts meets the same
		}
	}
	return survey(func(r *result) { o.survey = append(o.survey, surveyed{r.part, r.err}) })
}

// spool is a temporary folder for content that a library can only read from a file. Its zero value works.
type spool struct {
	mu       sync.Mutex
	folder   string
	isClosed bool
}

func (s *spool) create() (_ *os.File, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.isClosed {
		return nil, context.Canceled
	}
	if s.folder == "" {
		if s.folder, err = os.MkdirTemp("", "isotach-"); err != nil {
			return nil, fault.Unavailable.Errorf("cannot unpack it into a temporary folder (set TMPDIR to another): %w", err)
		}
	}
	return os.CreateTemp(s.folder, "")
}

// write returns the path of a copy of content, also with an error.
func (s *spool) write(content io.Reader) (string, error) {
	file, err := s.create()
	if err != nil {
		return "", err
	}
	_, err = io.Copy(file, content)
	if err = cmp.Or(err, file.Close()); errors.Is(err, syscall.ENOSPC) {
		err = fault.NoSpace.Errorf("%s has no room to unpack it: set TMPDIR to another folder", os.TempDir())
	}
	return file.Name(), err
}

func (s *spool) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.isClosed = true
	_ = os.RemoveAll(s.folder) // nothing is lost if a temporary file stays
}
