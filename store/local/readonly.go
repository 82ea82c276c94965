package local

import (
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"isotach/fault"
)

// whyReadOnly returns nil if this process may change the store in a folder.
func whyReadOnly(folder string) error {
	for _, path := range []string{folder, filepath.Join(folder, databaseName)} {
		err := unix.Access(path, unix.W_OK)
		if info, missing := os.Stat(path); missing != nil {
			continue
		} else if err == nil && info.Mode()&0o222 == 0 {
			err = fs.ErrPermission // root could write all the same
		}
		if err != nil {
			return fault.Unavailable.Errorf("the store in %s is read-only: %s: %w", folder, path, err)
		}
	}
	return nil
}

// openReadOnly opens a folder without writing to it. SQLite would, so the records are a copy in memory. The store
// learns of later commits from the heads that their writers keep.
func openReadOnly(folder string, refusal error) (*driver, error) {
	db, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1) // each would be a database of its own
	r := &records{folder: folder, db: db, epoch: &epoch{mapped: make([]byte, epochBytes)}}
	if _, err = db.Exec(createRecords); err == nil {
		r.get, err = db.Prepare(getRecord)
	}
	if err == nil {
		err = r.load()
	}
	o := &objects{folder: filepath.Join(folder, objectsName), wreck: filepath.Join(folder, wreckName), refusal: refusal}
	if err = r.classify(err); fault.KindOf(err) == fault.Corrupt {
		o.wreck = filepath.Join(folder, databaseName)
	} else if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &driver{records: r, objects: o}, nil
}

// load copies the folder's records.
func (r *records) load() error {
	path, options := filepath.Join(r.folder, databaseName), "immutable=1"
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return fault.Corrupt.Errorf("%s is missing", path)
	}
	// A snapshot of a store in use has its newest records in the log, which SQLite reads only where it can write.
	if log, err := os.Stat(path + logSuffix); err == nil && log.Size() > 0 {
		scratch, err := os.MkdirTemp("", "isotach-records-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(scratch)
		copied := filepath.Join(scratch, databaseName)
		if err := errors.Join(copyFile(path, copied), copyFile(path+logSuffix, copied+logSuffix)); err != nil {
			return err
		}
		path, options = copied, ""
	}
	from, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: options}).String())
	if err != nil {
		return err
	}
	defer from.Close()
	if err := (&records{folder: r.folder, db: from}).prepare(true); err != nil {
		return err
	}
	rows, err := from.Query("SELECT tab, key, value FROM records")
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var table, key string
		var value []byte
		if err := rows.Scan(&table, &key, &value); err != nil {
			return err
		}
		if _, err := r.Swap(context.Background(), table, key, nil, value); err != nil {
			return err
		}
	}
	return rows.Err()
}

// copyFile does nothing if the file has gone, as a log does when its last writer ends.
func copyFile(from, to string) error {
	content, err := os.ReadFile(from)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return os.WriteFile(to, content, 0o600)
}

// ReadOnly implements store.ReadOnlyDriver.
func (o *objects) ReadOnly() error { return o.refusal }
