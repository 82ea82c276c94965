package micaps

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"isotach/fault"
	"isotach/grid"
	"isotach/ingest/micaps/diamond"
	"isotach/ingest/micaps/mdfs"
	"isotach/ingest/source"
	"isotach/internal/decimal"
)

// geometry is the grid of a header, and the way to turn its values into the grid's order.
type geometry struct {
	lons, lats  diamond.Axis
	grid        *grid.Grid
	orientation grid.Orientation
}

// set keeps the grid if the axes are those of the last call.
func (g *geometry) set(lons, lats diamond.Axis) error {
	if g.grid != nil && lons == g.lons && lats == g.lats {
		return nil
	}
	if err := source.CheckSize(lats.Count, lons.Count); err != nil {
		return err
	}
	*g = geometry{lons: lons, lats: lats}
	if eastward := lons.Start + lons.Step*float64(lons.Count-1); lons.Step > 0 && math.Abs(eastward-lons.End-360) < lons.Step/2 {
		lons.End += 360
	}
	x, err := coordinates(lons, "longitudes")
	if err != nil {
		return err
	}
	y, err := coordinates(lats, "latitudes")
	if err != nil {
		return err
	}
	if g.orientation.FlipCols = lons.End < lons.Start; g.orientation.FlipCols {
		slices.Reverse(x)
	}
	if g.orientation.FlipRows = lats.End > lats.Start; g.orientation.FlipRows {
		slices.Reverse(y)
	}
	g.grid, err = grid.Rectilinear(y, x)
	return err
}

// coordinates decides which of a header's step and end was rounded. The direction is always that from start to end.
func coordinates(a diamond.Axis, what string) ([]float64, error) {
	if a.Count == 1 {
		return []float64{a.Start}, nil
	}
	intervals := float64(a.Count - 1)
	stated, implied := math.Copysign(a.Step, a.End-a.Start), (a.End-a.Start)/intervals
	miss := math.Abs(stated - implied) // for each interval
	isEndRounded := lastPlace(a.End) < 1 && miss*intervals <= min(lastPlace(a.End)*0.5001, math.Abs(stated)/10)
	isStepRounded := miss <= min(lastPlace(a.Step), math.Abs(stated)/20) && math.Abs(miss*intervals/math.Abs(stated)-1) > 1e-3
	step := implied
	switch {
	case isEndRounded:
		step = stated
	case !isStepRounded && !(miss*intervals <= math.Abs(stated)/2):
		return nil, fault.Invalid.Errorf("its header contradicts itself: %d %s that are %v apart do not reach from %v to %v", a.Count, what, a.Step, a.Start, a.End)
	}
	values := make([]float64, a.Count)
	for i := range values {
		values[i] = math.Round((a.Start+float64(step*float64(i)))*1e9) / 1e9
	}
	return values, nil
}

// lastPlace returns the place value of a number's last decimal: 0.01 for 358.88, and 1 for 160.
func lastPlace(value float64) float64 {
	_, decimals, _ := strings.Cut(strconv.FormatFloat(value, 'f', -1, 64), ".")
	return math.Pow10(-len(decimals))
}

func widenAxis(a mdfs.Axis) diamond.Axis {
	return diamond.Axis{Start: decimal.Widen(a.Start), End: decimal.Widen(a.End), Step: decimal.Widen(a.Step), Count: int(a.Count)}
}
