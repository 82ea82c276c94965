package diamond

import (
	"math"

	"isotach/fault"
)

// Axis is a row or a column of evenly spaced points, as the header gives it: any of its numbers may be rounded.
type Axis struct {
	Start, End, Step float64
	Count            int
}

// Grid is a file of type 4 or 11.
type Grid struct {
	Header
	LeadHours  float64
	Lons, Lats Axis
	// Values run row by row from the start corner, with NaN for missing. A vector has all of u, then all of v.
	Values []float32
	// Decimals is the most that any value has.
	Decimals int
}

// ReadGrid reads a whole file. It reuses buffer for the values, if that is large enough.
func ReadGrid(data []byte, buffer []float32) (*Grid, error) {
	s := newScanner(data)
	h, err := s.begin()
	if err != nil {
		return nil, err
	}
	g := &Grid{Header: h, LeadHours: s.header("lead")}
	withoutLevel := *s
	g.Level = s.header("level")
	count := g.readAxes(s)
	if s.err == nil {
		g.readValues(s, count, buffer)
	}
	if s.err != nil && g.Type == Vector { // some leave the level out
		other := &Grid{Header: h, LeadHours: g.LeadHours}
		if count := other.readAxes(&withoutLevel); withoutLevel.err == nil && count == withoutLevel.wordsLeft() {
			other.readValues(&withoutLevel, count, buffer)
			return other, withoutLevel.err
		}
	}
	return g, s.err
}

// readAxes reads the rest of the header, and returns how many values it announces.
func (g *Grid) readAxes(s *scanner) int {
	g.Lons.Step, g.Lats.Step = s.header("longitude step"), s.header("latitude step")
	g.Lons.Start, g.Lons.End = s.header("first longitude"), s.header("last longitude")
	g.Lats.Start, g.Lats.End = s.header("first latitude"), s.header("last latitude")
	g.Lons.Count, g.Lats.Count = s.count("number of columns"), s.count("number of rows")
	count := g.Lons.Count * g.Lats.Count
	if count == 0 {
		s.failf("the header announces %d x %d points", g.Lons.Count, g.Lats.Count)
	}
	if g.Type == Vector {
		return 2 * count
	}
	s.skip(5, "contour setting")
	return count
}

func (g *Grid) readValues(s *scanner, count int, buffer []float32) {
	text, at, mostDecimals := s.text, s.at, 0
	// A value takes two bytes at least, so a damaged header cannot claim much memory.
	if room := min(count, (len(text)-at)/2); cap(buffer) < room {
		buffer = make([]float32, room)
	}
	values := buffer[:0]
	for s.err == nil {
		for at < len(text) && isSpace(text[at]) {
			at++
		}
		if at == len(text) {
			break
		}
		value, decimals, size := plain(text[at:])
		if at += size; size == 0 {
			s.at = at
			value, decimals = s.value()
			at = s.at
		}
		if value = maskMissing(value); !math.IsNaN(value) {
			mostDecimals = max(mostDecimals, decimals)
		}
		values = append(values, float32(value))
	}
	g.Values, g.Decimals = values, mostDecimals
	switch {
	case s.err != nil:
	case len(values) < count:
		s.err = fault.Invalid.Errorf("it is cut off: it has %d of the %d values that its header announces", len(values), count)
	case len(values) > count:
		s.err = fault.Invalid.Errorf("it has %d values, but its header announces %d, on %d x %d points", len(values), count, g.Lons.Count, g.Lats.Count)
	}
}
