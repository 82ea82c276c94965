package netcdf

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"isotach/fault"
	nc "isotach/ingest/netcdf/libnetcdf"
	"isotach/ingest/source"
	"isotach/internal/small"
)

// This file places variables on unstructured grids: the file's own, or that of --grid.

// onlyColumn is a dimension of length 1 that is added to a variable on a mesh, so that its fields have two dimensions
// like all others. It comes last, so netCDF-C never reads it.
var onlyColumn = nc.Dimension{ID: -1, Length: 1}

// meshLevels are the vertical dimensions of MPAS and FESOM, which have no coordinates.
var meshLevels = []string{"nVertLevels", "nVertLevelsP1", "nSoilLevels", "nz", "nz1"}

// cellsOf returns the place of a variable's dimension of cells, or -1.
func (d *dataset) cellsOf(v *nc.Variable) int {
	return slices.IndexFunc(v.Dimensions, func(dimension nc.Dimension) bool {
		if len(d.gridFile) == 0 {
			return d.meshAlong(dimension) != nil
		}
		return d.gridFile.With(dimension.Length) != nil && d.roleAlong(v, dimension) == noRole
	})
}

// roleAlong returns the role of a dimension of v: that of its coordinate, or else the one that its name suggests.
func (d *dataset) roleAlong(v *nc.Variable, dimension nc.Dimension) role {
	if c := d.find(v, dimension.Name); c != nil && d.roleFor(v, c) != noRole {
		return d.roleFor(v, c)
	}
	if _, isSaid := d.settings.Dimensions[dimension.Name]; !isSaid && slices.Contains(meshLevels, dimension.Name) && len(d.meshes)+len(d.gridFile) > 0 {
		return roleLevel
	}
	return d.roleOfDimension(dimension.Name)
}

// markUnstructured adds onlyColumn to the variables that hold fields on a mesh, and not to those that describe the mesh itself.
func (d *dataset) markUnstructured() {
	describes := d.describing()
	for _, v := range d.Variables {
		cells := d.cellsOf(v)
		if cells < 0 || !v.Type.IsNumber() || describes[v] || v.Text("cf_role") != "" || v.Name == v.Dimensions[cells].Name ||
			d.isMeshCoordinate(v, roleLat) || d.isMeshCoordinate(v, roleLon) {
			continue
		}
		var roles []role
		for _, dimension := range slices.Delete(slices.Clone(v.Dimensions), cells, cells+1) {
			roles = append(roles, d.roleAlong(v, dimension))
		}
		isMPAS := v.Dimensions[cells].Name == "nCells" // MPAS's output has dozens of variables that describe the mesh.
		if slices.Contains(d.settings.Variables, v.Name) || slices.Contains(roles, roleTime) || !isMPAS && !slices.Contains(roles, noRole) {
			if d.cells[v], v.Dimensions = cells, append(v.Dimensions, onlyColumn); v.Chunk != nil {
				v.Chunk = append(v.Chunk, 1)
			}
		}
	}
}

// describing returns the variables that others name as their coordinates or bounds.
func (d *dataset) describing() map[*nc.Variable]bool {
	describes := map[*nc.Variable]bool{}
	for _, v := range d.Variables {
		for _, attribute := range []string{"coordinates", "bounds", "climatology"} {
			for name := range strings.FieldsSeq(v.Text(attribute)) {
				describes[d.find(v, name)] = true
			}
		}
	}
	return describes
}

func (p *plan) isUnstructured() bool { return p.Dimensions[len(p.Dimensions)-1] == onlyColumn }

// errForeignGrid returns the error for a file in which no dimension matches the number of cells of --grid.
func (d *dataset) errForeignGrid() error {
	var sizes []string
	for _, v := range d.Variables {
		for _, dimension := range v.Dimensions {
			sizes = small.Include(sizes, fmt.Sprintf("%s of %d", dimension.Name, dimension.Length), strings.Compare)
		}
	}
	return source.Foreign("it has %d cells, and the data's dimensions are %s", d.gridFile[0].Cells, fault.Abridge(sizes, ", ", 12))
}

// meshGeometry returns the grid of a variable on a mesh. A mesh that an earlier file had is recognised by its centres,
// and is not built again.
func (p *plan) meshGeometry(cache *gridCache) (*geometry, error) {
	d, cells := p.dataset, p.Dimensions[p.first]
	own := d.meshAlong(cells)
	var lats, lons []float64
	var err error
	if own != nil {
		if lats, lons, err = own.centres(); err != nil {
			return nil, err
		}
	}
	digest := xxh3.New()
	fmt.Fprint(digest, cells.Length, d.Text("uuidOfHGrid"))
	_, _ = digest.Write(small.Bytes(lats))
	_, _ = digest.Write(small.Bytes(lons))
	return cache.remember(digest.Sum128(), func() (*geometry, error) {
		mesh := d.gridFile.With(cells.Length)
		if mesh == nil {
			mesh, lats = &source.Mesh{Cells: cells.Length, Read: own.read}, nil
		}
		if err := mesh.CheckUUID(d.Text("uuidOfHGrid")); err != nil {
			return nil, err
		}
		folded, err := mesh.Fold(d.settings.Box)
		if err == nil && len(lats) == cells.Length {
			err = checkCentres(folded, lats, lons)
		}
		if err != nil {
			return nil, err
		}
		return &geometry{Grid: folded.Grid, order: folded.Order}, nil
	})
}

// checkCentres refuses a grid file that puts cells elsewhere than the data does.
func checkCentres(folded *source.Folded, lats, lons []float64) error {
	tolerance := folded.Spacing() / 4
	for i, cell := range folded.Order {
		if cell < 0 {
			continue
		}
		lat, lon := folded.Position(i/folded.Cols(), i%folded.Cols())
		if math.Hypot(lat-lats[cell], math.Remainder(lon-lons[cell], 360)*math.Cos(lat*math.Pi/180)) > tolerance {
			return source.Foreign("it has cell %d at %.4f, %.4f, and the data has it at %.4f, %.4f", cell, lat, lon, lats[cell], lons[cell])
		}
	}
	return nil
}
