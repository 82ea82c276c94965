package export

import (
	"context"
	"io"
	"iter"
	"os"
)

// Destination is a folder, or a prefix in a bucket. Names are relative to it, with slashes.
// Its methods are safe for concurrent use, and their errors have the kinds of package fault.
type Destination interface {
	// String is the destination's path or URL, without any settings or secrets.
	String() string
	// Below returns a destination within this one, which need not exist. name is a clean relative path.
	Below(name string) Destination
	// List yields every file, at any depth. There are none if the destination does not exist yet.
	List(ctx context.Context) iter.Seq2[File, error]
	// Read returns length bytes of a file, or fewer at its end. An absent file is fault.NotFound.
	Read(ctx context.Context, name string, offset, length int64) ([]byte, error)
	// Create makes a file, which appears whole or not at all, also after a power cut. If the name is taken,
	// it changes nothing and returns fault.Conflict.
	Create(ctx context.Context, name string, content io.Reader) error
	// Empty drops the content of a file, all at once and for good, and keeps its name taken.
	Empty(ctx context.Context, name string) error
	// Sync makes sure that the files in some folders stay after a power cut. The destination itself is "".
	Sync(ctx context.Context, folders ...string) error
	// Tidy removes what an interrupted Create left behind, for the names that contain mark.
	Tidy(ctx context.Context, mark string) error
	// Scratch opens an empty local file that has no name, on a disk that suits the destination.
	Scratch() (*os.File, error)
}

// File is an entry in a Destination's list.
type File struct {
	Name  string
	Bytes int64
}
