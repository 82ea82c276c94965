package places

import (
	"cmp"
	"encoding/json"
	"io"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/paulmach/orb"
	"github.com/paulmach/orb/encoding/wkt"
	"github.com/tidwall/gjson"

	"isotach/fault"
	"isotach/grid"
)

// Areas is shapes over which values are reduced. Each has passed grid.CheckArea.
type Areas struct {
	// ID is nil if none was given. An area without one among areas with one gets its index.
	ID     []string
	Shapes []orb.MultiPolygon
}

// ReadAreas reads a file of WKT, or of any JSON that UnmarshalJSON takes.
func ReadAreas(r io.Reader) (*Areas, error) { return readFile(r, areasOfText) }

// UnmarshalJSON reads GeoJSON, WKT, packed areas, a list of those, an object of them by id, or {"text": a file}.
func (a *Areas) UnmarshalJSON(data []byte) error {
	if err := unmarshal(a, "areas", data, areasOfJSON, areasOfText); err != nil {
		return err
	}
	for i, id := range a.ID {
		a.ID[i] = strings.Clone(id) // or it would hold on to the whole request
	}
	return nil
}

// MarshalJSON writes a FeatureCollection.
func (a Areas) MarshalJSON() ([]byte, error) {
	features := make([]map[string]any, len(a.Shapes))
	for i, shape := range a.Shapes {
		features[i] = map[string]any{"type": "Feature", "properties": nil, "geometry": map[string]any{"type": "MultiPolygon", "coordinates": shape}}
		if a.ID != nil {
			features[i]["id"] = a.ID[i]
		}
	}
	return json.Marshal(map[string]any{"type": "FeatureCollection", "features": features})
}

// areaReader gathers areas, and counts their vertices so as to stop early.
type areaReader struct {
	Areas
	vertices int
	ring     orb.Ring
}

func areasOfText(text string) (*Areas, error) {
	if looksLikeJSON(text) {
		return parseJSON(text, areasOfJSON)
	}
	var r areaReader
	return r.finish(r.addWKT(text))
}

func areasOfJSON(value gjson.Result) (*Areas, error) {
	var r areaReader
	if !value.IsArray() && (!value.IsObject() || isGeoJSON(value)) {
		return r.finish(r.add(value))
	}
	for key, member := range value.ForEach {
		before := len(r.Shapes)
		if err := r.add(member); err != nil {
			return r.finish(err)
		}
		if value.IsObject() { // all that stands under one id is one area
			r.Shapes, r.ID = append(r.Shapes[:before], slices.Concat(r.Shapes[before:]...)), append(r.ID[:before], key.Str)
		}
	}
	return r.finish(nil)
}

func (r *areaReader) finish(err error) (*Areas, error) {
	switch {
	case fault.KindOf(err) == fault.Invalid:
		return nil, fault.Invalid.Errorf("area %d: %w", len(r.Shapes), err)
	case err != nil:
		return nil, err
	case len(r.Shapes) == 0:
		return nil, fault.Invalid.Errorf("there are no polygons")
	}
	named := slices.ContainsFunc(r.ID, func(id string) bool { return id != "" })
	for i, shapeErr := range checkAll(r.Shapes) {
		id, idErr := parseLabel(cmp.Or(r.ID[i], strconv.Itoa(i)))
		if err := cmp.Or(idErr, shapeErr); err != nil {
			return nil, fault.Invalid.Errorf("area %s: %w", excerpt(id), err)
		}
		r.ID[i] = id
	}
	if !named {
		r.ID = nil
	}
	return &r.Areas, nil
}

// checkAll checks the shapes on all cores, since that takes as long as reading them.
func checkAll(shapes []orb.MultiPolygon) []error {
	errs := make([]error, len(shapes))
	var next atomic.Int64
	var workers sync.WaitGroup
	for range min(len(shapes), runtime.GOMAXPROCS(0)) {
		workers.Go(func() {
			for i := next.Add(1) - 1; i < int64(len(shapes)); i = next.Add(1) - 1 {
				errs[i] = grid.CheckArea(shapes[i])
			}
		})
	}
	workers.Wait()
	return errs
}

func (r *areaReader) count(vertices int) error {
	if r.vertices += vertices; r.vertices > MaxVertices {
		return fault.TooLarge.Errorf("the polygons have more than %d vertices: simplify them, or split them over several requests", MaxVertices)
	}
	return nil
}

func (r *areaReader) add(value gjson.Result) error {
	if value.Type == gjson.String {
		return r.addWKT(value.Str)
	}
	if !value.IsObject() {
		return fault.Invalid.Errorf("%s is neither GeoJSON nor WKT", excerpt(value.Raw))
	}
	root := objectOf(value)
	if root.kind == packedType {
		return r.addPacked(root)
	}
	features, err := featuresOf(root)
	if err != nil {
		return err
	}
	ids := property(features, idRole)
	if ids == nil {
		ids = make([]string, len(features))
	}
	for i, f := range features {
		shape, err := r.shapeOf(f.geometry, true)
		if err != nil {
			return err
		}
		r.Shapes, r.ID = append(r.Shapes, shape), append(r.ID, ids[i])
	}
	return nil
}

func (r *areaReader) shapeOf(geometry *object, outermost bool) (orb.MultiPolygon, error) {
	switch {
	case geometry.kind == "Polygon":
		polygon, err := listOf(gjson.Parse(geometry.coordinates), r.ringOf)
		return orb.MultiPolygon{polygon}, err
	case geometry.kind == "MultiPolygon":
		return listOf(gjson.Parse(geometry.coordinates), func(rings gjson.Result) (orb.Polygon, error) { return listOf(rings, r.ringOf) })
	case geometry.kind == "GeometryCollection" && outermost:
		parts, err := listOf(gjson.Parse(geometry.members), func(part gjson.Result) (orb.MultiPolygon, error) { return r.shapeOf(objectOf(part), false) })
		return slices.Concat(parts...), err
	}
	return nil, fault.Invalid.Errorf("it has %s, not a Polygon or MultiPolygon", geometry.describe())
}

func listOf[T any](list gjson.Result, read func(gjson.Result) (T, error)) ([]T, error) {
	var items []T
	for _, value := range list.ForEach {
		item, err := read(value)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}

func (r *areaReader) ringOf(positions gjson.Result) (orb.Ring, error) {
	r.ring = r.ring[:0]
	for _, position := range positions.ForEach {
		p, err := parsePosition(position)
		if err := cmp.Or(err, r.count(1)); err != nil {
			return nil, err
		}
		r.ring = append(r.ring, p)
	}
	return slices.Clone(r.ring), nil
}

var (
	// wktStart is what comes before a geometry's first parenthesis, with the extras of PostGIS and ISO.
	wktStart = regexp.MustCompile(`(?i)^[\s,;"]*(?:SRID=4326;)?\s*((?:MULTI)?POLYGON)\s*(ZM|Z|M)?\s*$`)
	// wktHeights is a vertex with the one or two more numbers that Z and M announce.
	wktHeights = regexp.MustCompile(`([(,]\s*[^\s,()]+\s+[^\s,()]+)(?:\s+[^\s,()]+){1,2}`)
)

// addWKT adds each geometry in text as an area.
func (r *areaReader) addWKT(text string) error {
	if err := r.count(strings.Count(text, ",") + 1); err != nil {
		return err
	}
	for text = strings.ReplaceAll(text, "\r", " "); strings.Trim(text, " \t\n,;\"") != ""; {
		open := strings.IndexByte(text, '(')
		start := wktStart.FindStringSubmatch(text[:max(0, open)])
		end := closingParenthesis(text)
		if start == nil || end < 0 {
			return notWKT(text)
		}
		body := text[open : end+1]
		if start[2] != "" { // orb reads two dimensions only
			body = wktHeights.ReplaceAllString(body, "$1")
		}
		geometry, err := wkt.Unmarshal(start[1] + body)
		if err != nil {
			return notWKT(text)
		}
		r.addGeometry(geometry)
		text = text[end+1:]
	}
	return nil
}

// addGeometry adds a Polygon or a MultiPolygon as an area without an id.
func (r *areaReader) addGeometry(geometry orb.Geometry) {
	switch shape := geometry.(type) {
	case orb.Polygon:
		r.Shapes = append(r.Shapes, orb.MultiPolygon{shape})
	case orb.MultiPolygon:
		r.Shapes = append(r.Shapes, shape)
	}
	r.ID = append(r.ID, "")
}

func notWKT(text string) error {
	return fault.Invalid.Errorf("%q is neither GeoJSON nor WKT such as POLYGON((lon lat, lon lat, lon lat, ...))", excerpt(strings.TrimSpace(text)))
}

// closingParenthesis returns the index of the one that matches the first, or -1.
func closingParenthesis(text string) int {
	depth := 0
	for i := range len(text) {
		switch text[i] {
		case '(':
			depth++
		case ')':
			if depth--; depth == 0 {
				return i
			}
		}
	}
	return -1
}
