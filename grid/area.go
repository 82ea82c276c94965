package grid

import (
	"math"

	"github.com/paulmach/orb"
)

// Area returns the km² of an area that has passed CheckArea. Its edges run as they do for Cover.
func Area(area orb.MultiPolygon) (float64, error) {
	loops, err := flatten(area)
	total := 0.0
	for _, l := range loops {
		// Measuring from the loop's southern edge, not from the equator, avoids losing precision on a small loop.
		base := math.Sin(l.south * radians)
		for i, to := range l.points[1:] {
			from := l.points[i]
			meanSine := math.Sin((from.Lat() + to.Lat()) / 2 * radians)
			if half := (to.Lat() - from.Lat()) / 2 * radians; half != 0 {
				meanSine *= math.Sin(half) / half
			}
			total += (from.Lon() - to.Lon()) * radians * (meanSine - base)
		}
	}
	return total * earthRadius * earthRadius, err
}
