package edr

import (
	"slices"
	"strings"

	"isotach/fault"
	"isotach/grid"
	"isotach/query/places"
)

// queryKind describes one of EDR's query types, such as position or cube.
type queryKind struct {
	name, summary, example string
	required, optional     []string
	// locate reads the query's geometry from its parameters into the selection.
	locate func(*selection, parameters) error
}

var queryKinds = []queryKind{
	{"position", "Values at points", "coords=POINT(114.3 30.6)", []string{"coords"}, []string{"interpolation"}, (*selection).position},
	{"radius", "The cells within a distance of a point", "coords=POINT(114.3 30.6)&within=50&within-units=km", []string{"coords", "within"}, []string{"within-units"}, (*selection).radius},
	{"area", "The cells within polygons", "coords=POLYGON((5 47,15 47,15 55,5 47))", []string{"coords"}, nil, (*selection).area},
	{"cube", "The cells within a box", "bbox=70,15,140,55", []string{"bbox"}, nil, (*selection).cube},
	{"trajectory", "Values at the vertices of a path", "coords=LINESTRING(8.5 47.4,2.4 48.9)", []string{"coords"}, []string{"interpolation"}, (*selection).trajectory},
}

func (k queryKind) keys() []string {
	return slices.Concat(k.required, k.optional, []string{"parameter-name", "datetime", "z", "member", "period", "crs", "f"})
}

var (
	distanceUnits = []string{"km", "m", "mi", "nmi"}
	kilometres    = map[string]float64{"": 1, "km": 1, "m": 0.001, "mi": 1.609344, "nmi": 1.852}
)

func (s *selection) position(p parameters) error {
	v, err := parseVertices(p["coords"], "POINT", "MULTIPOINT")
	if err == nil {
		s.request.Points = &v.Points
	}
	return err
}

func (s *selection) radius(p parameters) error {
	centre, err := parseVertices(p["coords"], "POINT")
	if err != nil {
		return err
	}
	within, err := parseNumber(p["within"])
	if err != nil || within < 0 {
		return fault.Invalid.Keyf("within", "%q is not a distance; write a number, and its unit in within-units", p["within"])
	}
	if err := checkWord("within-units", p["within-units"], distanceUnits...); err != nil {
		return err
	}
	s.within(grid.Circle{Lat: centre.Lat[0], Lon: centre.Lon[0], Kilometres: within * kilometres[strings.ToLower(p["within-units"])]})
	return nil
}

func (s *selection) area(p parameters) error {
	areas, err := places.ReadAreas(strings.NewReader(p["coords"]))
	if err != nil {
		return blame("coords", err)
	}
	if len(areas.Shapes) > 1 {
		return fault.Invalid.Keyf("coords", "give one POLYGON, or a MULTIPOLYGON for several")
	}
	region, err := grid.Polygons(areas.Shapes[0])
	if err != nil {
		return blame("coords", err)
	}
	s.within(region)
	return nil
}

func (s *selection) within(region grid.Region) {
	box := region.Box()
	s.region, s.request.Box = region, []float64{box.West, box.South, box.East, box.North}
}

func (s *selection) cube(p parameters) error {
	n, err := parseNumbers(strings.Split(p["bbox"], ","))
	if err != nil || len(n) != 4 && len(n) != 6 {
		return fault.Invalid.Keyf("bbox", "expected west,south,east,north, or six numbers with z after each pair; not %.60q", p["bbox"])
	}
	if s.request.Box = n; len(n) == 6 {
		s.request.Box = []float64{n[0], n[1], n[3], n[4]}
		if s.levels == nil {
			s.levels = choice{{low: min(n[2], n[5]), high: max(n[2], n[5])}}
		}
	}
	return nil
}
