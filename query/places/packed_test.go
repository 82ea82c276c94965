package places

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/paulmach/orb"
	"github.com/stretchr/testify/require"

	"isotach/fault"
	"isotach/internal/small"
)

func TestPackedAreas(t *testing.T) {
	triangle := func(x float64) orb.Ring { return orb.Ring{{x, 0.1}, {x + 1, 0.1}, {x, 1.0 / 3}, {x, 0.1}} }
	packed := func(rings ...orb.Ring) string {
		return base64.StdEncoding.EncodeToString(small.Bytes(slices.Concat(rings...)))
	}
	read := func(coordinates, rest string) (got Areas, err error) {
		return got, json.Unmarshal(fmt.Appendf(nil, `{"type":"Packed","coordinates":%q,%s}`, coordinates, rest), &got)
	}
	around := orb.Ring{{-1, -1}, {3, -1}, {-1, 3}}
	whole, sizes := packed(around, triangle(0), triangle(5), triangle(7)), `"sizes":[[3,4,4,4],[2,1,1],[1,2]]`
	want := []orb.MultiPolygon{{{around, triangle(0)}}, {{triangle(5)}, {triangle(7)}}}

	got, err := read(whole, sizes)
	require.NoError(t, err)
	require.Equal(t, Areas{Shapes: want}, got)
	got, err = read(whole, sizes+`,"id":["a",7]`)
	require.NoError(t, err)
	require.Equal(t, Areas{ID: []string{"a", "7"}, Shapes: want}, got)

	const one = `"sizes":[[4],[1],[1]]`
	for _, bad := range [][2]string{
		{whole[:len(whole)-4], sizes}, {whole + "!", sizes}, {whole, one}, {whole, `"id":[]`}, {whole, sizes + `,"id":["a"]`},
		{whole, `"sizes":[[3,4,4,5],[2,1,1],[1,2]]`}, {whole, `"sizes":[[3,4,4,4],[2,1,1],[-1,4]]`}, {whole, `"sizes":[[3,4,4,4],[2,1,1],[1.5,2]]`},
		{"", `"sizes":[[],[],[]]`}, {packed(triangle(math.NaN())), one}, {packed(triangle(1e6)), one},
	} {
		_, err := read(bad[0], bad[1])
		require.Equal(t, fault.Invalid, fault.KindOf(err), bad)
	}
}
