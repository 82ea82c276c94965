// Package local keeps a store in a folder: objects as files that are written once, and records in SQLite.
// Any number of processes of one machine may use the folder at once. docs/format.md describes the files.
package local

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"isotach/fault"
	"isotach/store"
)

const (
	databaseName = "isotach.db"
	epochName    = "epoch"
	reserveName  = "reserve"
	objectsName  = "data"
)

// harmless is what a folder may hold and still count as empty: a new volume's lost+found, a Mac's notes, and
// what a power cut leaves of a store that was being started.
var harmless = []string{"lost+found", ".DS_Store", databaseName + journalSuffix}

// Permissions leave it to the umask to narrow them.
const (
	folderMode = 0o777
	fileMode   = 0o666
)

type driver struct {
	*records
	*objects
	reserve
	lock folderLock
}

var _ interface {
	store.HeadKeeper
	store.IndexedDriver
	store.ReadOnlyDriver
} = (*driver)(nil)

// Open opens the store in a folder, for reading alone if it cannot be written. If the folder is missing or empty, it starts one there.
func Open(folder string) (store.Driver, error) { return open(folder, true) }

// OpenExisting opens the store in a folder, and creates nothing if there is none.
func OpenExisting(folder string) (store.Driver, error) { return open(folder, false) }

func open(folder string, create bool) (store.Driver, error) {
	if folder == "" {
		return nil, fault.Invalid.Errorf("the store's folder has no name")
	}
	folder, err := filepath.Abs(folder)
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fault.Invalid.Errorf("%s cannot be used as a store: %w", folder, err)
	}
	if !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == databaseName }) && !hasDatasets(folder) {
		if !create {
			return nil, fault.NotFound.Errorf("there is no store in %s", folder)
		}
		if i := slices.IndexFunc(entries, func(e fs.DirEntry) bool { return !slices.Contains(harmless, e.Name()) }); i >= 0 {
			return nil, fault.Invalid.Errorf("%s is not a store, and is not empty (it holds %q): name a new or an empty folder", folder, entries[i].Name())
		}
		if err := makeFolder(folder); err != nil {
			return nil, classify(err)
		}
	}
	var d *driver
	if refusal := whyReadOnly(folder); refusal != nil {
		d, err = openReadOnly(folder, refusal)
	} else if d, err = openWritable(folder); fault.KindOf(err) == fault.Corrupt {
		d, err = openReadOnly(folder, fault.Unavailable.Errorf(
			"the store takes no writes until the processes that have it open are restarted, which mends it: %w", err))
	}
	if err != nil {
		return nil, err
	}
	return d, nil
}

func openWritable(folder string) (*driver, error) {
	opened, err := os.Open(folder)
	if err != nil {
		return nil, classify(err)
	}
	lock, spare := folderLock{opened}, reserve(filepath.Join(folder, reserveName))
	r, err := openOrReplace(folder, lock)
	if fault.KindOf(err) == fault.NoSpace && spare.MakeRoom() {
		r, err = openOrReplace(folder, lock)
	}
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	spare.restore()
	return &driver{r, &objects{folder: filepath.Join(folder, objectsName), wreck: filepath.Join(folder, wreckName)}, spare, lock}, nil
}

func (d *driver) Close() error {
	if d.refusal != nil {
		return errors.Join(d.get.Close(), d.db.Close())
	}
	return errors.Join(d.records.Close(), d.lock.Close())
}

func (d *driver) Delete(_ context.Context, dataset string, id store.ObjectID) (int64, error) {
	freed, err := d.delete(dataset, id)
	if freed >= reserveBytes {
		d.restore()
	}
	return freed, err
}

// makeFolder durably makes a folder and its missing parents.
func makeFolder(path string) error {
	err := os.Mkdir(path, folderMode)
	if errors.Is(err, fs.ErrNotExist) {
		if err = makeFolder(filepath.Dir(path)); err == nil {
			err = os.Mkdir(path, folderMode)
		}
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	// Whoever made it, a shell for one, may not have synced its entry.
	synced := syncFolder(filepath.Dir(path))
	if err != nil && (errors.Is(synced, fs.ErrPermission) || errors.Is(synced, syscall.EINVAL)) {
		return nil // the parent is another user's, or on a file system that takes no writes
	}
	return synced
}

func syncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// classify gives a kind to the errors of the file system that users can do something about.
func classify(err error) error {
	switch {
	case fault.KindOf(err) != fault.Internal:
		return err
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT), errors.Is(err, syscall.EFBIG):
		return fault.NoSpace.Errorf("the store's disk is full: %w", err)
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS):
		return fault.Unavailable.Errorf("the store's folder must be readable and writable: %w", err)
	}
	return err
}
