package grib

import (
	"cmp"
	"io"

	"isotach/fault"
	"isotach/grid"
	"isotach/ingest/grib/eccodes"
	"isotach/ingest/source"
)

const unstructuredGrid = "unstructured_grid"

var errNoMesh = fault.Unsupported.Errorf("the file gives no coordinates for its unstructured grid: name ICON's grid file, or its CLAT and CLON files, with --grid")

// meshLayout places a message on the mesh of --grid.
func (d *Decoder) meshLayout(m message) (*layout, error) {
	if len(d.Meshes) == 0 {
		return nil, errNoMesh
	}
	points := m.Int("numberOfDataPoints")
	mesh := d.Meshes.With(points)
	if mesh == nil {
		return nil, source.Foreign("it has %d cells, and the field has %d", d.Meshes[0].Cells, points)
	}
	if err := mesh.CheckUUID(m.Text("uuidOfHGrid")); err != nil {
		return nil, err
	}
	folded, err := mesh.Fold(d.Box)
	if err != nil {
		return nil, err
	}
	return &layout{grid: folded.Grid, rows: folded.Rows(), cols: folded.Cols(), points: points, order: folded.Order}, nil
}

// Centres gathers the fields CLAT and CLON, in which ICON gives the centres of its cells in degrees.
type Centres struct {
	values [2][]float64
	uuids  [2]string
}

// Read takes CLAT and CLON from a GRIB file, and ignores its other fields.
func (c *Centres) Read(r io.Reader) error {
	if err := eccodes.Load(); err != nil {
		return err
	}
	for part, err := range Split(r) {
		if err == nil && len(part.Data) > 0 {
			err = c.add(part.Data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *Centres) add(data []byte) error {
	m, err := eccodes.Open(data)
	if err != nil {
		return damaged("%w", err)
	}
	defer m.Close()
	const miscellaneous = 191 // its first two parameters are the latitude and the longitude
	if m.Text("gridType") != unstructuredGrid || m.Int("discipline") != 0 || m.Int("parameterCategory") != miscellaneous {
		return nil
	}
	// The coordinates of edges use the same parameters. A mesh has 1.5 edges for each cell, so the smaller field is the
	// cells'.
	i, size := m.Int("parameterNumber")-1, m.Size("values")
	if i < 0 || i > 1 || c.values[i] != nil && len(c.values[i]) <= size {
		return nil
	}
	if err := source.CheckSize(size, 1); err != nil {
		return err
	}
	c.values[i], c.uuids[i] = make([]float64, size), m.Text("uuidOfHGrid")
	if m.Values(c.values[i]); m.Err() != nil {
		return damaged("%w", m.Err())
	}
	return nil
}

// Mesh returns the mesh that has the centres.
func (c *Centres) Mesh() (*source.Mesh, error) {
	lats, lons := c.values[0], c.values[1]
	switch {
	case lats == nil || lons == nil:
		return nil, fault.Invalid.Errorf("in GRIB it needs both CLAT and CLON, in one file or in two")
	case len(lats) != len(lons) || c.uuids[0] != c.uuids[1]:
		return nil, fault.Invalid.Errorf("its CLAT and CLON are of different grids")
	}
	return &source.Mesh{Cells: len(lats), UUID: cmp.Or(c.uuids[:]...), Read: func() (grid.Mesh, error) { return grid.Mesh{Lats: lats, Lons: lons}, nil }}, nil
}
