package netcdf

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"isotach/fault"
	"isotach/grid"
	nc "isotach/ingest/netcdf/libnetcdf"
	"isotach/ingest/source"
)

// This file finds the unstructured grids that a file describes: by UGRID's conventions, by MPAS's, or by CF's, as ICON does.

// mesh is an unstructured grid that the file describes, with the dimension along which its cells lie.
type mesh struct {
	dimension nc.Dimension
	// centres returns positions that identify the mesh, more quickly than read. For the faces of UGRID they are those of the nodes.
	centres func() (lats, lons []float64, _ error)
	read    func() (grid.Mesh, error)
}

// OpenMeshes returns the meshes of a grid file, which stays open.
func OpenMeshes(path string) (all source.Meshes, _ error) {
	d, err := openDataset(source.File{Path: path})
	if err != nil {
		return nil, err
	}
	for _, m := range d.meshes {
		all = append(all, &source.Mesh{Cells: m.dimension.Length, UUID: d.Text("uuidOfHGrid"), Read: m.read})
	}
	if len(all) == 0 {
		d.Close()
		return nil, fault.Invalid.Errorf("it describes no mesh as ICON, UGRID or MPAS do")
	}
	return all, nil
}

func (d *dataset) findMeshes() {
	add := func(found ...*mesh) {
		for _, m := range found {
			if m != nil && d.meshAlong(m.dimension) == nil {
				d.meshes = append(d.meshes, m)
			}
		}
	}
	add(d.mpasMesh())
	for _, v := range d.Variables {
		if v.Text("cf_role") == "mesh_topology" {
			add(d.ugridMeshes(v)...)
		}
	}
	// A list of stations has latitudes and longitudes along one dimension too, but neither outlines nor radians.
	for _, isMesh := range []func(*nc.Variable) bool{func(lat *nc.Variable) bool { return d.cornersOf(lat) != nil }, inRadians} {
		for _, lat := range d.Variables {
			if isAxis(lat) && d.isMeshCoordinate(lat, roleLat) && isMesh(lat) {
				add(d.cfMesh(lat))
			}
		}
	}
}

func (d *dataset) meshAlong(dimension nc.Dimension) *mesh {
	if i := slices.IndexFunc(d.meshes, func(m *mesh) bool { return m.dimension == dimension }); i >= 0 {
		return d.meshes[i]
	}
	return nil
}

func inRadians(v *nc.Variable) bool {
	return strings.HasPrefix(strings.ToLower(v.Text("units")), "rad")
}

// isMeshCoordinate reports whether v can be a mesh's latitude or longitude, as r says. ICON's grid files give theirs the
// standard names of a rotated grid.
func (d *dataset) isMeshCoordinate(v *nc.Variable, r role) bool {
	own := d.roleOf(v)
	return v.Type.IsNumber() && (own == r || inRadians(v) && own == map[role]role{roleLat: roleY, roleLon: roleX}[r])
}

// cornersOf returns the bounds of a coordinate, if they are those of polygons.
func (d *dataset) cornersOf(v *nc.Variable) *nc.Variable {
	bounds := d.find(v, v.Text("bounds"))
	if bounds == nil || !bounds.Type.IsNumber() || len(bounds.Dimensions) != 2 || bounds.Dimensions[0] != v.Dimensions[0] || bounds.Dimensions[1].Length < 3 {
		return nil
	}
	return bounds
}

func readAll(v *nc.Variable) ([]float64, error) {
	if nc.Product(v.Shape()...) > 4*source.MaxCells {
		return nil, blame(v, fault.TooLarge.Errorf("it has more than %d values", 4*source.MaxCells))
	}
	numbers, err := readNumbers(v, make([]int, len(v.Dimensions)), v.Shape())
	return numbers, blame(v, err)
}

// readDegrees reads latitudes and longitudes.
func readDegrees(lat, lon *nc.Variable, isInRadians bool) (lats, lons []float64, err error) {
	if lats, err = readAll(lat); err == nil {
		lons, err = readAll(lon)
	}
	if err == nil && len(lats) != len(lons) {
		err = fault.Invalid.Errorf("%s and %s differ in size", lat.Name, lon.Name)
	}
	for i := 0; err == nil && isInRadians && i < len(lats); i++ {
		lats[i], lons[i] = lats[i]*(180/math.Pi), lons[i]*(180/math.Pi)
	}
	return lats, lons, err
}

// newMesh returns a mesh with the given centres. connect, unless nil, adds the polygons when the mesh is read.
func newMesh(lat, lon *nc.Variable, isInRadians bool, connect func(*grid.Mesh) error) *mesh {
	m := &mesh{dimension: lat.Dimensions[0], centres: func() (lats, lons []float64, _ error) { return readDegrees(lat, lon, isInRadians) }}
	m.read = func() (described grid.Mesh, err error) {
		if described.Lats, described.Lons, err = m.centres(); err == nil && connect != nil {
			err = connect(&described)
		}
		return described, err
	}
	return m
}

func (d *dataset) cfMesh(lat *nc.Variable) *mesh {
	i := slices.IndexFunc(d.Variables, func(lon *nc.Variable) bool {
		return slices.Equal(lon.Dimensions, lat.Dimensions) && d.isMeshCoordinate(lon, roleLon) && (d.cornersOf(lon) == nil) == (d.cornersOf(lat) == nil)
	})
	if i < 0 {
		return nil
	}
	lon := d.Variables[i]
	cornerLat, cornerLon := d.cornersOf(lat), d.cornersOf(lon)
	if cornerLat == nil {
		return newMesh(lat, lon, inRadians(lat), nil)
	}
	return newMesh(lat, lon, inRadians(lat), func(m *grid.Mesh) error {
		lats, lons, err := readDegrees(cornerLat, cornerLon, inRadians(lat))
		if m.Sides = cornerLat.Dimensions[1].Length; err == nil {
			shareCorners(m, lats, lons)
		}
		return err
	})
}

// shareCorners builds polygons from a list of each cell's corners. Corners at the same position become one, so that
// neighbours can be found.
func shareCorners(m *grid.Mesh, lats, lons []float64) {
	const perDegree = 1e6
	known := make(map[[2]int32]int32, len(m.Lats)/2)
	m.Polygons = make([]int32, len(lats))
	for i, lat := range lats {
		if math.IsNaN(lat + lons[i]) {
			m.Polygons[i] = -1
			continue
		}
		at := [2]int32{int32(math.Round(lat * perDegree)), int32(math.Round(math.Mod(lons[i]+720, 360)*perDegree)) % (360 * perDegree)}
		if math.Abs(lat) > 90-1e-5 { // a pole has every longitude
			at[1] = 0
		}
		corner, isKnown := known[at]
		if !isKnown {
			corner, known[at] = int32(len(known)), int32(len(known))
			m.CornerLats, m.CornerLons = append(m.CornerLats, lat), append(m.CornerLons, lons[i])
		}
		m.Polygons[i] = corner
	}
}

// readPolygons reads a table of indexes that count from first, with a row or a column for each polygon.
func readPolygons(m *grid.Mesh, table *nc.Variable, polygons nc.Dimension, first float64) error {
	numbers, err := readAll(table)
	if err != nil || polygons.Length == 0 {
		return err
	}
	m.Sides, m.Polygons = len(numbers)/polygons.Length, make([]int32, len(numbers))
	for i, number := range numbers {
		if m.Polygons[i] = -1; number >= first {
			m.Polygons[i] = int32(min(number-first, math.MaxInt32))
		}
	}
	grid.Arrange(grid.Orientation{Transpose: table.Dimensions[0] != polygons}, polygons.Length, m.Sides, m.Polygons, nil)
	return nil
}

func isTable(v *nc.Variable) bool { return v != nil && len(v.Dimensions) == 2 && v.Type.IsNumber() }

func (d *dataset) mpasMesh() *mesh {
	lat, lon, cornerLat, cornerLon := d.byPath["latCell"], d.byPath["lonCell"], d.byPath["latVertex"], d.byPath["lonVertex"]
	corners, sides := d.byPath["verticesOnCell"], d.byPath["nEdgesOnCell"]
	switch {
	case !isAxis(lat) || !isAxis(lon) || strings.EqualFold(d.Text("on_a_sphere"), "no"):
		return nil
	case !isAxis(cornerLat) || !isAxis(cornerLon) || !isAxis(sides) || !isTable(corners) || !spans(corners, sides) || !spans(sides, lat):
		return newMesh(lat, lon, true, nil)
	}
	return newMesh(lat, lon, true, func(m *grid.Mesh) (err error) {
		m.CornerLats, m.CornerLons, err = readDegrees(cornerLat, cornerLon, true)
		counts, other := readAll(sides)
		if err = cmp.Or(err, other, readPolygons(m, corners, lat.Dimensions[0], 1)); err != nil {
			return err
		}
		for i := range m.Polygons {
			if float64(i%m.Sides) >= counts[i/m.Sides] {
				m.Polygons[i] = -1
			}
		}
		return nil
	})
}

// ugridCoordinates returns the two variables that an attribute of a topology names, or nil twice.
func (d *dataset) ugridCoordinates(topology *nc.Variable, attribute string) (lat, lon *nc.Variable) {
	for name := range strings.FieldsSeq(topology.Text(attribute)) {
		switch v := d.find(topology, name); {
		case !isAxis(v):
		case d.isMeshCoordinate(v, roleLat):
			lat = v
		case d.isMeshCoordinate(v, roleLon):
			lon = v
		}
	}
	if lat == nil || lon == nil {
		return nil, nil
	}
	return lat, lon
}

// ugridMeshes returns the meshes of a topology's nodes and of its faces.
func (d *dataset) ugridMeshes(topology *nc.Variable) []*mesh {
	lat, lon := d.ugridCoordinates(topology, "node_coordinates")
	table := d.find(topology, topology.Text("face_node_connectivity"))
	if lat == nil || !isTable(table) {
		return nil
	}
	faces := table.Dimensions[0]
	if table.Dimensions[1].Name == topology.Text("face_dimension") {
		faces = table.Dimensions[1]
	}
	nodes := newMesh(lat, lon, inRadians(lat), func(m *grid.Mesh) error { return readPolygons(m, table, faces, table.Number("start_index", 0)) })
	cells := &mesh{dimension: faces, read: func() (grid.Mesh, error) {
		m, err := nodes.read()
		m.CornerLats, m.CornerLons, m.Lats, m.Lons = m.Lats, m.Lons, nil, nil
		if faceLat, faceLon := d.ugridCoordinates(topology, "face_coordinates"); err == nil && faceLat != nil {
			m.Lats, m.Lons, err = readDegrees(faceLat, faceLon, inRadians(faceLat))
		}
		return m, err
	}}
	cells.centres = nodes.centres
	return []*mesh{nodes, cells}
}
