package grib

import (
	"cmp"
	"slices"
	"strings"

	"isotach/fault"
	"isotach/grid"
	"isotach/ingest/source"
	"isotach/internal/small"
)

// Bits of the scanning mode.
const (
	scansWestward  = 0x80
	scansNorthward = 0x40
	scansColumns   = 0x20
	scansAlternate = 0x10
	scansStaggered = 0x0f
)

// layout is a message's grid, and the order in which the message goes through it.
type layout struct {
	grid               *grid.Grid
	rows, cols, points int
	scanning           int
	isAskew            bool // its rows do not run east
	vectorsFollow      bool // components are along its rows and columns
	notes              []string
	parallels          []grid.Parallel // of a reduced grid
	nestedSide         int             // of a nested HEALPix grid
	order              []int32         // of a mesh
}

// layout reads each grid once: messages on one grid have the same bytes for it.
func (d *Decoder) layout(m message) (*layout, error) {
	section := "3"
	if m.edition == 1 {
		if section = "2"; m.Int("GDSPresent") == 0 {
			return nil, fault.Unsupported.Errorf("the file gives no coordinates, only its centre's predefined grid number %d", m.Int("gridDefinition"))
		}
	}
	start, length := m.Int("offsetSection"+section), m.Int("section"+section+"Length")
	if start < 0 || length < 0 || start+length > len(m.data) {
		return nil, damaged("its grid's section runs past its end")
	}
	return small.Remember(&d.layouts, 16, string(m.data[start:start+length]), func() (*layout, error) {
		read := readLayout
		if m.Text("gridType") == unstructuredGrid {
			read = d.meshLayout
		}
		l, err := read(m)
		if err = cmp.Or(m.Err(), err); err != nil {
			return nil, err
		}
		for _, known := range d.layouts {
			if known.grid.ID() == l.grid.ID() {
				l.grid = known.grid
			}
		}
		return l, nil
	})
}

func readLayout(m message) (*layout, error) {
	kind := m.Text("gridType")
	var rectangular func(*layout, message) (*grid.Grid, error)
	var reduced func(*layout, message) ([]grid.Parallel, error)
	switch reader, isProjected := planeReaders[kind]; {
	case isProjected:
		rectangular = func(l *layout, m message) (*grid.Grid, error) { return l.projected(m, reader) }
	case kind == "regular_ll" || kind == "regular_gg":
		rectangular = (*layout).regular
	case kind == "rotated_ll" || kind == "rotated_gg":
		rectangular = (*layout).rotated
	case kind == "ncep_32769":
		rectangular = (*layout).centred
	case kind == "space_view":
		rectangular = (*layout).satelliteView
	case kind == "reduced_ll" || kind == "reduced_gg":
		reduced = (*layout).reduced
	case kind == "healpix":
		reduced = (*layout).healpix
	default:
		return nil, refusal(kind)
	}

	l := &layout{points: m.Int("numberOfDataPoints"), scanning: m.Int("scanningMode")}
	if m.edition == 1 {
		l.scanning &= scansWestward | scansNorthward | scansColumns
	}
	if l.scanning&scansStaggered != 0 {
		return nil, fault.Unsupported.Errorf("its grid is staggered (scanning mode %d), which is not supported", l.scanning)
	}
	if reduced != nil {
		return l, l.fillReduced(m, reduced)
	}
	l.rows, l.cols = m.Int("Nj"), m.Int("Ni")
	err := l.checkSize(l.rows * l.cols)
	if err == nil {
		l.grid, err = rectangular(l, m)
	}
	const relativeToGrid = 0x08
	flags, _ := m.Lookup("resolutionAndComponentFlags")
	l.isAskew, l.vectorsFollow = err == nil && !l.grid.IsRectilinear(), flags&relativeToGrid != 0
	return l, err
}

func (l *layout) fillReduced(m message, read func(*layout, message) ([]grid.Parallel, error)) (err error) {
	if l.parallels, err = read(l, m); err != nil {
		return err
	}
	points := 0
	for _, p := range l.parallels {
		points, l.cols = points+p.Count, max(l.cols, p.Count)
	}
	l.rows = len(l.parallels)
	if err = l.checkSize(points); err == nil {
		l.grid, err = grid.Reduced(l.parallels)
	}
	return err
}

func (l *layout) checkSize(points int) error {
	switch {
	case l.rows < 1 || l.cols < 1 || l.rows > maxCells || l.cols > maxCells || points != l.points:
		return damaged("its grid of %d x %d does not have the %d points that it states", l.cols, l.rows, l.points)
	case l.rows*l.cols > maxCells:
		return fault.TooLarge.Errorf("its grid of %d x %d is past the limit of %d cells", l.cols, l.rows, maxCells)
	}
	return nil
}

func refusal(kind string) error {
	if kind == "sh" || strings.HasSuffix(kind, "_sh") || strings.HasSuffix(kind, "_bf") {
		return fault.Unsupported.Errorf("it is a spectral field, which has coefficients in place of grid points: transform it to a grid first")
	}
	return fault.Unsupported.Errorf("its grid is of the kind %s; those supported are latitude-longitude and Gaussian (regular, reduced or rotated), "+
		"Lambert, Albers, polar stereographic, Mercator, HEALPix, satellite views and unstructured", cmp.Or(kind, "unknown"))
}

// arrange puts values from the order of the file into the grid's, in place or in spare.
func (l *layout) arrange(values, spare []float32) []float32 {
	if l.order != nil {
		return source.Pick(spare, values, l.order)
	}
	if l.parallels != nil {
		l.spreadRows(spare, values)
		return spare
	}
	o := grid.Orientation{Transpose: l.scanning&scansColumns != 0, FlipRows: l.scanning&scansNorthward != 0, FlipCols: l.scanning&scansWestward != 0}
	if line := l.cols; l.scanning&scansAlternate != 0 {
		if o.Transpose {
			line = l.rows
		}
		for at := line; at < len(values); at += 2 * line {
			slices.Reverse(values[at : at+line])
		}
	}
	grid.Arrange(o, l.rows, l.cols, values, spare)
	return values
}
