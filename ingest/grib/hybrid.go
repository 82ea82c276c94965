package grib

import (
	"math"
	"slices"

	"isotach/field"
)

const sigmaSurface, hybridSurface = 104, 105

// readHybrid returns nil unless the message says where its level lies.
func readHybrid(m message, v vertical) *field.Hybrid {
	switch {
	case v.isSingle || v.level.Layer:
		return nil
	case v.surface == sigmaSurface:
		return &field.Hybrid{B: v.level.Value}
	case v.surface == hybridSurface:
		return fullLevel(m.Floats("pv"), v.level.Value)
	}
	return nil
}

// fullLevel takes the mean of the two half levels round a level, which counts from 1. GRIB leaves the meaning of the
// parameters to the producer. Most list each half level's A, and then its B, which goes from 0 at the top to 1 at the
// ground. Others, such as COSMO, list something else.
func fullLevel(parameters []float64, level float64) *field.Hybrid {
	a, b := parameters[:len(parameters)/2], parameters[len(parameters)/2:]
	if len(a) != len(b) || level != math.Trunc(level) || level < 1 || level >= float64(len(a)) {
		return nil
	}
	downward := slices.Clone(b)
	if b[0] > b[len(b)-1] {
		slices.Reverse(downward)
	}
	if !slices.IsSorted(downward) || downward[0] != 0 || math.Abs(downward[len(b)-1]-1) > 1e-6 || !(slices.Min(a) >= 0 && slices.Max(a) < 2e5) {
		return nil
	}
	k := int(level)
	return &field.Hybrid{A: (a[k-1] + a[k]) / 2, B: (b[k-1] + b[k]) / 2}
}
