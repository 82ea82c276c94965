package diamond

import (
	"math"

	"isotach/fault"
)

// Stations is a file of type 1, 2 or 3.
type Stations struct {
	Header
	IDs        []string
	Lats, Lons []float64
	// Columns are those after the position, the first being the altitude. Missing is NaN.
	Columns [][]float64
}

// The words for each station, with its id, position and altitude.
const (
	surfaceWords  = 24
	upperAirWords = 10
	leadingWords  = 4
)

// ReadStations reads a whole file.
func ReadStations(data []byte) (*Stations, error) {
	s := newScanner(data)
	h, err := s.begin()
	if err != nil {
		return nil, err
	}
	if h.Type != Surface {
		h.Level = s.header("level")
	}
	words := upperAirWords
	if h.Type == General {
		s.skip(s.count("number of contours"), "contour")
		s.skip(2, "contour setting")
		s.skip(2*s.count("number of points to clip by"), "point to clip by")
		words = leadingWords + s.count("number of values for each station")
	}
	count, left := s.count("number of stations"), s.wordsLeft()
	if h.Type == Surface {
		if words = surfaceWords; left == count*(surfaceWords+2) { // with the changes over 24 hours
			words += 2
		}
	}
	switch {
	case s.err != nil:
		return nil, s.err
	case left < count*words:
		return nil, fault.Invalid.Errorf("it is cut off, or some stations lack a value: it has %d words after its header, and %d stations of %d each need %d", left, count, words, count*words)
	case left > count*words:
		return nil, fault.Invalid.Errorf("it has %d words after its header, but the %d stations of %d each that it announces need only %d", left, count, words, count*words)
	case count == 0:
		return &Stations{Header: h}, nil
	}
	stations := &Stations{Header: h, IDs: make([]string, count), Lats: make([]float64, count), Lons: make([]float64, count)}
	for range words - leadingWords + 1 {
		stations.Columns = append(stations.Columns, make([]float64, count))
	}
	for i := 0; i < count && s.err == nil; i++ {
		stations.IDs[i] = decode(s.word())
		stations.Lons[i], _ = s.value()
		stations.Lats[i], _ = s.value()
		if math.Abs(stations.Lats[i]) > 90 || math.Abs(stations.Lons[i]) > 360 {
			s.failf("station %.40q is at longitude %v and latitude %v, which is nowhere", stations.IDs[i], stations.Lons[i], stations.Lats[i])
		}
		for _, column := range stations.Columns {
			column[i], _ = s.value()
		}
	}
	return stations, s.err
}
