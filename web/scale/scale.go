// Package scale chooses the colours of a map: the same for all its tiles, leads and members.
package scale

import (
	"fmt"
	"image/color"
	"math"
	"sort"
	"strconv"
)

// Scale maps values to colours. As JSON it is a legend.
type Scale struct {
	Column   string `json:"column"`
	Units    string `json:"units"`
	LongName string `json:"long_name"`
	Palette  string `json:"palette"`
	// Stops ascend, and are evenly spaced in colour. Values beyond them take the colour of the nearest.
	Stops []Stop `json:"stops"`
	// Discrete is set for codes. Each has a colour of its own, and Stops lists those that were seen.
	Discrete bool `json:"discrete"`
	// Sampled is set if the range comes from the data, so that a commit may move it.
	Sampled bool `json:"sampled"`
}

// Stop is a value and its colour.
type Stop struct {
	Value  float64 `json:"value"`
	Colour Colour  `json:"color"`
}

// Colour is 0xRRGGBBAA, not premultiplied.
type Colour uint32

// MarshalText writes the colour as CSS does.
func (c Colour) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "#%08x", uint32(c)), nil }

func (c Colour) channels() color.NRGBA {
	return color.NRGBA{R: uint8(c >> 24), G: uint8(c >> 16), B: uint8(c >> 8), A: uint8(c)}
}

// blend returns the colour at a fraction of the way through evenly spaced ones.
func blend(colours []Colour, fraction float64) (mixed Colour) {
	position := fraction * float64(len(colours)-1)
	i := min(int(position), len(colours)-2)
	for shift := 0; shift < 32; shift += 8 {
		from, to := float64(uint8(colours[i]>>shift)), float64(uint8(colours[i+1]>>shift))
		mixed |= Colour(math.Round(from+(to-from)*(position-float64(i)))) << shift
	}
	return mixed
}

// shades is how many colours a picture has, besides the transparent one at index 0.
const shades = 255

// Colours returns the table to which Index refers.
func (s *Scale) Colours() color.Palette {
	table := color.Palette{color.NRGBA{}}
	if s.Discrete {
		for _, c := range codeColours {
			table = append(table, c.channels())
		}
		return table
	}
	anchors := make([]Colour, len(s.Stops))
	for i, stop := range s.Stops {
		anchors[i] = stop.Colour
	}
	for shade := range shades {
		table = append(table, blend(anchors, float64(shade)/(shades-1)).channels())
	}
	return table
}

// Index returns the place of a value's colour in Colours.
func (s *Scale) Index(value float32) uint8 {
	v, last := float64(value), len(s.Stops)-1
	switch {
	case math.IsNaN(v):
		return 0
	case s.Discrete:
		return 1 + uint8(codeIndex(v))
	case v <= s.Stops[0].Value:
		return 1
	case v >= s.Stops[last].Value:
		return shades
	}
	i := sort.Search(last, func(i int) bool { return s.Stops[i+1].Value > v })
	position := float64(i) + (v-s.Stops[i].Value)/(s.Stops[i+1].Value-s.Stops[i].Value)
	return uint8(1.5 + position/float64(last)*(shades-1))
}

// codeIndex counts negative codes from the end, away from the small positive ones.
func codeIndex(code float64) int {
	n := int64(len(codeColours))
	return int((int64(code)%n + n) % n)
}

// paint spreads a palette over values.
func (s *Scale) paint(palette string, values []float64) {
	s.Palette, s.Stops = palette, make([]Stop, len(values))
	for i, value := range values {
		s.Stops[i] = Stop{tidy(value), blend(palettes[palette], float64(i)/float64(len(values)-1))}
	}
}

// tidy rounds away errors such as that in 0.30000000000000004, which a legend would print.
func tidy(value float64) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', 13, 64), 64)
	return rounded
}

// evenly returns count evenly spaced values from low to high.
func evenly(low, high float64, count int) []float64 {
	values := make([]float64, count)
	for i := range values {
		values[i] = low + (high-low)*float64(i)/float64(count-1)
	}
	return values
}

// roundly returns round values, about ten steps of them, that reach from low to high at least.
func roundly(low, high float64) []float64 {
	if high <= low {
		high = low + max(1, math.Abs(low)/100)
	}
	rough := (high - low) / 12
	step := math.Pow(10, math.Floor(math.Log10(rough)))
	for _, factor := range []float64{1, 2, 5, 10} {
		if step*factor >= rough {
			step *= factor
			break
		}
	}
	first, last := math.Floor(low/step), math.Ceil(high/step)
	return evenly(first*step, last*step, int(last-first)+1)
}
