package request

import "isotach/fault"

// The ways to reduce areas and groups of points.
const (
	ReduceMean = "mean"
	ReduceSum  = "sum"
	ReduceMin  = "min"
	ReduceMax  = "max"
	// ReduceNone leaves the cells of areas as they are, to be scored.
	ReduceNone = "none"
)

// The values of the key interpolation, besides bilinear.
const (
	Nearest      = "nearest"
	Conservative = "conservative"
	Land         = "land"
	Sea          = "sea"
)

// CheckSpaceKeys refuses keys about space that do not go together.
func (r *Request) CheckSpaceKeys() error {
	if err := r.checkTrajectory(); err != nil {
		return err
	}
	points, areas, box := r.Points != nil, r.Areas != nil, r.Box != nil || r.Stride != 0
	switch {
	case points && areas:
		return fault.Invalid.Keyf("areas", "give points or areas, not both")
	case box && (points || areas):
		return fault.Invalid.Keyf("box", "box and stride cut a map, so they do not go with points or areas")
	case r.Grid != nil && (points || areas):
		return fault.Invalid.Keyf("grid", "regridding makes a map, so it does not go with points or areas")
	case r.Window != nil && (points || areas || len(r.Window) != 4):
		return fault.Invalid.Keyf("window", "cuts a map, by four whole numbers: its top row, left column, bottom row and right column")
	case r.Box != nil && len(r.Box) != 4:
		return fault.Invalid.Keyf("box", "give four numbers (west, south, east, north), not %d", len(r.Box))
	case r.Stride < 0:
		return fault.Invalid.Keyf("stride", "%d is not 1 or more", r.Stride)
	case r.Reduce != "" && !points && !areas:
		return fault.Invalid.Keyf("reduce", "needs areas or points to reduce")
	case r.Reduce == ReduceNone && (!areas || r.Verify == nil):
		return fault.Invalid.Keyf("reduce", "none is for verify, which then scores the cells within areas")
	case r.Weights != "" && !areas:
		return fault.Invalid.Keyf("weights", "a weight field goes with areas; points have a weight column")
	case r.Weight != "" && (!points || r.Reduce == "" && r.Verify == nil):
		return fault.Invalid.Keyf("weight", "names the points' column of weights, for reduce or verify; areas take a field, with weights")
	case r.MinCoverage != nil && !areas && r.Interpolation != Conservative:
		return fault.Invalid.Keyf("min_coverage", "is the share of an area that must lie on the grid, and areas is not given")
	case r.MinCoverage != nil && !(0 <= *r.MinCoverage && *r.MinCoverage <= 1):
		return fault.Invalid.Keyf("min_coverage", "%g is not a share from 0 to 1", *r.MinCoverage)
	case points && len(r.Points.Lat) == 0 && r.Points.Dataset() == "":
		return EmptyList("points")
	case areas && len(r.Areas.Shapes) == 0:
		return EmptyList("areas")
	}
	if err := r.checkInterpolation(); err != nil {
		return err
	}
	if _, err := OneOf("reduce", r.Reduce, ReduceMean, ReduceSum, ReduceMin, ReduceMax, ReduceNone); err != nil {
		return err
	}
	if _, err := OneOf("winds", r.Winds, "earth", GridWinds); err != nil || r.Grid == nil {
		return err
	}
	return r.Grid.check()
}

func (r *Request) checkInterpolation() error {
	how, err := OneOf("interpolation", r.Interpolation, "bilinear", Nearest, Conservative, Land, Sea)
	switch onOneSide := how == Land || how == Sea; {
	case err != nil:
		return err
	case how == Conservative && r.Grid == nil:
		return fault.Invalid.Keyf("interpolation", "conservative takes the mean over each cell of a new grid, so it goes with grid; polygons go in areas")
	case onOneSide && r.Points == nil && r.Trajectory == nil:
		return fault.Invalid.Keyf("interpolation", "%s chooses among the cells round a point, so it goes with points", how)
	case onOneSide && r.Mask == "":
		return fault.Invalid.Keyf("mask", `name the field that tells land from sea, as in mask="lsm"`)
	case !onOneSide && r.Mask != "":
		return fault.Invalid.Keyf("mask", `tells land from sea for interpolation="land" or "sea"; areas take a field with weights`)
	}
	return nil
}
