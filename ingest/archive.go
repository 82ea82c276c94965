package ingest

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"
	"os"
	"slices"

	"isotach/fault"
)

// member is an archive entry other than a folder. Its name is only shown and matched, never used as a path to open.
type member struct {
	name string
	// open is nil for a link or a device. What it returns is valid until the next member.
	open func() (io.Reader, error)
}

// archive yields members in their order. An error ends it.
type archive struct {
	method  string
	members iter.Seq2[member, error]
}

const tarBlock = 512

// isTar goes by the checksum of the first header, since a tar begins with a name, which may look like any signature.
func isTar(head []byte) bool {
	_, err := tar.NewReader(bytes.NewReader(head)).Next()
	return err == nil || errors.Is(err, tar.ErrInsecurePath) || len(head) >= tarBlock && startsWithAny(head[257:], "ustar\x00", "ustar  \x00")
}

func isZip(head []byte) bool { return startsWithAny(head, "PK\x03\x04", "PK\x05\x06") }

// endNoter notes whether a read has gone past the end.
type endNoter struct {
	reader    io.Reader
	isPastEnd bool
}

func (e *endNoter) Read(p []byte) (int, error) {
	n, err := e.reader.Read(p)
	e.isPastEnd = n == 0 && errors.Is(err, io.EOF)
	return n, err
}

// tarMembers reads to the end of the stream, where a compression has its checksum, and where another tar may follow.
func tarMembers(stream io.Reader) iter.Seq2[member, error] {
	return func(yield func(member, error) bool) {
		in := bufio.NewReader(stream)
		for {
			goesOn, err := yieldTar(in, yield)
			if goesOn && err == nil {
				err = skipZeros(in)
			}
			if err != nil && !errors.Is(err, io.EOF) {
				yield(member{}, err)
			}
			if !goesOn || err != nil {
				return
			}
		}
	}
}

func skipZeros(in *bufio.Reader) error {
	for {
		if c, err := in.ReadByte(); err != nil {
			return err
		} else if c != 0 {
			return in.UnreadByte()
		}
	}
}

func yieldTar(stream io.Reader, yield func(member, error) bool) (goesOn bool, _ error) {
	in := &endNoter{reader: stream}
	for entries := tar.NewReader(in); ; {
		header, err := entries.Next()
		switch {
		case errors.Is(err, io.EOF) && in.isPastEnd:
			// The library takes a file that ends between two members for a whole one.
			return false, io.ErrUnexpectedEOF
		case errors.Is(err, io.EOF):
			return true, nil
		case err != nil && !errors.Is(err, tar.ErrInsecurePath):
			return false, err
		}
		if !yieldEntry(header, entries, yield) {
			return false, nil
		}
	}
}

func yieldEntry(header *tar.Header, content io.Reader, yield func(member, error) bool) bool {
	switch header.Typeflag {
	case tar.TypeDir, tar.TypeXGlobalHeader:
		return true
	case tar.TypeReg, tar.TypeGNUSparse, tar.TypeCont:
		return yield(member{header.Name, func() (io.Reader, error) { return content, nil }}, nil)
	}
	return yield(member{name: header.Name}, nil)
}

// mostDirectoryBytes bounds a zip's list of members, which is held in memory. It is enough for several hundred thousand.
const mostDirectoryBytes = 64 << 20

// rationed is a ReaderAt that fails once it has been asked for more than left bytes. A negative left means no limit.
type rationed struct {
	file io.ReaderAt
	left int
}

func (r *rationed) ReadAt(p []byte, offset int64) (int, error) {
	if r.left >= 0 {
		if r.left < len(p) {
			return 0, fault.TooLarge.Errorf("its list of members takes more than %d MiB: unpack it first", mostDirectoryBytes>>20)
		}
		r.left -= len(p)
	}
	return r.file.ReadAt(p, offset)
}

func zipMembers(path string) iter.Seq2[member, error] {
	return func(yield func(member, error) bool) {
		file, err := os.Open(path)
		if err != nil {
			yield(member{}, err)
			return
		}
		defer file.Close()
		entries, err := readDirectory(file)
		if err != nil {
			yield(member{}, err)
			return
		}
		for _, entry := range entries {
			m := member{name: entry.Name}
			if entry.Mode().IsRegular() {
				m.open = func() (io.Reader, error) { return openZipped(entry) }
			}
			if !entry.Mode().IsDir() && !yield(m, nil) {
				return
			}
		}
	}
}

func readDirectory(file *os.File) ([]*zip.File, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	content := &rationed{file, mostDirectoryBytes}
	directory, err := zip.NewReader(content, info.Size())
	switch content.left = -1; {
	case errors.Is(err, zip.ErrFormat):
		return nil, fault.Invalid.Errorf("its zip data is cut off or damaged, since its list of members cannot be read: the download may be incomplete")
	case err != nil && !errors.Is(err, zip.ErrInsecurePath):
		return nil, err
	case slices.ContainsFunc(directory.File, func(f *zip.File) bool { return f.Name == "[Content_Types].xml" || f.Name == "mimetype" }):
		return nil, fault.Unsupported.Errorf("it is a spreadsheet or another office document: save its table as CSV")
	}
	for _, c := range compressions {
		if c.zipMethod != 0 {
			directory.RegisterDecompressor(c.zipMethod, func(r io.Reader) io.ReadCloser {
				reader, err := c.newReader(r)
				if err != nil {
					reader = failedReader{err}
				}
				return io.NopCloser(reader)
			})
		}
	}
	return directory.File, nil
}

type failedReader struct{ err error }

func (f failedReader) Read([]byte) (int, error) { return 0, f.err }

func openZipped(entry *zip.File) (io.Reader, error) {
	const encrypted = 1
	if entry.Flags&encrypted != 0 {
		return nil, fault.Unsupported.Errorf("it is encrypted: unpack the zip first")
	}
	content, err := entry.Open() // which holds nothing that needs closing
	if errors.Is(err, zip.ErrAlgorithm) {
		return nil, fault.Unsupported.Errorf("it is compressed by method %d of zip, which is not supported: unpack the zip first", entry.Method)
	}
	return content, err
}
