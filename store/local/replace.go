package local

import (
	"errors"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"isotach/fault"
)

// The files beside a database, and the name under which a damaged one is kept.
const (
	logSuffix, logIndexSuffix, journalSuffix = "-wal", "-shm", "-journal"
	wreckName                                = databaseName + ".damaged"
)

// replaceTimeout is how long others get to replace a damaged database first, or to close it.
const replaceTimeout = time.Second

// folderLock is shared by all who have the database open. Only its sole holder may replace the database, or two
// processes would each commit to their own.
type folderLock struct{ *os.File }

func (l folderLock) set(how int) error {
	for {
		if err := unix.Flock(int(l.Fd()), how); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// openOrReplace opens the records, and starts them anew if they are lost or damaged: the store then makes them again
// from the objects. It returns fault.Corrupt if another process keeps it from doing so.
func openOrReplace(folder string, lock folderLock) (*records, error) {
	for start := time.Now(); ; time.Sleep(rand.N(20 * time.Millisecond)) {
		_ = lock.set(unix.LOCK_SH) // on a file system without locks, no database is replaced
		r, err := openRecords(folder, hasDatasets(folder))
		if fault.KindOf(err) != fault.Corrupt {
			return r, err
		}
		_ = lock.set(unix.LOCK_UN)
		if lock.set(unix.LOCK_EX|unix.LOCK_NB) == nil {
			err = replaceRecords(folder)
		}
		if err != nil && (fault.KindOf(err) != fault.Corrupt || time.Since(start) > replaceTimeout) {
			_ = lock.set(unix.LOCK_UN)
			return nil, err
		}
	}
}

func replaceRecords(folder string) error {
	// Another process may have come first.
	r, damage := openRecords(folder, hasDatasets(folder))
	if damage == nil {
		return r.Close()
	} else if fault.KindOf(damage) != fault.Corrupt {
		return damage
	}
	database, wreck := filepath.Join(folder, databaseName), filepath.Join(folder, wreckName)
	for _, err := range []error{
		os.Remove(database + logIndexSuffix), os.Remove(database + journalSuffix),
		os.Rename(database+logSuffix, wreck+logSuffix), os.Rename(database, wreck),
	} {
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return classify(err)
		}
	}
	r, err := openRecords(folder, false)
	if err != nil {
		return err
	}
	slog.Warn("making the store's records again from its data", "cause", damage)
	return r.Close()
}
