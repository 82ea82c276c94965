package ingest

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"isotach/fault"
	"isotach/ingest/remote"
)

const standardInput = "-"

// sidecars are the endings of the indexes and checksums that lie beside model output.
var sidecars = []string{".idx", ".index", ".inv", ".gbx9", ".ncx4", ".md5", ".sha1", ".sha256"}

// storeMark is the database of a store's folder. SQLite loses its locks when its process closes that file or its
// log, and then loses commits, so such a folder is never read.
const storeMark = "isotach.db"

// input is a file, a pipe or an address to read. If err is set, it is a path that could not be read.
type input struct {
	path string
	size int64
	// isRegular is false for a pipe, which has no size and can be read but once.
	isRegular bool
	modified  time.Time
	err       error
	// download is set for an address. path is then that address with its secrets removed.
	download *download
	// mayLack says that it is no failure if the file does not exist.
	mayLack bool
}

func addressInput(address string) input {
	return input{path: remote.Redact(address), download: &download{address: address, ready: make(chan struct{})}}
}

func fileInput(path string) input {
	info, err := os.Stat(path)
	if err != nil {
		return input{path: path, err: err}
	}
	return input{path: path, size: info.Size(), isRegular: info.Mode().IsRegular(), modified: info.ModTime()}
}

// lack returns the error that says a file is absent from the source, if mayLack allows that, or else nil. Call it only
// after any download has ended.
func (in input) lack() error {
	err := readError(in.err)
	if in.download != nil {
		err = in.download.err
	}
	if in.mayLack && remote.IsLacking(err) {
		return err
	}
	return nil
}

func (in input) name() string {
	if in.path == standardInput {
		return "standard input"
	}
	return in.path
}

func (in input) open(ctx context.Context, stdin io.Reader) (io.ReadCloser, error) {
	switch {
	case in.err != nil:
		return nil, in.err
	case in.download != nil:
		return in.download.open(ctx)
	case in.path == standardInput:
		return io.NopCloser(stdin), nil
	}
	return os.Open(in.path)
}

// readError gives the system's errors a kind, and drops the path that the origin already names.
func readError(err error) error {
	failure, ok := errors.AsType[*fs.PathError](err)
	switch {
	case !ok || fault.KindOf(err) != fault.Internal:
		return err
	case errors.Is(err, fs.ErrNotExist):
		return fault.NotFound.Errorf("%w", failure.Err)
	}
	return fault.Invalid.Errorf("%w", failure.Err)
}

type inventory struct {
	inputs  []input
	skipped []string
	bytes   int64 // -1 if an input is a pipe
}

func findInputs(paths []string) *inventory {
	found := &inventory{skipped: []string{}}
	for _, path := range paths {
		switch {
		case path == standardInput:
			found.add(input{path: path})
		case remote.IsAddress(path):
			found.add(addressInput(path))
		default:
			found.visit(path, nil)
		}
	}
	return found
}

func (v *inventory) add(in input) {
	v.inputs = append(v.inputs, in)
	if (in.isRegular || in.err != nil) && v.bytes >= 0 {
		v.bytes += in.size
	} else {
		v.bytes = -1
	}
}

// visit follows symbolic links. Its parents are the folders that led here, so none for a path that the user named.
func (v *inventory) visit(path string, parents []fs.FileInfo) {
	isNamed := len(parents) == 0
	if !isNamed && strings.HasPrefix(filepath.Base(path), ".") {
		v.skipped = append(v.skipped, path)
		return
	}
	info, err := os.Stat(path)
	switch {
	case err != nil:
		v.add(input{path: path, err: err})
	case info.IsDir():
		v.visitFolder(path, info, parents)
	// Also when named, since a pattern such as gfs.* names them.
	case slices.Contains(sidecars, strings.ToLower(filepath.Ext(path))), strings.HasPrefix(filepath.Base(path), storeMark),
		!isNamed && (!info.Mode().IsRegular() || companion.MatchString(filepath.Base(path))):
		v.skipped = append(v.skipped, path)
	default:
		v.add(fileInput(path))
	}
}

func (v *inventory) visitFolder(path string, info fs.FileInfo, parents []fs.FileInfo) {
	if slices.ContainsFunc(parents, func(parent fs.FileInfo) bool { return os.SameFile(parent, info) }) {
		return
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		v.add(input{path: path, err: err})
		return
	}
	if slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == storeMark }) {
		v.skipped = append(v.skipped, path)
		return
	}
	for _, entry := range entries {
		v.visit(filepath.Join(path, entry.Name()), append(parents, info))
	}
}

func (v *inventory) nothingError(paths []string) error {
	if len(v.skipped) > 0 {
		return fault.Invalid.Errorf("%s: there are only hidden files, indexes and stores, such as %s", strings.Join(paths, ", "), v.skipped[0])
	}
	return fault.Invalid.Errorf("%s: there are no files to ingest", strings.Join(paths, ", "))
}
