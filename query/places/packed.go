package places

import (
	"encoding/base64"
	"encoding/binary"
	"math"
	"strings"

	"github.com/paulmach/orb"
	"github.com/tidwall/gjson"

	"isotach/fault"
)

// packedType marks areas whose vertices are binary. Clients write those many times quicker than decimal numbers.
const packedType = "Packed"

// addPacked adds the areas of an object of that type.
func (r *areaReader) addPacked(o *object) error {
	const vertexBytes = 16
	text := strings.Trim(o.coordinates, `"`)
	if strings.Contains(text, `\`) { // some writers of JSON escape a slash
		text = gjson.Parse(o.coordinates).Str
	}
	if err := r.count(base64.StdEncoding.DecodedLen(len(text)) / vertexBytes); err != nil {
		return err
	}
	data, err := base64.StdEncoding.DecodeString(text)
	if err != nil || len(data)%vertexBytes != 0 {
		return fault.Invalid.Errorf("the coordinates of packed areas are not pairs of float64 in Base64")
	}
	vertices := make([]orb.Point, len(data)/vertexBytes)
	for i := range 2 * len(vertices) {
		vertices[i/2][i%2] = math.Float64frombits(binary.LittleEndian.Uint64(data[8*i:]))
	}
	sizes := gjson.Parse(o.sizes)
	rings, ringsFit := cutUp[orb.Ring](vertices, sizes.Get("0"))
	polygons, polygonsFit := cutUp[orb.Polygon](rings, sizes.Get("1"))
	shapes, shapesFit := cutUp[orb.MultiPolygon](polygons, sizes.Get("2"))
	if !ringsFit || !polygonsFit || !shapesFit {
		return fault.Invalid.Errorf("the sizes of packed areas are three lists of positive numbers, which add up to the vertices, the rings and the polygons")
	}
	ids, count := make([]string, len(shapes)), 0
	for _, id := range gjson.Parse(o.id).ForEach {
		if count < len(ids) {
			ids[count] = cellOf(id)
		}
		count++
	}
	if count != 0 && count != len(ids) {
		return fault.Invalid.Errorf("there are %d ids for %d packed areas", count, len(ids))
	}
	r.Shapes, r.ID = append(r.Shapes, shapes...), append(r.ID, ids...)
	return nil
}

// cutUp reports whether the sizes take all the items.
func cutUp[Part ~[]T, T any](items []T, sizes gjson.Result) (parts []Part, fits bool) {
	for _, size := range sizes.ForEach {
		n := int(size.Num)
		if float64(n) != size.Num || n < 1 || n > len(items) {
			return nil, false
		}
		parts, items = append(parts, items[:n:n]), items[n:]
	}
	return parts, len(items) == 0
}
