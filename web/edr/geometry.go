package edr

import (
	"math"
	"regexp"
	"slices"
	"strings"

	"isotach/fault"
	"isotach/field"
	"isotach/grid"
	"isotach/query/places"
)

// queryKind is a type of query.
type queryKind struct {
	name, summary, example string
	required, optional     []string
	// locate reads the query's geometry.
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

// vertices is a point, several, or a line. Levels and times are nil unless it has Z and M.
type vertices struct {
	places.Points
	levels []float64
	times  []field.Time
}

// orb reads no Z or M, and no MULTIPOINT without inner parentheses.
var wktVertices = regexp.MustCompile(`(?s)^(POINT|MULTIPOINT|LINESTRING)\s*(ZM|Z|M)?\s*\((.*)\)$`)

// The years 1 to 9999, in seconds since 1970.
const firstTime, lastTime = -62135596800, 253402300799

// parseVertices reads well-known text of one of some types.
func parseVertices(text string, types ...string) (*vertices, error) {
	parts := wktVertices.FindStringSubmatch(strings.ToUpper(text))
	if parts == nil || !slices.Contains(types, parts[1]) {
		return nil, fault.Invalid.Keyf("coords", "expected well-known text such as %s(lon lat), not %.60q", strings.Join(types, "(lon lat) or "), text)
	}
	v, kind, extra := &vertices{}, parts[1], parts[2]
	for vertex := range strings.SplitSeq(parts[3], ",") {
		vertex = strings.TrimSpace(vertex)
		if kind == "MULTIPOINT" && strings.HasPrefix(vertex, "(") && strings.HasSuffix(vertex, ")") {
			vertex = vertex[1 : len(vertex)-1]
		}
		if err := v.add(vertex, extra); err != nil {
			return nil, err
		}
	}
	switch {
	case kind == "POINT" && len(v.Lat) > 1:
		return nil, fault.Invalid.Keyf("coords", "a POINT is one place; write MULTIPOINT for several")
	case kind == "LINESTRING" && len(v.Lat) < 2:
		return nil, fault.Invalid.Keyf("coords", "a LINESTRING needs two vertices or more")
	case kind != "LINESTRING" && extra != "":
		return nil, fault.Invalid.Keyf("coords", "a point takes its level from z and its time from datetime")
	case !slices.IsSorted(v.times):
		return nil, fault.Invalid.Keyf("coords", "the times of a path (M) must not go backwards")
	}
	return v, nil
}

func (v *vertices) add(vertex, extra string) error {
	n, err := parseNumbers(strings.Fields(vertex))
	switch {
	case err != nil || len(n) != 2+len(extra):
		return fault.Invalid.Keyf("coords", "expected %d numbers with spaces between them, not %.60q", 2+len(extra), vertex)
	case math.Abs(n[1]) > 90 || math.Abs(n[0]) > 360:
		return fault.Invalid.Keyf("coords", "%q is not on the globe: coordinates are degrees, longitude first", vertex)
	}
	v.Lon, v.Lat = append(v.Lon, n[0]), append(v.Lat, n[1])
	if strings.HasPrefix(extra, "Z") {
		v.levels = append(v.levels, n[2])
	}
	if seconds := n[len(n)-1]; strings.HasSuffix(extra, "M") {
		if seconds < firstTime || seconds > lastTime {
			return fault.Invalid.Keyf("coords", "%.0f is not a time: M counts seconds since 1970", seconds)
		}
		v.times = append(v.times, field.Time(seconds))
	}
	return nil
}

// wrap brings a longitude to -180 or above, and below 180.
func wrap(lon float64) float64 { return lon - 360*math.Floor((lon+180)/360) }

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
