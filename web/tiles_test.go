package web

import (
	"bytes"
	"fmt"
	"image/color"
	"image/png"
	"math"
	"testing"

	"github.com/paulmach/orb"
	"github.com/paulmach/orb/project"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"isotach/field"
	"isotach/store"
	"isotach/store/storetest"
)

type legend struct {
	Palette  string
	Discrete bool
	Stops    []struct {
		Value float64
		Color string
	}
}

// colourOf reads a legend as a person would.
func (l legend) colourOf(value float64) (channels [4]float64) {
	i := 0
	for i < len(l.Stops)-2 && value > l.Stops[i+1].Value {
		i++
	}
	fraction := (value - l.Stops[i].Value) / (l.Stops[i+1].Value - l.Stops[i].Value)
	fraction = min(max(fraction, 0), 1)
	for k, weight := range []float64{1 - fraction, fraction} {
		var rgba []byte
		_, _ = fmt.Sscanf(l.Stops[i+k].Color, "#%x", &rgba)
		for c := range channels {
			channels[c] += weight * float64(rgba[c])
		}
	}
	return channels
}

func TestEachPixelHasTheLegendsColourForItsPlace(t *testing.T) {
	g := start(t)
	const layer = "?variables=t&level=850&lead=6h&ensemble=max"
	key := field.Key{Member: 2, Level: field.Level{Value: 850}, Step: field.Step{Lead: 6 * field.Hour}}
	l := decode[legend](t, g.get(ens+"/legend"+layer))
	for _, tile := range []struct{ X, Y, Z uint32 }{{0, 0, 0}, {1, 1, 2}, {9, 8, 4}} {
		picture, err := png.Decode(bytes.NewReader(g.get(fmt.Sprintf("%s/tiles/%d/%d/%d.png%s", ens, tile.Z, tile.X, tile.Y, layer))))
		require.NoError(t, err)
		painted, worst := 0, 0.0
		for y := range uint32(tileSide) {
			for x := range uint32(tileSide) {
				const half = math.Pi * orb.EarthRadius
				metres := func(pixel uint32) float64 { return (float64(pixel)+0.5)*2*half/float64(int(tileSide)<<tile.Z) - half }
				centre := project.Mercator.ToWGS84(orb.Point{metres(tile.X*tileSide + x), -metres(tile.Y*tileSide + y)})
				lat, lon := centre.Lat(), centre.Lon()
				got := color.NRGBAModel.Convert(picture.At(int(x), int(y))).(color.NRGBA)
				if lat > 60.5 || lat < -30.5 || lon < -40.5 || lon > 80.5 {
					require.Zero(t, got.A, "%v, %v is outside the grid", lat, lon)
				} else if lat < 60 && lat > -30 && lon > -40 && lon < 80 {
					painted++
					for c, want := range l.colourOf(slope(lat, lon, key)) {
						worst = max(worst, math.Abs(want-float64([]uint8{got.R, got.G, got.B, got.A}[c])))
					}
				}
			}
		}
		assert.Greater(t, painted, 5000, tile)
		assert.Less(t, worst, 3.5, tile) // half of one of the 255 shades
	}
}

func TestAScaleIsTheSameForAllLeadsRunsAndMembers(t *testing.T) {
	const layer = ens + "/legend?variables=t&level=250"
	want := start(t).get(layer + "&lead=0&member=0")
	assert.Equal(t, string(want), string(start(t).get(layer+"&lead=12&member=2&run=2027010100")), "whichever is asked for first")
	l := decode[legend](t, want)
	assert.InDelta(t, 242.5, l.Stops[0].Value, 5)
	assert.InDelta(t, 286, l.Stops[len(l.Stops)-1].Value, 5)
}

func TestScalesSuitTheirVariables(t *testing.T) {
	g := start(t)
	for _, v := range []field.Variable{
		{Name: "tp", LongName: "Total precipitation", Units: "m"},
		{Name: "orog", LongName: "Terrain height", Units: "m"},
		{Name: "speed", Units: "m s-1"},
		{Name: "gust", LongName: "Wind speed (gust)", Units: "m s-1"},
		{Name: "echo", Units: "dBZ"},
		{Name: "heading", Units: "degree", Kind: field.Direction},
		{Name: "soil", Kind: field.Category},
	} {
		v.LevelType, v.SingleLevel, v.Statistic = "surface", true, field.Instant
		f := sloped(t, v, field.Key{Run: firstRun, Member: field.NoMember})
		for i := range f.Values {
			f.Values[i] = float32(1 + i%5)
		}
		storetest.Write(t, g.store, "other", store.WriteOptions{Analysis: true}, f)
	}
	const other = "/v1/datasets/other/legend?time=2027010100&variables="
	for path, want := range map[string]string{
		ens + "/legend?lead=6&variables=t2m&member=0":                      "temperature 233.15 323.15",
		ens + "/legend?lead=6&variables=t2m&member=0&units=degF":           "temperature -40 122",
		ens + "/legend?lead=6&variables=t2m&member=0&min=270&palette=wind": "wind 270 323.15",
		ens + "/legend?lead=6&variables=t2m&ensemble=std":                  "spread 0 1",
		ens + "/legend?lead=6&variables=t2m&ensemble=p%3E270":              "probability 0 1",
		other + "tp":        "rain 0 0.2",
		other + "orog":      "viridis 1 5",
		other + "speed":     "wind 0 5",
		other + "gust":      "wind 0 45",
		other + "echo":      "radar 0 70",
		other + "x=speed-2": "diverging -3 3",
		other + "heading":   "direction 0 360",
		other + "soil":      "codes 1 5",
		other + "x=0*speed": "viridis 0 1",
	} {
		l := decode[legend](t, g.get(path))
		assert.Equal(t, want, fmt.Sprint(l.Palette, " ", l.Stops[0].Value, l.Stops[len(l.Stops)-1].Value), path)
		assert.Equal(t, l.Palette == "codes", l.Discrete)
	}
}
