package store

import (
	"context"

	"isotach/store/internal/catalog"
)

// Driver moves a store's bytes and understands none of them. It keeps objects, which are large and
// never change, and records, which are small and change by compare-and-set.
//
// All methods are safe for concurrent use, also by several processes on one store. A full disk is
// fault.NoSpace, and means that the call had no effect.
type Driver interface {
	// Create starts an object under an id that has never been used.
	Create(ctx context.Context, dataset string, id ObjectID) (ObjectWriter, error)
	// Read sets into[i] to the tile indexes[i] of a closed object, reusing the capacity of into[i].
	// A missing object or tile is fault.Corrupt. The store checks the tiles' content.
	// The tiles of a RemoteDriver may share one allocation.
	Read(ctx context.Context, dataset string, id ObjectID, indexes []int64, into [][]byte) error
	// Objects lists a dataset's objects in any order, with any that were never closed but take room.
	Objects(ctx context.Context, dataset string) ([]ObjectID, error)
	// Delete removes an object, closed or not, and returns the bytes that it took; 0 if it was gone.
	Delete(ctx context.Context, dataset string, id ObjectID) (int64, error)

	// Get returns a record's value, or nil. It sees every Swap that has returned.
	Get(ctx context.Context, table, key string) ([]byte, error)
	// List returns the records of a table, ordered by the bytes of their keys.
	List(ctx context.Context, table string) ([]Record, error)
	// Swap durably replaces a record's value if it is still old, and reports whether it was. Nil means
	// no record, on either side. After an error other than fault.NoSpace the outcome is unknown.
	Swap(ctx context.Context, table, key string, old, value []byte) (bool, error)
	// Drop removes all records of a table.
	Drop(ctx context.Context, table string) error
	// Epoch returns a number that changes when a record may have, so that the store can go on using the records that it has
	// cached. It changes with every Swap through this driver and, where that is cheap to know, with those of other processes.
	Epoch() uint64

	// MakeRoom gives up any space that the driver has set aside, and reports whether there was some. The
	// store calls it when a full disk keeps it from freeing space.
	MakeRoom() bool

	Close() error
}

// IndexedDriver is a Driver whose objects have an index of their tiles. Read does without a damaged one, but slowly.
type IndexedDriver interface {
	Driver
	// CheckIndex returns fault.Corrupt if an object exists and its index is damaged.
	CheckIndex(ctx context.Context, dataset string, id ObjectID) error
	// MendIndex gives an object a sound index of the tiles that it still has.
	MendIndex(ctx context.Context, dataset string, id ObjectID) error
}

// HeadKeeper is a Driver whose records can be lost, or replaced by older ones, while its objects stay. It keeps a
// copy of each dataset's head beside the objects, as well as it can.
type HeadKeeper interface {
	Driver
	KeepHead(dataset string, head []byte)
	// KeptHead returns nil if there is none.
	KeptHead(dataset string) []byte
	// OtherDatasets names the datasets that have objects or a kept head and are not in known. For one whose name is lost,
	// it returns a placeholder that fails CheckName, but that Objects and Read accept.
	OtherDatasets(known []string) ([]string, error)
}

// ReadOnlyDriver is a Driver that may be unable to change its storage. The local driver then works on a
// private copy of the records, in memory.
type ReadOnlyDriver interface {
	Driver
	// ReadOnly says why nothing can be written, or returns nil.
	ReadOnly() error
}

// ObjectWriter fills an object. One of Close and Abandon ends it.
type ObjectWriter interface {
	// Put stores a tile and does not keep the slice. Calls come from several goroutines and in any
	// order; by Close, each index from 0 to the greatest has been put once.
	Put(ctx context.Context, index int64, tile []byte) error
	// Close makes the object durable and readable.
	Close(ctx context.Context) error
	// Abandon frees the writer. What it wrote is left for Driver.Delete.
	Abandon()
}

// Record is an entry of a table.
type Record struct {
	Key   string
	Value []byte
}

// ObjectID names an object: a numbered list of tiles. Both halves are random.
type ObjectID = catalog.ObjectID

// Blob is a list of tiles: those of an object from First onwards.
type Blob = catalog.Blob

// TileRef names one tile.
type TileRef struct {
	Blob  Blob
	Index int32
}

// address returns the tile's object and absolute index, which are the same whichever blob the ref counts from.
func (r TileRef) address() Blob { return r.Blob.Skip(int64(r.Index)) }
