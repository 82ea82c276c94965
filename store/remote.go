package store

import (
	"context"
	"strings"
)

// RemoteDriver is a Driver whose every call is a trip across a network. It is asked for much at once.
type RemoteDriver interface {
	Driver
	Remote()
}

// BucketDriver is a RemoteDriver whose objects are files, and whose listings are slow or forbidden.
type BucketDriver interface {
	RemoteDriver
	// Directions encodes the byte ranges of some tiles in their object's file. Once any process has passed them to Learn,
	// its Read can fetch those tiles without reading the file's index.
	Directions(ctx context.Context, dataset string, at Blob, tiles int) ([]byte, error)
	Learn(dataset string, at Blob, directions []byte)
	// ReadWritten is Read from a local copy of an object that this driver has lately written, if it still has one.
	ReadWritten(dataset string, id ObjectID, indexes []int64, into [][]byte) bool
	// EverHeld reports whether a table that is ListedByReaders may once have had a key.
	EverHeld(ctx context.Context, table, key string) (bool, error)
}

// FormatTable and FormatKey name the record of the store's format, which every store has.
const FormatTable, FormatKey = settingsTable, "format"

// ListedByReaders reports whether a table is listed on the way to a read or a commit, and not only for upkeep.
func ListedByReaders(table string) bool {
	return table == headsTable || strings.HasPrefix(table, piecesTable(""))
}

// Remote reports whether tiles that are not cached come across a network, and so are best asked for early and together.
func (s *Snapshot) Remote() bool { return s.remote() }

func (d dataset) remote() bool {
	_, remote := d.store.driver.(RemoteDriver)
	return remote
}
