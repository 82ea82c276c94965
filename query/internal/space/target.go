package space

import (
	"fmt"
	"math"
	"slices"

	"isotach/fault"
	"isotach/grid"
	"isotach/query/request"
)

// The limits of a target that is made from steps or lists.
const maxTargetCells, maxTargetAxis = 1 << 27, 1 << 17

// Regridding is the target grid as a request gives it. All of the request's datasets share one.
type Regridding struct {
	*request.Target
	// On is the grid that the target names, or whose extent and spacing it takes. If nil, that is the data's own.
	On *grid.Grid
}

// target returns the grid of the result, given the data's own. A grid that is given by its spacing fills the box, or
// else the data's extent.
func (r *Regridding) target(own *grid.Grid, box *grid.Box) (*grid.Grid, error) {
	if r.On != nil {
		own = r.On
	}
	lat, lon := r.Lat, r.Lon
	if box != nil {
		if _, err := box.Holds(nil, nil); err != nil {
			return nil, err
		}
	}
	if lat.IsZero() {
		if r.Dataset != "" || own.IsRectilinear() {
			return own, nil
		}
		if _, err := own.Window(box, 1); err != nil {
			return nil, err
		}
		lat.Step = roundStep(own.Spacing())
		lon.Step = lat.Step
	}
	extent := extentOf(own)
	if box != nil {
		if extent = *box; r.Lat.IsZero() {
			extent = clip(extent, extentOf(own))
		}
	}
	if extent.East < extent.West {
		extent.East += 360 * math.Ceil((extent.West-extent.East)/360)
	}
	lats, err := axisBetween(lat, max(-90, extent.South), min(90, extent.North))
	if err != nil {
		return nil, fmt.Errorf("lat: %w", err)
	}
	lons, err := axisBetween(lon, extent.West, min(extent.East, extent.West+360-2*slack))
	if err != nil {
		return nil, fmt.Errorf("lon: %w", err)
	}
	if len(lats)*len(lons) > maxTargetCells {
		return nil, fault.TooLarge.Errorf("%d x %d cells are more than the limit of %d; take a longer step or a smaller box", len(lons), len(lats), maxTargetCells)
	}
	slices.Reverse(lats)
	return grid.Rectilinear(lats, lons)
}

// slack is how far, in degrees, a multiple of a step may lie outside its range.
const slack = 1e-6

// axisBetween returns the axis in ascending order: its listed values, or else the multiples of its step from one bound
// to another.
func axisBetween(a request.TargetAxis, from, to float64) ([]float64, error) {
	first, count := 0.0, float64(len(a.Values))
	if a.Values == nil {
		if err := request.CheckStep(a.Step); err != nil {
			return nil, err
		}
		first = math.Ceil((from - slack) / a.Step)
		if count = math.Floor((to+slack)/a.Step) - first + 1; !(count > 0) {
			return nil, fault.NotFound.Errorf("no multiple of %g lies from %g to %g", a.Step, from, to)
		}
	}
	if count > maxTargetAxis {
		return nil, fault.TooLarge.Errorf("%.0f values are more than the limit of %d; take a longer step or a smaller box", count, maxTargetAxis)
	}
	values := slices.Clone(a.Values)
	for i := 0.0; a.Values == nil && i < count; i++ {
		values = append(values, math.Round((first+i)*a.Step*1e10)/1e10+0) // -0 is 0
	}
	if len(values) > 1 && values[0] > values[1] {
		slices.Reverse(values)
	}
	return values, nil
}

// extentOf returns the box round a grid's cell centres. For a global grid, the box has all longitudes, and each pole
// that lies on the grid.
func extentOf(g *grid.Grid) grid.Box {
	box := g.Bounds()
	if box.East-box.West+1.5*g.Spacing() < 360 {
		return box
	}
	box.East = box.West + 360
	if g.Nearest(90, 0).N > 0 {
		box.North = 90
	}
	if g.Nearest(-90, 0).N > 0 {
		box.South = -90
	}
	return box
}

// clip cuts a box down to an extent, and keeps the box's convention for longitudes. It leaves an axis as it is unless
// the two overlap in exactly one piece along it.
func clip(box, extent grid.Box) grid.Box {
	if box.South <= extent.North && box.North >= extent.South {
		box.South, box.North = max(box.South, extent.South), min(box.North, extent.North)
	}
	if box.East < box.West {
		box.East += 360
	}
	shift := 360 * math.Ceil((box.West-extent.East)/360)
	if west, east := extent.West+shift, extent.East+shift; west <= box.East && west+360 > box.East {
		box.West, box.East = max(box.West, west), min(box.East, east)
	}
	return box
}

// roundStep returns the round number of degrees that is nearest to a spacing.
func roundStep(spacing float64) float64 {
	decade := math.Pow(10, math.Floor(math.Log10(spacing)))
	best := decade
	for _, factor := range []float64{1.25, 1.5, 2, 2.5, 3, 4, 5, 6, 7.5, 10} {
		if math.Abs(factor*decade-spacing) < math.Abs(best-spacing) {
			best = factor * decade
		}
	}
	return max(request.MinTargetStep, min(90, best))
}
