package places

import (
	"bytes"
	"encoding/hex"
	"strings"

	"github.com/paulmach/orb/encoding/wkb"

	"isotach/fault"
)

// isWKB reports whether text starts as a little-endian Polygon or MultiPolygon of two dimensions does, in hexadecimal.
func isWKB(text string) bool {
	return strings.HasPrefix(text, "0103000000") || strings.HasPrefix(text, "0106000000")
}

// addWKB adds one area. Clients write this form many times quicker than decimal numbers.
func (r *areaReader) addWKB(text string) error {
	const digitsOfVertex = 32
	if err := r.count(len(text) / digitsOfVertex); err != nil {
		return err
	}
	data, notHex := hex.DecodeString(text)
	// Unlike wkb.Unmarshal, a decoder does not descend into parts that are themselves MultiPolygons.
	rest := bytes.NewReader(data)
	geometry, err := wkb.NewDecoder(rest).Decode()
	if notHex != nil || err != nil || rest.Len() > 0 {
		return fault.Invalid.Errorf("%q starts as WKB does, but is cut off or damaged", excerpt(text))
	}
	r.addGeometry(geometry)
	return nil
}
