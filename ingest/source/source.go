// Package source holds what every file format hands to ingest.
package source

import (
	"io"
	"iter"

	"isotach/fault"
	"isotach/field"
	"isotach/grid"
	"isotach/station"
	"isotach/tiling"
)

// MaxCells is the most cells that a field may have.
const MaxCells = 1 << 27

// CheckSize refuses a grid past MaxCells. Call it before allocating anything of that size.
func CheckSize(rows, cols int) error {
	if rows > 0 && cols > MaxCells/rows {
		return fault.TooLarge.Errorf("its grid has %d x %d cells, and the limit is %d", rows, cols, MaxCells)
	}
	return nil
}

// File is what a format knows of a file apart from its content.
type File struct {
	// Name is its path as it was given, less the ending of a compression. It is empty for standard input.
	Name string
	// Path is where a Surveyor and its Decoder find the unpacked content. It is empty for other formats.
	Path string
	// Meshes are those of --grid. Only a worker has them.
	Meshes Meshes
	Settings
}

// Splitter cuts a stream into parts. It runs in the ingesting process, one file at a time, so it is quick and
// calls no foreign library. After an error it may go on.
type Splitter func(File, io.Reader) iter.Seq2[Part, error]

// Decoder turns parts into fields, in a worker process.
type Decoder interface {
	// Decode yields a part's fields, and may go on after an error. During long work it yields (nil, nil), so that the
	// worker is not taken for hung.
	Decode(file File, part []byte) iter.Seq2[*Field, error]
	// Release drops the memory kept for the next part.
	Release()
}

// Surveyor is the Decoder of a format that cannot be read as a stream. It also finds the parts, in a worker process.
type Surveyor interface {
	Decoder
	// Survey may go on after an error. A part's Data says where in the file it is, and End is left zero.
	Survey(File) iter.Seq2[Part, error]
}

// Part is a piece of a file that yields one field or several. With its File, it is all that a worker process needs.
type Part struct {
	// Place says where in the file it is, such as "message 3". It may be empty.
	Place string
	// Data belongs to the receiver.
	Data []byte
	// Recycle, unless nil, lets a later part have the memory of Data.
	Recycle func()
	// End is the offset in the file at which this part ends, for reporting progress.
	End int64
	// Memory estimates the bytes that decoding takes.
	Memory int64
	// Notes are sentences for the summary, about what was passed over or put right. A part may have notes and no Data.
	Notes []string
	// Used holds the flags that finding the part had a use for.
	Used Flags
	// With --variables, Offered lists the file's variables, and Chosen the flag's entries that match one. An entry that
	// matches in no file is an error at the end of the ingest.
	Offered, Chosen []string
}

// Field is a decoded field. Its Origin, if any, says where in its part it is.
type Field struct {
	field.Header
	// Producer names who made it, such as "centre 98", if the format says.
	Producer string
	// Grid should be the same pointer for all fields on one grid. It may be nil if Settings do not want the field, or only
	// list it and its mesh is unknown. An unstructured grid is already cut to --box.
	Grid *grid.Grid
	// Values are in the grid's order, with NaN for missing. They are valid until the next field is decoded, and may be
	// nil if Settings do not want them.
	Values []float32
	Hint   tiling.Hint
	// PeriodIsAssumed says that the file does not state the period, so --period and --restart override it.
	PeriodIsAssumed bool
	// Notes are sentences for the summary, about what was put right. Equal ones are given once.
	Notes []string
	// Used holds the flags that decoding the field had a use for.
	Used Flags
}

// Reports is a table of station reports.
type Reports struct {
	*station.Table
	// Notes are sentences for the summary.
	Notes []string
	// Used holds the flags that reading it had a use for.
	Used Flags
}
