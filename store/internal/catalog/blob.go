package catalog

import "fmt"

// ObjectID names an object: a numbered list of tiles. Both halves are random.
type ObjectID struct {
	// Write is the write that made the object.
	Write  uint64 `json:"write"`
	Serial uint64 `json:"serial"`
}

func (id ObjectID) String() string { return fmt.Sprintf("%016x-%016x", id.Write, id.Serial) }

// Twin names the object that has the second copy of a catalogue's documents, tile for tile.
func (id ObjectID) Twin() ObjectID { return ObjectID{id.Write, ^id.Serial} }

// Blob is a list of tiles: those of an object from First onwards.
type Blob struct {
	Object ObjectID `json:"object"`
	First  int64    `json:"first"`
}

// IsZero reports whether b stands for no tiles at all.
func (b Blob) IsZero() bool { return b == Blob{} }

func (b Blob) String() string { return fmt.Sprintf("%s#%d", b.Object, b.First) }

func (b Blob) Skip(tiles int64) Blob { return Blob{b.Object, b.First + tiles} }
