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
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/mikelolasagasti/xz"

	"isotach/fault"
)

const (
	// DefaultMaxUnpacked is the most that one compressed file or archive may unpack to, unless Options say otherwise.
	DefaultMaxUnpacked = 4 << 30
	// unpackedAhead is how much of a file is unpacked before its turn has come, so that files share the cores.
	unpackedAhead = 16 << 20
	// mostWindow bounds the memory that a file may ask of its decompressor. It is enough for every level of xz and zstd.
	mostWindow = 128 << 20
	// mostLayers is enough for compressed files in a zip, in a compressed tar.
	mostLayers = 4
)

// compression is a way to compress one stream.
type compression struct {
	name       string
	signatures []string
	// zipMethod is its number as the method of a zip's members, or 0.
	zipMethod uint16
	newReader func(io.Reader) (io.Reader, error)
}

var compressions = []compression{
	{"gzip", []string{"\x1f\x8b"}, 0, func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) }},
	{"bzip2", []string{"BZh"}, 12, func(r io.Reader) (io.Reader, error) { return bzip2.NewReader(r), nil }},
	{"xz", []string{"\xfd7zXZ\x00"}, 95, func(r io.Reader) (io.Reader, error) { return xz.NewReader(r, mostWindow) }},
	// The second is the skippable frame with which pzstd begins. Without concurrency, a reader needs no closing.
	{"zstd", []string{"\x28\xb5\x2f\xfd", "\x50\x2a\x4d\x18"}, 93, func(r io.Reader) (io.Reader, error) {
		return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(mostWindow))
	}},
}

var compressedEnding = regexp.MustCompile(`(?i)\.(gz|bz2|xz|zstd?)$`)

func startsWithAny(head []byte, signatures ...string) bool {
	return slices.ContainsFunc(signatures, func(signature string) bool { return bytes.HasPrefix(head, []byte(signature)) })
}

// compressionOf returns nil for a file that is not compressed.
func compressionOf(head []byte) *compression {
	if i := slices.IndexFunc(compressions, func(c compression) bool { return startsWithAny(head, c.signatures...) }); i >= 0 {
		return &compressions[i]
	}
	return nil
}

// allowance limits the bytes that one input may unpack to. Each layer of packing has its own count, summed over all
// members.
type allowance struct {
	limit int64
	used  [mostLayers]int64
}

func (a *allowance) check() error {
	if slices.Max(a.used[:]) > a.limit {
		return fault.TooLarge.Errorf("it unpacks to more than the limit of %s: raise that with --max-unpacked, or unpack it first", humanize.IBytes(uint64(a.limit)))
	}
	return nil
}

// unpacker reads one layer of packing. It enforces the allowance, and turns the decompressor's errors into messages for the
// user.
type unpacker struct {
	ctx       context.Context
	method    string
	reader    io.Reader
	allowance *allowance
	layer     int
	err       error
}

func (u *unpacker) Read(p []byte) (n int, _ error) {
	if u.err != nil {
		return 0, u.err
	}
	n, err := u.reader.Read(p)
	u.allowance.used[u.layer] += int64(n)
	if u.err = u.ctx.Err(); u.err == nil {
		if u.err = u.allowance.check(); u.err == nil {
			u.err = explainUnpacking(u.method, err)
		}
	}
	return n, u.err
}

func explainUnpacking(method string, err error) error {
	_, isSystems := errors.AsType[*fs.PathError](err)
	_, isExplained := errors.AsType[*fault.Error](err)
	switch {
	case err == nil || errors.Is(err, io.EOF) || errors.Is(err, context.Canceled) || isSystems || isExplained:
		return err
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, xz.ErrBuf):
		return fault.Invalid.Errorf("its %s data is cut off: the download may be incomplete", method)
	case errors.Is(err, xz.ErrMemlimit), errors.Is(err, zstd.ErrWindowSizeExceeded), errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return fault.TooLarge.Errorf("its %s data needs more than %s of memory to unpack: unpack it first", method, humanize.IBytes(mostWindow))
	}
	return fault.Invalid.Errorf("its %s data is damaged: %w", method, err)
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

// readAhead unpacks the first unpackedAhead bytes now. So a small file with a wrong checksum fails before any of it is
// used.
func readAhead(r io.Reader) (io.Reader, error) {
	var start bytes.Buffer
	_, err := start.ReadFrom(io.LimitReader(r, unpackedAhead))
	return io.MultiReader(&start, r), err
}
