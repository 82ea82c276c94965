package ingest

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"isotach/fault"
	"isotach/field"
	"isotach/ingest/remote"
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
	// published is when a server got the file, or 0.
	published field.Time
	// archive, if set, takes the place of a format.
	archive      *archive
	isOfNoFormat bool
	// member is its name in each archive that it lies in, the outermost first.
	member    []string
	allowance *allowance
	layers    int // of packing, around content
	// survey holds the parts and the failures of a format that is no stream.
	survey []surveyed

	handle io.Closer
	spool  string
}

type surveyed struct {
	part source.Part
	err  error
}

func (o *opened) name() string { return within(o.input.name(), strings.Join(o.member, ", ")) }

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
	file, err := o.open(ctx, d.opts.Stdin)
	if err != nil {
		return err
	}
	o.handle, o.file.Settings = file, d.opts.Settings
	if o.path != standardInput {
		o.file.Name = remote.WithoutQuery(o.path)
	}
	if o.download != nil {
		if o.size, o.published = o.download.size, o.download.published; o.download.isPart {
			o.format, o.content = gribFormat, file
			return nil
		}
	}
	if d.opts.Opaque != nil {
		o.content = file
		return nil
	}
	o.allowance = &allowance{limit: cmp.Or(d.opts.MaxUnpacked, DefaultMaxUnpacked)}
	return d.prepare(ctx, o, file)
}

// prepare takes off layers of compression until it finds an archive or a format.
func (d *dispatcher) prepare(ctx context.Context, o *opened, content io.Reader) error {
	head, content, err := peek(content)
	if err != nil {
		return err
	}
	switch compressed := compressionOf(head); {
	case isTar(head):
		if !o.isPacked {
			o.allowance.used[0] = -o.size // a plain tar's own size does not count against the limit
		}
		o.archive = &archive{"tar", tarMembers(content)}
		return nil
	case isZip(head):
		err = d.giveFile(o, content)
		o.archive = &archive{"zip", zipMembers(o.file.Path)}
		return err
	case compressed != nil:
		o.isPacked, o.file.Name = true, compressedEnding.ReplaceAllString(o.file.Name, "")
		unpacked, err := o.unpacking(ctx, compressed.name, func() (io.Reader, error) { return compressed.newReader(content) })
		if err != nil {
			return err
		}
		return d.prepare(ctx, o, unpacked)
	}
	o.format, err = recognise(head)
	switch o.isOfNoFormat = err != nil; {
	case err != nil:
	case formats[o.format].isSurveyed():
		if err = d.giveFile(o, content); err == nil {
			err = d.survey(ctx, o)
		}
	case o.isPacked:
		o.content, err = readAhead(content)
	default:
		o.content = content
	}
	return err
}

// unpacking opens one more layer of packing.
func (o *opened) unpacking(ctx context.Context, method string, open func() (io.Reader, error)) (io.Reader, error) {
	if o.layers == mostLayers {
		return nil, fault.Unsupported.Errorf("it is packed more than %d times over: unpack it first", mostLayers)
	}
	content, err := open()
	o.layers++
	return &unpacker{ctx: ctx, method: method, reader: content, allowance: o.allowance, layer: o.layers - 1}, explainUnpacking(method, err)
}

// giveFile sets o.file.Path for a reader that needs a real file. Compressed or piped content is first copied to a temporary
// one.
func (d *dispatcher) giveFile(o *opened, content io.Reader) (err error) {
	if o.isPacked || !o.isRegular {
		if o.spool, err = d.spool.write(content); err != nil {
			return err
		}
	}
	// A library may take a path that looks like a URL for one.
	o.file.Path, err = filepath.Abs(cmp.Or(o.spool, o.path))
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
