package ingest

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/zeebo/xxh3"
)

// unfinished are the endings under which programs write a file that they will rename.
var unfinished = []string{".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", ".download", ".lock", ".aria2"}

// version is a hash of a file's path, size and modification time, so it changes when the file does.
type version string

func (in input) version() version {
	path, _ := filepath.Abs(in.path) // if this fails, size and time still identify the file
	return versionOf(path, 0, in.size, in.modified.UnixNano(), in.err)
}

func versionOf(facts ...any) version {
	digest := xxh3.HashString128(fmt.Sprint(facts...))
	return version(fmt.Sprintf("%016x%016x", digest.Hi, digest.Lo))
}

func (in input) hasChanged() bool {
	info, err := os.Stat(in.path)
	return in.err == nil && (err != nil || info.Size() != in.size || !info.ModTime().Equal(in.modified))
}

// arrivals finds the files that have finished arriving. It polls, because file system events are not delivered on network
// file systems, and are lost while the watch is not running.
type arrivals struct {
	paths  []string
	settle time.Duration
	// since holds, for each file that is still settling, when its current version was first seen.
	since map[version]time.Time
}

// scan returns the new files that are ready, oldest first, and the versions of all files present. The second result is nil
// if a folder could not be read, so that the caller does not take that folder's files for deleted.
func (a *arrivals) scan(now time.Time, isKnown func(version) bool) (ready []input, present map[version]bool) {
	since, present, isWhole := map[version]time.Time{}, map[version]bool{}, true
	for _, in := range findInputs(a.paths).inputs {
		v := in.version()
		if in.err != nil {
			_, err := os.Lstat(in.path)
			isWhole = isWhole && err == nil
		}
		if present[v] || slices.Contains(unfinished, strings.ToLower(filepath.Ext(in.path))) || in.err == nil && in.size == 0 {
			continue
		}
		if present[v] = true; isKnown(v) {
			continue
		}
		if since[v] = a.since[v]; since[v].IsZero() {
			since[v] = now
		} else if now.Sub(since[v]) >= a.settle && !isBeingWritten(in.path) {
			ready = append(ready, in)
		}
	}
	slices.SortStableFunc(ready, func(a, b input) int { return a.modified.Compare(b.modified) })
	if a.since = since; !isWhole {
		present = nil
	}
	return ready, present
}
