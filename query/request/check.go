package request

import (
	"regexp"
	"slices"

	"isotach/fault"
)

// maxDatasets bounds the datasets that one request compares.
const maxDatasets = 64

// The layouts, as requests and explanations name them.
const (
	MapLayout    = "map"
	SeriesLayout = "series"
)

// What the key pool takes.
const (
	PoolRuns     = "run"
	PoolDatasets = "dataset"
)

// GridWinds is the value of the key winds that leaves them as they are stored.
const GridWinds = "grid"

// Check refuses keys that do not go together. It needs no store.
func (r *Request) Check() error {
	shape, err := OneOf("shape", r.Shape, Table, Array, Values, Coordinates)
	switch {
	case err != nil:
		return err
	case len(r.Dataset) == 0:
		return fault.Invalid.Keyf("dataset", "name the dataset to read")
	case len(r.Dataset) > maxDatasets:
		return fault.TooLarge.Keyf("dataset", "%d are more than the limit of %d", len(r.Dataset), maxDatasets)
	case r.Only != "" && !slices.Contains(r.Dataset, r.Only):
		return fault.Invalid.Keyf("only", "%q is not among the datasets, which are %s", r.Only, fault.Summarise(r.Dataset))
	case len(r.Dataset) > 1 && shape != Table && r.Only == "" && !r.PoolsDatasets():
		return fault.Invalid.Keyf("shape", "several datasets have axes of their own, so together they make a table and no array")
	case r.Only != "" && r.PoolsDatasets():
		return fault.Invalid.Keyf("only", "the datasets are pooled into one result, so none can be picked")
	case len(r.Dataset) > 1 && len(r.Variables) == 1 && r.Variables[0].Expression == "*":
		return fault.Invalid.Keyf("variables", "name the variables to compare between datasets")
	case r.Part != nil && shape == Coordinates:
		return fault.Invalid.Keyf("part", "coordinates come whole")
	case r.Part != nil && (r.Part.Index < 0 || r.Part.Index >= r.Part.Of):
		return fault.Invalid.Keyf("part", "index %d is not one of %d parts, which count from 0", r.Part.Index, r.Part.Of)
	}
	if _, err := OneOf("layout", r.Layout, MapLayout, SeriesLayout); err != nil {
		return err
	}
	count := 0
	r.visit(0, func(own *Request, depth int) {
		if count++; err == nil && (depth > MaxDepth || count > MaxRequests) {
			err = TooDeep("then")
		}
		if err == nil {
			err = own.checkOwnKeys()
		}
	})
	return err
}

// PoolsDatasets reports whether the request makes one result of its datasets.
func (r *Request) PoolsDatasets() bool {
	return slices.Contains(r.Pool, PoolDatasets) || r.Then != nil && r.Next().PoolsDatasets()
}

var inputName = regexp.MustCompile(`^[\pL_][\pL\d_]*$`)

// checkOwnKeys looks at one request, and at how those within it fit.
func (r *Request) checkOwnKeys() error {
	for _, axis := range r.Pool {
		if _, err := OneOf("pool", axis, PoolRuns, PoolDatasets); err != nil {
			return err
		}
	}
	switch next := r.Next(); {
	case r.Pool != nil && (len(r.Pool) == 0 || r.Ensemble == nil):
		return fault.Invalid.Keyf("pool", `says whether "run" or "dataset" counts as further members for ensemble, so give both keys`)
	case r.Climatology != nil && r.Verify != nil:
		return fault.Invalid.Keyf("climatology", "has no valid times at which to verify it")
	case next == nil:
	case r.Verify != nil:
		return fault.Invalid.Keyf("then", "scores are the end of a request, so nothing can follow verify")
	case next.Dataset != nil || next.AsOf != "" || next.Winds != "" || next.Verify != nil:
		return fault.Invalid.Keyf("then", "reads the result of the request before it, so dataset, as_of, winds and verify do not go in it")
	case next.hasResultKeys():
		return fault.Invalid.Keyf("then", "%s", resultKeysOutside)
	}
	for name, input := range r.Inputs {
		switch own := (*Request)(input); {
		case !inputName.MatchString(name):
			return fault.Invalid.Keyf("inputs", "%q is not a name that an expression can use: write it with letters, digits and _", name)
		case name+"." == PointPrefix:
			return fault.Invalid.Keyf("inputs", "%q stands for the points' own columns; choose another name", name)
		case own == nil:
			return fault.Invalid.Keyf("inputs", "%s: give a request, or the name of a dataset", name)
		case own.hasResultKeys():
			return fault.Invalid.Keyf("inputs", "%s: %s", name, resultKeysOutside)
		case own.followsTrajectory():
			return fault.Invalid.Keyf("inputs", "%s: an input is read along the trajectory of the request that uses it, so give it there", name)
		case own.Verify != nil:
			return fault.Invalid.Keyf("inputs", "%s: scores have no times or places to pair by", name)
		case len(own.Dataset) > 1 && !own.PoolsDatasets():
			return fault.Invalid.Keyf("inputs", "%s: an input reads one dataset, unless it pools several", name)
		}
	}
	return nil
}

const resultKeysOutside = "shape, layout, snapshot, part and only belong to the outermost request"

func (r *Request) hasResultKeys() bool {
	return r.Shape != "" || r.Layout != "" || r.Snapshot != nil || r.Part != nil || r.Only != ""
}

// HasPlaces reports whether the request says where to read.
func (r *Request) HasPlaces() bool {
	return r.Box != nil || r.Stride != 0 || r.Window != nil || r.Grid != nil || r.Points != nil || r.Areas != nil || r.Trajectory != nil
}
