package request

import (
	"slices"
	"strings"

	"isotach/fault"
	"isotach/internal/small"
)

// The values of the key vertical.
const (
	Pressure = "pressure" // in hPa
	Height   = "height"   // in metres above the ground
	Altitude = "altitude" // in metres above the sea
)

// MaxInterpolatedLevels bounds the levels to which one request interpolates.
const MaxInterpolatedLevels = 4096

// Vertical says to which levels a request interpolates.
type Vertical struct {
	// Coordinate is Pressure, Height or Altitude, or empty to interpolate in the stored levels' own coordinate.
	Coordinate string
	// Column names the points' column that gives each point its own level. If it is empty, Levels applies to all places.
	Column string
	Levels []float64
}

// ParseVertical returns nil for a request that takes levels as they are stored.
func (r *Request) ParseVertical() (*Vertical, error) {
	v := &Vertical{Coordinate: r.Vertical}
	if _, err := OneOf("vertical", r.Vertical, Pressure, Height, Altitude); err != nil {
		return nil, err
	}
	if r.Level.Form == OneValue && strings.HasPrefix(string(r.Level.Values[0]), PointPrefix) {
		v.Column = strings.TrimPrefix(string(r.Level.Values[0]), PointPrefix)
		return v, nil
	}
	switch {
	case r.Vertical == "":
		return nil, nil
	case r.Level.Form == ValueRange:
		return nil, fault.Invalid.Keyf("level", "with vertical, any level can be had, so list those that you want in place of a range")
	case r.Level.Form == ValueList && len(r.Level.Values) == 0:
		return nil, EmptyList("level")
	case len(r.Level.Values) > MaxInterpolatedLevels:
		return nil, fault.TooLarge.Keyf("level", "%d are more than the limit of %d", len(r.Level.Values), MaxInterpolatedLevels)
	}
	for _, text := range r.Level.Values {
		switch level, ok := small.ParseFinite(strings.TrimSpace(string(text))); {
		case !ok || r.Vertical == Pressure && level <= 0:
			return nil, fault.Invalid.Keyf("level", "%q is no %s: write a number, in hPa for a pressure and else in metres", text, r.Vertical)
		case slices.Contains(v.Levels, level):
			return nil, fault.Invalid.Keyf("level", "%s is listed twice", text)
		default:
			v.Levels = append(v.Levels, level)
		}
	}
	return v, nil
}
