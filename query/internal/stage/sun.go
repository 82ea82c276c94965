package stage

import (
	"math"

	"isotach/field"
	"isotach/internal/small"
	"isotach/query/internal/timeline"
)

// This file works out cos_zenith(): the cosine of the sun's angle from the zenith, without refraction, and 0 at night.

const degree = math.Pi / 180

// angle holds an angle's sine and cosine, so that adding two angles takes no trigonometry.
type angle struct{ sin, cos float64 }

func angleOf(radians float64) (a angle) {
	a.sin, a.cos = math.Sincos(radians)
	return a
}

func (a angle) plus(b angle) angle {
	return angle{float64(a.sin*b.cos) + float64(a.cos*b.sin), float64(a.cos*b.cos) - float64(a.sin*b.sin)}
}

// sunAt returns the sun's declination, and its hour angle at Greenwich in radians. These are the Astronomical
// Almanac's short formulae, which are good to 0.01 degrees from 1950 to 2050.
func sunAt(unixSeconds float64) (declination angle, hourAngle float64) {
	const noonOn1January2000 = 946728000
	days := (unixSeconds - noonOn1January2000) / float64(field.Day)
	anomaly := (357.528 + 0.9856003*days) * degree
	longitude := angleOf((280.460 + 0.9856474*days + 1.915*math.Sin(anomaly) + 0.020*math.Sin(2*anomaly)) * degree)
	obliquity := angleOf((23.439 - 4e-7*days) * degree)
	sidereal := math.Mod(280.46061837+360.98564736629*days, 360) * degree
	return angleOf(math.Asin(obliquity.sin * longitude.sin)), sidereal - math.Atan2(obliquity.cos*longitude.sin, longitude.cos)
}

// sunArc is the sun's way through an hour or less, in which its declination counts as constant.
type sunArc struct {
	declination, from, to angle
	// width is the change of the hour angle, in radians. It is 0 for an instant.
	width float64
}

// arcsOf cuts a sample's period into equal arcs.
func arcsOf(at timeline.Sample) []sunArc {
	if at.Period == timeline.Absent {
		return nil
	}
	arcs := make([]sunArc, max(1, small.CeilDiv(int(at.Period), int(field.Hour))))
	length := float64(at.Period) / float64(len(arcs))
	for i := range arcs {
		declination, middle := sunAt(float64(at.Valid()) - (float64(i)+0.5)*length)
		width := 2 * math.Pi * length / float64(field.Day)
		arcs[i] = sunArc{declination, angleOf(middle - width/2), angleOf(middle + width/2), width}
	}
	return arcs
}

// mean returns the mean of cos(zenith) along the arc, at one place. That cosine is a + b cos(h), where h is the local
// hour angle.
func (arc *sunArc) mean(lat, lon angle) float64 {
	a, b := float64(lat.sin*arc.declination.sin), float64(lat.cos*arc.declination.cos)
	from, to := arc.from.plus(lon), arc.to.plus(lon)
	first, last := a+float64(b*from.cos), a+float64(b*to.cos)
	switch passesMidnight, passesNoon := from.sin > 0 && to.sin < 0, from.sin < 0 && to.sin > 0; {
	case arc.width == 0:
		return max(0, first)
	case first > 0 && last > 0 && !passesMidnight:
		return a + b*(to.sin-from.sin)/arc.width
	case first <= 0 && last <= 0 && !passesNoon:
		return 0
	}
	start, sunset, sum := math.Atan2(from.sin, from.cos), math.Acos(min(1, max(-1, -a/b))), 0.0
	for _, noon := range [2]float64{0, 2 * math.Pi} {
		if rise, set := max(start, noon-sunset), min(start+arc.width, noon+sunset); rise < set {
			sum += float64(a*(set-rise)) + float64(b*(math.Sin(set)-math.Sin(rise)))
		}
	}
	return max(0, sum/arc.width)
}

func prepareCosZenith(want *Selection) (fillRows, error) {
	positions, err := positionsIn(want)
	arcs := small.Collect(want.Samples, arcsOf)
	return func(w *Worker, chunk int, rows []float32) {
		n := len(rows) / len(arcs)
		at := positions(w, chunk, n)
		for i := range n {
			lat, lon := angleOf(at[i]*degree), angleOf(at[n+i]*degree)
			for sample, own := range arcs {
				sum := 0.0
				for k := range own {
					sum += own[k].mean(lat, lon)
				}
				rows[sample*n+i] = float32(sum / float64(len(own)))
			}
		}
	}, err
}
