package query

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow/memory"

	"isotach/grid"
)

// This file serves packages that build results of their own on requests, as SQL does.

// NewBuffer returns a buffer with undefined contents, which its last Release recycles.
func NewBuffer(size int) *memory.Buffer { return newBuffer(size) }

// Reads lists each dataset that the request reads, in the order of Snapshot.
func (r *Request) Reads() (names []string) {
	for _, u := range r.mentions() {
		if !slices.Contains(names, u.dataset) {
			names = append(names, u.dataset)
		}
	}
	return names
}

// OmitAbsentCells makes the values of a map leave out, as its table does, the cells that have no position or
// lie outside the box. It does not travel with the request.
func (r *Request) OmitAbsentCells() { r.packed = true }

// FillStatics gives static fields a value at every lead that the request names, or at every named run of an analysis,
// whatever its other variables have. One that a single member brought then has no members. It does not travel with
// the request.
func (r *Request) FillStatics() { r.fillsStatics = true }

// Cells is those of a map that its table has, in order.
type Cells struct {
	sheet
	before []int // the number of them before each stretch, and then of all
}

// CellsOf returns the cells that a request's box, window and stride select of a grid.
func CellsOf(g *grid.Grid, r *Request) (*Cells, error) {
	s, err := newSheet(g, r)
	if s.present == nil {
		s.present = []interval{{0, len(s.window.Rows) * len(s.window.Cols)}}
	}
	c := &Cells{s, []int{0}}
	for i, stretch := range s.present {
		c.before = append(c.before, c.before[i]+stretch.len())
	}
	return c, err
}

// Len returns their number.
func (c *Cells) Len() int { return c.before[len(c.present)] }

// Positions fills the latitudes and longitudes of consecutive ones.
func (c *Cells) Positions(lats, lons []float64, first int) {
	i, _ := slices.BinarySearch(c.before, first+1)
	for i--; len(lats) > 0; i++ {
		n := min(len(lats), c.before[i+1]-first)
		c.positions(lats[:n], lons[:n], c.present[i].from+first-c.before[i])
		lats, lons, first = lats[n:], lons[n:], first+n
	}
}
