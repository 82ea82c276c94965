package ingest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"

	"isotach/fault"
	"isotach/field"
)

// journal is what a watch or a backfill remembers across restarts, as lines of JSON. A line follows the commit that it
// describes, so a crash between the two costs reading those files again, which changes nothing.
type journal struct {
	path   string
	lock   *os.File
	logged int // the lines and files in it

	commit int64
	stored map[version]bool
	// open holds the runs that are still to be sealed.
	open map[field.Time]bool
}

// entry is one line of the journal. Stored adds to that of earlier lines, while Commit and Open replace theirs.
type entry struct {
	Commit int64               `json:"commit"`
	Stored []version           `json:"stored,omitempty"`
	Open   map[field.Time]bool `json:"open"`
}

func openJournalOf(ctx context.Context, dataset Dataset, path string) (*journal, error) {
	commit, err := dataset.Commit(ctx)
	if err != nil {
		return nil, err
	}
	return openJournal(path, commit)
}

// openJournal locks and loads a journal. If the journal's commit is newer than the dataset's, the dataset must have been
// removed, so the journal starts empty.
func openJournal(path string, commit int64) (_ *journal, err error) {
	j := &journal{path: path, stored: map[version]bool{}, open: map[field.Time]bool{}}
	if err = os.MkdirAll(filepath.Dir(path), 0o700); err == nil {
		j.lock, err = os.OpenFile(path+".lock", os.O_CREATE|os.O_RDWR, 0o600)
	}
	if err != nil {
		return nil, fault.Invalid.Keyf("--state", "%w", err)
	}
	if err := unix.Flock(int(j.lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		j.close()
		return nil, fault.Conflict.Errorf("another watch or backfill is using %s: %w", path, err)
	}
	if err = j.load(); err == nil && commit < j.commit {
		j.commit, j.stored, j.open = 0, map[version]bool{}, map[field.Time]bool{}
	}
	if err == nil {
		err = j.rewrite()
	}
	if err != nil {
		j.close()
		return nil, fault.Invalid.Keyf("--state", "%w", err)
	}
	return j, nil
}

func (j *journal) load() error {
	data, err := os.ReadFile(j.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if len(data) > 0 && !bytes.HasPrefix(data, []byte(`{"commit":`)) {
		return fault.Invalid.Errorf("%s holds something other than the state of a watch", j.path)
	}
	for line := range bytes.Lines(data) {
		if e := (entry{Open: map[field.Time]bool{}}); json.Unmarshal(line, &e) == nil && e.Open != nil { // else a crash cut it off
			j.apply(e.Commit, e.Stored)
			j.open = e.Open
		}
	}
	return nil
}

func (j *journal) apply(commit int64, stored []version) {
	j.commit = max(j.commit, commit)
	for _, v := range stored {
		j.stored[v] = true
	}
}

// record appends a commit, its files and the current open runs to the journal.
func (j *journal) record(commit int64, stored []version) error {
	j.apply(commit, stored)
	if err := j.append(stored); err != nil {
		return fault.Unavailable.Errorf("cannot write down what has been stored: %w", err)
	}
	return nil
}

func (j *journal) append(stored []version) error {
	if j.logged += 1 + len(stored); j.logged > 2*len(j.stored)+1000 {
		return j.rewrite()
	}
	file, err := os.OpenFile(j.path, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	return cmp.Or(json.NewEncoder(file).Encode(entry{j.commit, stored, j.open}), file.Sync(), file.Close())
}

// rewrite leaves out the files that have been forgotten.
func (j *journal) rewrite() error {
	line, err := json.Marshal(entry{j.commit, slices.Collect(maps.Keys(j.stored)), j.open})
	if err != nil {
		return err
	}
	if err := renameio.WriteFile(j.path, append(line, '\n'), 0o600, renameio.WithTempDir(filepath.Dir(j.path))); err != nil {
		return err
	}
	j.logged = len(j.stored)
	return nil
}

func (j *journal) close() { _ = j.lock.Close() } // nothing is written to it
