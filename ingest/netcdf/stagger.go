package netcdf

import (
	"slices"

	"isotach/fault"
	"isotach/field"
	nc "isotach/ingest/netcdf/libnetcdf"
	"isotach/ingest/source"
)

func (p *plan) isStaggeredWind() bool {
	return p.dataset.isWRF && p.variable.Vector != "" && (p.Text("stagger") == "X" || p.Text("stagger") == "Y") && p.massPoints() != nil
}

// massPoints returns a plan of the same dimensions that has the coordinates of WRF's unstaggered grid, or nil.
func (p *plan) massPoints() *plan {
	lat, lon := p.dataset.find(p.Variable, "XLAT"), p.dataset.find(p.Variable, "XLONG")
	if p.mass != nil || lat == nil || lon == nil || len(lat.Dimensions) != 3 || !slices.Equal(lat.Dimensions, lon.Dimensions) ||
		lat.Dimensions[0] != p.Dimensions[0] || p.first != len(p.Dimensions)-2 {
		return p.mass
	}
	v := &nc.Variable{Dimensions: slices.Concat(p.Dimensions[:p.first], lat.Dimensions[1:])}
	p.mass = &plan{Variable: v, dataset: p.dataset, horizontal: horizontal{first: p.first, second: p.second, north: lat, east: lon}}
	return p.mass
}

// destagger returns a wind component at the mass points, where it has its partner and can be turned.
func (d *Decoder) destagger(p *plan, staggered *source.Field, index []int) (*source.Field, error) {
	g, err := p.massPoints().geometry(index, d.grids)
	if err != nil {
		return nil, err
	}
	rows, cols, width := g.Rows(), g.Cols(), staggered.Grid.Cols()
	if staggered.Grid.Rows() < rows || width < cols || staggered.Grid.Rows()+width != rows+cols+1 {
		return nil, fault.Invalid.Errorf("its grid is not that of XLAT with one more row or column")
	}
	next := width
	if width > cols {
		next = 1
	}
	f := &source.Field{Header: staggered.Header, Used: staggered.Used, Grid: g.Grid, Values: sized(&d.second, rows*cols)}
	for i := range f.Values {
		at := i/cols*width + i%cols
		f.Values[i] = (staggered.Values[at] + staggered.Values[at+next]) / 2
	}
	f.Variable.Name = map[field.Component]string{field.X: "ua", field.Y: "va"}[f.Variable.Component]
	f.Variable.LongName += " at mass points"
	f.Variable.Vector += " at mass points"
	f.AlongGrid = !g.IsRectilinear()
	return f, nil
}
