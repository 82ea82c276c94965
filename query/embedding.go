package query

import (
	"github.com/apache/arrow-go/v18/arrow/memory"

	"isotach/grid"
	"isotach/internal/memo"
)

// This file serves packages that build results of their own on requests, as SQL does.

// NewBuffer returns a buffer with undefined contents, which its last Release recycles.
func NewBuffer(size int) *memory.Buffer { return newBuffer(size) }

// CellsOf returns the cells that a request's box, window and stride select of a grid.
func CellsOf(g *grid.Grid, r *Request) (*Cells, error) { return cellsInTable(g, r, memo.New(0)) }
