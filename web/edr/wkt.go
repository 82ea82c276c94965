package edr

import (
	"math"
	"slices"
	"strings"

	"github.com/twpayne/go-geom"
	"github.com/twpayne/go-geom/encoding/wkt"

	"isotach/fault"
	"isotach/field"
	"isotach/query/places"
)

// This file reads points and lines from well-known text (WKT). Package places reads polygons, with a library that
// cannot read the Z and M values of a line.

// vertices holds the places of a POINT, a MULTIPOINT or a LINESTRING.
type vertices struct {
	places.Points
	levels []float64    // the Z values, or nil
	times  []field.Time // the M values, or nil
}

// firstTime and lastTime bound the years 1 to 9999, in seconds since 1970.
const firstTime, lastTime = -62135596800, 253402300799

// dropPlusSigns is needed because WKT allows a plus before a number, and go-geom does not.
var dropPlusSigns = strings.NewReplacer("(+", "( ", ",+", ", ", " +", "  ")

// parseVertices reads a geometry that has one of the given types, such as "POINT".
func parseVertices(text string, types ...string) (*vertices, error) {
	shape, err := parseGeometry(text, types)
	if err != nil {
		return nil, blame("coords", err)
	}
	v := &vertices{}
	for vertex := range slices.Chunk(shape.FlatCoords(), shape.Stride()) {
		if err := v.add(vertex, shape.Layout()); err != nil {
			return nil, blame("coords", err)
		}
	}
	if !slices.IsSorted(v.times) {
		return nil, fault.Invalid.Keyf("coords", "the times of a path (M) must not go backwards")
	}
	return v, nil
}

func parseGeometry(text string, types []string) (geom.T, error) {
	head, _, _ := strings.Cut(strings.ToUpper(text), "(")
	i := slices.IndexFunc(types, func(name string) bool { return strings.HasPrefix(head, name) })
	if i < 0 {
		return nil, fault.Invalid.Errorf("expected well-known text such as %s(lon lat), not %.60q", strings.Join(types, "(lon lat) or "), text)
	}
	shape, err := wkt.Unmarshal(dropPlusSigns.Replace(text))
	if err != nil {
		cause, _, _ := strings.Cut(err.Error(), "\n") // The other lines repeat the text.
		return nil, fault.Invalid.Errorf("cannot read %.60q (%s); a vertex is 2 numbers with a space between them, and one more for each of Z and M", text, cause)
	}
	hasExtras := shape.Layout() != geom.XY
	switch {
	case strings.Contains(strings.ToUpper(text), "EMPTY"):
		return nil, fault.Invalid.Errorf("an EMPTY geometry has no place to read")
	case hasExtras && types[i] != "LINESTRING":
		return nil, fault.Invalid.Errorf("a point takes its level from z and its time from datetime")
	case hasExtras && !strings.ContainsAny(head, "ZM"):
		// go-geom would take a third number for a level, though it may be meant as a time.
		return nil, fault.Invalid.Errorf("a vertex has more than 2 numbers; say what they are with LINESTRING Z, M or ZM")
	}
	return shape, nil
}

func (v *vertices) add(vertex []float64, layout geom.Layout) error {
	lon, lat := vertex[0], vertex[1]
	if math.Abs(lat) > 90 || math.Abs(lon) > 360 {
		return fault.Invalid.Errorf(`"%g %g" is not on the globe: coordinates are degrees, longitude first`, lon, lat)
	}
	v.Lon, v.Lat = append(v.Lon, lon), append(v.Lat, lat)
	if z := layout.ZIndex(); z >= 0 {
		v.levels = append(v.levels, vertex[z])
	}
	if m := layout.MIndex(); m >= 0 {
		if vertex[m] < firstTime || vertex[m] > lastTime {
			return fault.Invalid.Errorf("%.0f is not a time: M counts seconds since 1970", vertex[m])
		}
		v.times = append(v.times, field.Time(vertex[m]))
	}
	return nil
}
