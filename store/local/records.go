package local

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"time"

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"isotach/fault"
	"isotach/store"
)

// folderVersion numbers the arrangement of the folder. It is SQLite's user_version.
const folderVersion = 1

// A user_version above highestVersion is taken for damage, not for a newer format.
const highestVersion = 999

const busyTimeout = time.Minute

const (
	createRecords = "CREATE TABLE IF NOT EXISTS records (tab BLOB, key BLOB, value BLOB NOT NULL, PRIMARY KEY (tab, key)) WITHOUT ROWID"
	getRecord     = "SELECT value FROM records WHERE tab = ? AND key = ?"
)

type records struct {
	folder string
	db     *sql.DB
	// get is prepared, as each dataset's head is asked for after any change to the store.
	get *sql.Stmt
	*epoch
	// writing queues this process's writers, which SQLite would make sleep and poll.
	writing sync.Mutex
}

func openRecords(folder string, hasObjects bool) (*records, error) {
	if _, err := os.Stat(filepath.Join(folder, databaseName)); hasObjects && errors.Is(err, fs.ErrNotExist) {
		return nil, fault.Corrupt.Errorf("the store in %s has data, but no %s", folder, databaseName)
	}
	address := url.URL{Scheme: "file", Path: filepath.Join(folder, databaseName), RawQuery: url.Values{
		"_pragma": {fmt.Sprintf("busy_timeout(%d)", busyTimeout.Milliseconds()), "synchronous(FULL)", "fullfsync(1)", "wal_autocheckpoint(32)"},
	}.Encode()}
	db, err := sql.Open("sqlite", address.String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(4)
	db.SetMaxIdleConns(4)
	r := &records{folder: folder, db: db}
	// SQLite does not wait for its lock when two processes turn the log on at the same moment.
	for start := time.Now(); ; time.Sleep(rand.N(5 * time.Millisecond)) {
		if err = r.prepare(hasObjects); codeOf(err) != codes.SQLITE_BUSY || time.Since(start) > busyTimeout {
			break
		}
	}
	if err == nil {
		r.get, err = db.Prepare(getRecord)
	}
	if err == nil {
		r.epoch, err = openEpoch(filepath.Join(folder, epochName))
	}
	if err != nil {
		return nil, errors.Join(r.classify(err), db.Close())
	}
	return r, nil
}

func (r *records) prepare(hasObjects bool) error {
	var version int
	switch err := r.db.QueryRow("PRAGMA user_version").Scan(&version); {
	case err != nil:
		return err
	case version == folderVersion:
		return r.verify()
	case version < 0 || version > highestVersion:
		return fault.Corrupt.Errorf("%s is damaged: its version is %d", filepath.Join(r.folder, databaseName), version)
	case version != 0:
		return fault.Unsupported.Errorf("the store in %s has format %d, and this build of isotach knows only format %d: use a newer isotach", r.folder, version, folderVersion)
	case hasObjects:
		return fault.Corrupt.Errorf("the store in %s has data, but its %s is empty", r.folder, databaseName)
	}
	if _, err := r.db.Exec(fmt.Sprintf("PRAGMA journal_mode = WAL; %s; PRAGMA user_version = %d", createRecords, folderVersion)); err != nil {
		return err
	}
	return syncFolder(r.folder)
}

// verify reads the whole database, which is small. Damage is best found now, when it can still be replaced.
func (r *records) verify() error {
	var verdict string
	err := r.db.QueryRow("PRAGMA integrity_check(1)").Scan(&verdict)
	if err == nil && verdict != "ok" {
		return fault.Corrupt.Errorf("%s is damaged: %s", filepath.Join(r.folder, databaseName), verdict)
	}
	return err
}

func (r *records) Close() error {
	return errors.Join(r.get.Close(), r.db.Close(), r.file.Close())
}

// blob keeps an empty name from being bound as NULL.
func blob(text string) []byte { return append([]byte{}, text...) }

func (r *records) Get(ctx context.Context, table, key string) (value []byte, err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	err = r.get.QueryRow(blob(table), blob(key)).Scan(&value)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	return value, r.classify(err)
}

func (r *records) List(ctx context.Context, table string) (found []store.Record, err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	rows, err := r.db.Query("SELECT key, value FROM records WHERE tab = ? ORDER BY key", blob(table))
	if err != nil {
		return nil, r.classify(err)
	}
	defer rows.Close()
	for rows.Next() {
		var record store.Record
		if err := rows.Scan(&record.Key, &record.Value); err != nil {
			return nil, r.classify(err)
		}
		found = append(found, record)
	}
	return found, r.classify(rows.Err())
}

func (r *records) Swap(ctx context.Context, table, key string, old, value []byte) (bool, error) {
	switch {
	case old == nil && value == nil:
		found, err := r.Get(ctx, table, key)
		return found == nil && err == nil, err
	case old == nil:
		return r.change(ctx, "INSERT OR IGNORE INTO records VALUES (?, ?, ?)", blob(table), blob(key), value)
	case value == nil:
		return r.change(ctx, "DELETE FROM records WHERE tab = ? AND key = ? AND value = ?", blob(table), blob(key), old)
	}
	return r.change(ctx, "UPDATE records SET value = ? WHERE tab = ? AND key = ? AND value = ?", value, blob(table), blob(key), old)
}

func (r *records) Drop(ctx context.Context, table string) error {
	_, err := r.change(ctx, "DELETE FROM records WHERE tab = ?", blob(table))
	return err
}

// change runs a statement, and reports whether it changed any row. Once started it is not cancelled, which
// would leave its outcome unknown.
func (r *records) change(ctx context.Context, statement string, args ...any) (bool, error) {
	r.writing.Lock()
	defer r.writing.Unlock()
	if err := ctx.Err(); err != nil {
		return false, err
	}
	result, err := r.db.Exec(statement, args...)
	if err != nil {
		return false, r.classify(err)
	}
	r.advance()
	changed, err := result.RowsAffected()
	return changed > 0, err
}

// codeOf returns SQLite's primary result code, or 0.
func codeOf(err error) int {
	failure, ok := errors.AsType[*sqlite.Error](err)
	switch {
	case !ok:
		return 0
	case failure.Code() == codes.SQLITE_IOERR_SHMSIZE: // the index of the log could not grow
		return codes.SQLITE_FULL
	}
	return failure.Code() & 0xff
}

func (r *records) classify(err error) error {
	if err == nil {
		return nil
	}
	path := filepath.Join(r.folder, databaseName)
	switch codeOf(err) {
	case 0:
		return classify(err)
	case codes.SQLITE_FULL:
		return fault.NoSpace.Errorf("the store's disk is full: %s: %w", path, err)
	case codes.SQLITE_CORRUPT, codes.SQLITE_NOTADB, codes.SQLITE_ERROR: // the statements are right, so the schema is not
		return fault.Corrupt.Errorf("%s is damaged: %w", path, err)
	case codes.SQLITE_READONLY, codes.SQLITE_CANTOPEN, codes.SQLITE_PERM:
		return fault.Unavailable.Errorf("the store's folder must be readable and writable: %s: %w", path, err)
	}
	return fault.Unavailable.Errorf("%s: %w", path, err)
}
