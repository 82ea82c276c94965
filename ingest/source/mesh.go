package source

import (
	"math"
	"strings"

	"isotach/fault"
	"isotach/grid"
)

// MeshBytesPerCell estimates what it takes to fold a mesh and to hold it.
const MeshBytesPerCell = 100

// Mesh is an unstructured grid that a file describes. It is read when it is first needed.
type Mesh struct {
	Cells int
	// UUID is ICON's identifier of the grid, in any spelling, or empty.
	UUID string
	Read func() (grid.Mesh, error)

	folded *Folded
}

// Folded is a mesh as it is stored.
type Folded struct {
	*grid.Grid
	// Order has the index in a file's field of each of the grid's cells, or -1.
	Order []int32
}

// Fold remembers its result, so the box must be the same each time.
func (m *Mesh) Fold(box *grid.Box) (*Folded, error) {
	if m.folded != nil {
		return m.folded, nil
	}
	if err := CheckSize(m.Cells, 1); err != nil {
		return nil, err
	}
	described, err := m.Read()
	if err != nil {
		return nil, err
	}
	g, order, err := grid.Unstructured(described, box)
	if err == nil {
		m.folded = &Folded{g, order}
	}
	return m.folded, err
}

// Pick fills a field with the values at some indexes, and with NaN for -1.
func Pick(into, values []float32, indexes []int32) []float32 {
	for i, index := range indexes {
		if into[i] = float32(math.NaN()); index >= 0 {
			into[i] = values[index]
		}
	}
	return into[:len(indexes)]
}

// Meshes are those of one grid file: of its cells, and perhaps of its nodes and its edges.
type Meshes []*Mesh

// With returns the mesh that has so many cells, or nil.
func (all Meshes) With(cells int) *Mesh {
	for _, m := range all {
		if m.Cells == cells {
			return m
		}
	}
	return nil
}

// Foreign returns the error for a --grid file that does not match the data.
func Foreign(format string, args ...any) error {
	return fault.Invalid.Keyf("--grid", "it does not belong to this data: "+format, args...)
}

// CheckUUID refuses data that names another grid.
func (m *Mesh) CheckUUID(uuid string) error {
	digits := func(text string) string {
		return strings.TrimLeft(strings.ToLower(strings.ReplaceAll(text, "-", "")), "0")
	}
	if own, other := digits(m.UUID), digits(uuid); own != "" && other != "" && own != other {
		return Foreign("its UUID is %s, and that of the data's grid is %s", m.UUID, uuid)
	}
	return nil
}
