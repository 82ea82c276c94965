package export

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"iter"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sync/errgroup"

	"isotach/fault"
)

// folder is a destination on a file system. Everything goes through an os.Root, so that neither a name
// nor a symbolic link leads out of base. The Go CDK's fileblob would follow links, does not sync, and
// can overwrite a file that another process has just made.
type folder struct{ base, within string }

// Folder returns the destination at a path. It is created when the first file is.
func Folder(path string) (Destination, error) {
	base, err := filepath.Abs(path)
	return folder{base, "."}, err
}

const temporarySuffix = ".tmp"

func (f folder) String() string { return filepath.Join(f.base, f.within) }

func (f folder) Below(name string) Destination { return folder{f.base, path.Join(f.within, name)} }

// in calls work with the base as a root.
func (f folder) in(work func(*os.Root) error) error {
	root, err := os.OpenRoot(f.base)
	if err == nil {
		defer root.Close()
		err = work(root)
	}
	return fileFault(f.String(), err)
}

func fileFault(where string, err error) error {
	_, isFileError := errors.AsType[*fs.PathError](err)
	kind := fault.Invalid
	switch {
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		kind = fault.NoSpace
	case errors.Is(err, fs.ErrNotExist):
		kind = fault.NotFound
	case errors.Is(err, syscall.EIO), errors.Is(err, syscall.EMFILE):
		kind = fault.Unavailable
	case !isFileError:
		return err
	}
	return kind.Errorf("%s: %w", where, err)
}

func (f folder) List(ctx context.Context) iter.Seq2[File, error] {
	return func(yield func(File, error) bool) {
		err := f.in(func(base *os.Root) error {
			root, err := base.OpenRoot(f.within)
			if err != nil {
				return err
			}
			defer root.Close()
			return fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
				if err != nil || entry.IsDir() {
					return cmp.Or(err, ctx.Err())
				}
				about, err := entry.Info()
				switch {
				case errors.Is(err, fs.ErrNotExist): // gone since the folder was read
					return nil
				case err == nil && !yield(File{name, about.Size()}, nil):
					return fs.SkipAll
				}
				return err
			})
		})
		if err != nil && fault.KindOf(err) != fault.NotFound {
			yield(File{}, err)
		}
	}
}

func (f folder) Read(_ context.Context, name string, offset, length int64) (content []byte, err error) {
	err = f.in(func(root *os.Root) error {
		file, err := root.Open(path.Join(f.within, name))
		if err != nil {
			return err
		}
		defer file.Close()
		content, err = io.ReadAll(io.NewSectionReader(file, offset, length))
		return err
	})
	return content, err
}

// inside makes a folder of the destination, and calls work with it as a root.
func (f folder) inside(name string, work func(*os.Root) error) error {
	if err := os.MkdirAll(f.base, 0o777); err != nil {
		return fileFault(f.String(), err)
	}
	name = path.Join(f.within, name)
	return f.in(func(base *os.Root) error {
		if err := base.MkdirAll(name, 0o777); err != nil {
			return err
		}
		root, err := base.OpenRoot(name)
		if err != nil {
			return err
		}
		defer root.Close()
		return work(root)
	})
}

// createHidden opens a new file beside a name. Readers of Parquet pass over names that start with a dot.
func createHidden(root *os.Root, beside string) (*os.File, string, error) {
	name := "." + beside + "." + rand.Text() + temporarySuffix
	file, err := root.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666)
	return file, name, err
}

func (f folder) Create(ctx context.Context, name string, content io.Reader) error {
	return f.inside(path.Dir(name), func(root *os.Root) error {
		file, hidden, err := createHidden(root, path.Base(name))
		if err != nil {
			return err
		}
		defer func() { _ = root.Remove(hidden) }() // Tidy tries again
		if err := cmp.Or(writeDurably(file, content), file.Close(), ctx.Err()); err != nil {
			return err
		}
		if err = moveIfFree(root, hidden, path.Base(name)); errors.Is(err, fs.ErrExist) {
			return fault.Conflict.Errorf("%s exists already", filepath.Join(f.String(), name))
		}
		return err
	})
}

func (f folder) Empty(_ context.Context, name string) error {
	return f.in(func(root *os.Root) error {
		file, err := root.OpenFile(path.Join(f.within, name), os.O_WRONLY|os.O_TRUNC, 0)
		if err != nil {
			return err
		}
		return cmp.Or(file.Sync(), file.Close())
	})
}

type copyBuffer [256 << 10]byte

var copyBuffers = sync.Pool{New: func() any { return new(copyBuffer) }}

// writeDurably syncs as it goes, so that little is left to wait for at the end.
func writeDurably(file *os.File, content io.Reader) error {
	const syncBytes = 4 << 20
	var syncs errgroup.Group
	syncs.SetLimit(1)
	buffer, _ := copyBuffers.Get().(*copyBuffer)
	defer copyBuffers.Put(buffer)
	for {
		// The wrapper hides the file's ReadFrom, which would ignore this buffer and use a small one.
		n, err := io.CopyBuffer(struct{ io.Writer }{file}, io.LimitReader(content, syncBytes), buffer[:])
		if err != nil {
			return cmp.Or(err, syncs.Wait())
		} else if n < syncBytes {
			return cmp.Or(syncs.Wait(), file.Sync())
		}
		syncs.TryGo(file.Sync)
	}
}

func moveIfFree(root *os.Root, from, to string) error {
	// Unlike renaming, linking fails if the name is taken.
	if err := root.Link(from, to); err == nil || errors.Is(err, fs.ErrExist) {
		return err
	}
	// FAT and many network file systems have no links.
	if _, err := root.Lstat(to); err == nil {
		return fs.ErrExist
	}
	return root.Rename(from, to)
}

// Sync also syncs the folders' parents, which may be new. It syncs in parallel, so that the disk can merge the work.
func (f folder) Sync(_ context.Context, folders ...string) error {
	return f.in(func(root *os.Root) error {
		var syncs errgroup.Group
		syncs.SetLimit(uploadsAtOnce)
		wanted := map[string]bool{}
		for _, folder := range folders {
			for name := path.Join(f.within, folder); !wanted[name]; name = path.Dir(name) {
				wanted[name] = true
			}
		}
		for name := range wanted {
			syncs.Go(func() error { return syncFolder(root, name) })
		}
		return syncs.Wait()
	})
}

func syncFolder(root *os.Root, name string) error {
	dir, err := root.Open(name)
	if err != nil {
		return err
	}
	if err = dir.Sync(); errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.EINVAL) {
		err = nil // not every file system can
	}
	return cmp.Or(err, dir.Close())
}

func (f folder) Tidy(ctx context.Context, mark string) error {
	for file, err := range f.List(ctx) {
		if base := path.Base(file.Name); err == nil && base[0] == '.' && strings.HasSuffix(base, temporarySuffix) && strings.Contains(base, mark) {
			err = f.in(func(root *os.Root) error { return root.Remove(path.Join(f.within, file.Name)) })
		}
		if err != nil && fault.KindOf(err) != fault.NotFound {
			return err
		}
	}
	return nil
}

func (f folder) Scratch() (file *os.File, err error) {
	err = f.inside(".", func(root *os.Root) (err error) {
		var name string
		if file, name, err = createHidden(root, "spool"); err != nil {
			return err
		}
		return root.Remove(name)
	})
	return file, err
}
