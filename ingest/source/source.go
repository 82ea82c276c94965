// Package source holds what every file format hands to ingest.
package source

import (
	"isotach/field"
	"isotach/grid"
	"isotach/tiling"
)

// Part is the piece of a file that yields one field. It is cut out without decoding anything, and
// is all that a worker process needs.
type Part struct {
	// Place says where in the file it is, such as "message 3".
	Place string
	Data  []byte
	// End is how many bytes of the file have been dealt with once this part has.
	End int64
	// Memory estimates the bytes that decoding takes.
	Memory int64
}

// Field is a decoded field.
type Field struct {
	field.Header
	// Producer names who made it, such as "centre 98", if the format says.
	Producer string
	Grid     *grid.Grid
	// Values are in the grid's order, with NaN for missing. They are valid until the next field is decoded.
	Values []float32
	Hint   tiling.Hint
}
