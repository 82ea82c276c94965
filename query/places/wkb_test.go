package places

import (
	"encoding/json"
	"math"
	"strconv"
	"testing"

	"github.com/paulmach/orb"
	"github.com/paulmach/orb/encoding/wkb"
	"github.com/stretchr/testify/require"

	"isotach/fault"
)

func TestAreasInWKB(t *testing.T) {
	triangle := func(x float64) orb.Polygon { return orb.Polygon{{{x, 0.1}, {x + 1, 0.1}, {x, 1.0 / 3}, {x, 0.1}}} }
	two := orb.MultiPolygon{triangle(0), triangle(5)}
	whole := wkb.MustMarshalToHex(two)

	var got Areas
	require.NoError(t, json.Unmarshal([]byte(`{"a":"`+wkb.MustMarshalToHex(two[1])+`","b":"`+whole+`"}`), &got))
	require.Equal(t, Areas{ID: []string{"a", "b"}, Shapes: []orb.MultiPolygon{two[1:], two}}, got)

	for _, bad := range []string{
		whole[:len(whole)-2], whole + "00", whole + "x", "0103000000ffffffff", "010600000001000000" + whole,
		wkb.MustMarshalToHex(triangle(math.NaN())), wkb.MustMarshalToHex(triangle(1e6)), wkb.MustMarshalToHex(orb.Polygon{}),
	} {
		err := json.Unmarshal([]byte(strconv.Quote(bad)), new(Areas))
		require.Equal(t, fault.Invalid, fault.KindOf(err), bad)
	}
}
