package netcdf

import (
	"math"
	"slices"
)

// This file tidies the values of a horizontal axis.

// unwrap takes the jump out of longitudes that pass a seam: 179, -180 becomes 179, 180.
func unwrap(lons []float64) {
	if slices.IsSorted(lons) {
		return
	}
	for i := 1; i < len(lons); i++ {
		lons[i] -= 360 * math.Round((lons[i]-lons[i-1])/360)
	}
}

// even makes an axis exactly evenly spaced if it is so within rounding. The same grid then compares equal whichever
// format it came from.
func even(axis []float64) {
	if len(axis) < 2 {
		return
	}
	first := tidy(axis[0])
	step := (axis[len(axis)-1] - first) / float64(len(axis)-1)
	// This allows a few units in the last place of a float32.
	slack := min(math.Abs(step)/100, 4e-7*max(math.Abs(first), math.Abs(axis[len(axis)-1])))
	for _, round := range []float64{math.Round(step*1e4) / 1e4, 360 / math.Round(360/step), step} {
		for _, start := range []float64{math.Round(2*first/round) * round / 2, first} {
			fits := true
			for i, value := range axis {
				fits = fits && math.Abs(start+round*float64(i)-value) <= slack
			}
			if fits {
				for i := range axis {
					axis[i] = tidy(start + float64(round*float64(i)))
				}
				return
			}
		}
	}
}

func tidy(degrees float64) float64 { return math.Round(degrees*1e10)/1e10 + 0 } // + 0 turns -0 into 0
