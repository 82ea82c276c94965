package remote

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path"
	"regexp"
	"strings"

	"golang.org/x/sync/errgroup"

	"isotach/fault"
)

const (
	// pieceBytes is the most that one request asks for, so that a large file comes over several connections.
	pieceBytes = 8 << 20
	// mostIndexBytes is enough for 300,000 fields.
	mostIndexBytes = 64 << 20
)

// indexPaths give where a file's index may be: NCEP's form, then ECMWF's.
var indexPaths = []func(string) string{
	func(file string) string { return file + ".idx" },
	func(file string) string { return strings.TrimSuffix(file, path.Ext(file)) + ".index" },
}

// unindexed matches the files that cannot be read in parts, or are no GRIB.
var unindexed = regexp.MustCompile(`(?i)\.(gz|bz2|xz|zstd?|zip|tar|tgz|nc4?|csv|txt)$`)

// ErrBadIndex is the cause if an index is of no use, so that the whole file has to be fetched.
var ErrBadIndex = errors.New("its index is of no use")

// Index returns the entries of the index that lies beside a file, or nil if there is none.
func (f *File) Index(ctx context.Context) ([]Entry, error) {
	if unindexed.MatchString(f.url.Path) || f.host.ignoresRanges.Load() {
		return nil, nil
	}
	first := int(f.host.indexForm.Load())
	for i := range indexPaths {
		form, u := (first+i)%len(indexPaths), *f.url
		u.Path, u.RawPath = indexPaths[form](u.Path), ""
		data, err := (&File{client: f.client, host: f.host, url: &u}).Read(ctx, Span{0, End}, mostIndexBytes)
		var entries []Entry
		switch {
		case IsLacking(err):
			continue
		case err == nil:
			f.host.indexForm.Store(int32(form))
			entries, err = ParseIndex(data)
		}
		return entries, BlameIndex(err)
	}
	return nil, nil
}

// BlameIndex wraps an error from using an index in ErrBadIndex, unless the server or the connection caused it.
func BlameIndex(err error) error {
	if kind := fault.KindOf(err); kind == fault.Invalid || kind == fault.TooLarge || kind == fault.Unsupported {
		return fault.Invalid.Errorf("%w (%w)", ErrBadIndex, err)
	}
	return err
}

// Download writes the whole file, and returns its size. Before it fetches more than the start, it calls reserve with the size.
func (f *File) Download(ctx context.Context, to *os.File, reserve func(bytes int64) error) (size int64, _ error) {
	err := errNoRanges
	if !f.host.ignoresRanges.Load() {
		err = f.copy(ctx, io.NewOffsetWriter(to, 0), Span{0, pieceBytes})
	}
	switch size = f.Info().Size; {
	case errors.Is(err, errPastEnd):
		return 0, nil
	case errors.Is(err, errNoRanges):
		if err = reserve(max(size, pieceBytes)); err != nil {
			return 0, err
		}
		out := io.NewOffsetWriter(to, 0)
		err = f.copy(ctx, out, Span{0, End})
		size, _ = out.Seek(0, io.SeekCurrent)
		return size, err
	case err == nil:
		err = reserve(size)
	}
	if err != nil || size <= pieceBytes {
		return size, err
	}
	return size, f.copyAll(ctx, to, pieceBytes, []Span{{pieceBytes, size}})
}

// DownloadMessages writes the GRIB messages in some ascending spans one after another, and returns their size.
func (f *File) DownloadMessages(ctx context.Context, to *os.File, messages []Span, reserve func(bytes int64) error) (size int64, _ error) {
	var joined []Span
	var starts []int64
	for _, m := range messages {
		if m.To == End { // an inventory does not say where the last message ends
			if _, err := f.Stat(ctx); err != nil {
				return 0, err
			}
			if m.To = f.Info().Size; m.To <= m.From {
				return 0, BlameIndex(errPastEnd)
			}
		}
		if last := len(joined) - 1; last >= 0 && joined[last].To == m.From {
			joined[last].To = m.To
		} else {
			joined = append(joined, m)
		}
		starts, size = append(starts, size), size+m.To-m.From
	}
	err := reserve(size)
	if err == nil {
		err = f.copyAll(ctx, to, 0, joined)
	}
	for i := 0; err == nil && i < len(starts); i++ {
		var magic [4]byte
		if _, err = to.ReadAt(magic[:], starts[i]); errors.Is(err, io.EOF) || err == nil && string(magic[:]) != "GRIB" {
			err = fault.Invalid.Errorf("no message starts at byte %d", messages[i].From)
		}
	}
	return size, BlameIndex(err)
}

// copyAll writes spans one after another from an offset on, with several requests at once.
func (f *File) copyAll(ctx context.Context, to io.WriterAt, offset int64, spans []Span) error {
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(f.host.connections)
	for _, span := range spans {
		for from := span.From; from < span.To && groupCtx.Err() == nil; from += pieceBytes {
			piece, out := Span{from, min(from+pieceBytes, span.To)}, io.NewOffsetWriter(to, offset)
			offset += piece.To - piece.From
			group.Go(func() error {
				err := f.copy(groupCtx, out, piece)
				if err == nil && piece.To > f.Info().Size {
					return errPastEnd
				}
				return err
			})
		}
	}
	return cmp.Or(group.Wait(), ctx.Err())
}

// IsChanged reports whether a download failed because its file was replaced meanwhile.
func IsChanged(err error) bool { return errors.Is(err, errChanged) }
