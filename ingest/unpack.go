package ingest

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"context"
	"errors"
	"io"
	"io/fs"
	"regexp"

	"github.com/dustin/go-humanize"
	"github.com/klauspost/compress/gzip"

	"isotach/fault"
)

const (
	gzipSignature  = "\x1f\x8b"
	bzip2Signature = "BZh"

	// DefaultMaxUnpacked is the most that one compressed file may unpack to, unless Options say otherwise.
	DefaultMaxUnpacked = 4 << 30
	// unpackedAhead is how much of a file is unpacked before its turn has come, so that files share the cores.
	unpackedAhead = 16 << 20
)

var compressedEnding = regexp.MustCompile(`(?i)\.(gz|bz2)$`)

// unpack returns the content of a file that starts with head, or nil if that is not compressed.
func unpack(ctx context.Context, head []byte, file io.Reader, limit int64) (io.Reader, error) {
	u := &unpacker{ctx: ctx, limit: limit}
	switch {
	case bytes.HasPrefix(head, []byte(gzipSignature)):
		u.method = "gzip"
		reader, err := gzip.NewReader(file)
		if err != nil {
			return nil, u.explain(err)
		}
		u.reader = reader
	case bytes.HasPrefix(head, []byte(bzip2Signature)):
		u.method, u.reader = "bzip2", bzip2.NewReader(file)
	default:
		return nil, nil
	}
	return u, nil
}

// unpacker holds a decompressor to a limit, and gives its errors a cause.
type unpacker struct {
	ctx         context.Context
	method      string
	reader      io.Reader
	done, limit int64
	err         error
}

func (u *unpacker) Read(p []byte) (n int, _ error) {
	if u.err != nil {
		return 0, u.err
	}
	n, err := u.reader.Read(p)
	switch u.done += int64(n); {
	case u.ctx.Err() != nil:
		u.err = u.ctx.Err()
	case u.done > u.limit:
		u.err = fault.TooLarge.Errorf("it unpacks to more than the limit of %s: raise that with --max-unpacked, or unpack it first", humanize.IBytes(uint64(u.limit)))
	default:
		u.err = u.explain(err)
	}
	return n, u.err
}

func (u *unpacker) explain(err error) error {
	_, isSystems := errors.AsType[*fs.PathError](err)
	switch {
	case err == nil || errors.Is(err, io.EOF) || isSystems:
		return err
	case errors.Is(err, io.ErrUnexpectedEOF):
		return fault.Invalid.Errorf("its %s data is cut off: the download may be incomplete", u.method)
	}
	return fault.Invalid.Errorf("its %s data is damaged: %w", u.method, err)
}

// peek returns the first bytes of r, and a reader of all of it.
func peek(r io.Reader) ([]byte, io.Reader, error) {
	content := bufio.NewReaderSize(r, headBytes)
	head, err := content.Peek(headBytes)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return head, content, err
}

// readAhead fails for a file that ends within reach and whose checksum is wrong, so that nothing of it is used.
func readAhead(r io.Reader) (io.Reader, error) {
	var start bytes.Buffer
	_, err := start.ReadFrom(io.LimitReader(r, unpackedAhead))
	return io.MultiReader(&start, r), err
}
