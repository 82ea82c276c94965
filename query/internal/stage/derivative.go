package stage

import (
	"slices"

	"isotach/fault"
	"isotach/field"
	"isotach/grid"
	"isotach/internal/memo"
	"isotach/internal/small"
	"isotach/query/expr"
	"isotach/query/internal/space"
	"isotach/query/stats"
)

// derivative is the operator of the functions ddx, ddy, vorticity and divergence. It is missing where the cell is, or
// one of the neighbours that it takes.
type derivative string

// newDerivative makes the stages of a derivative and its arguments, given those of the expression's inputs.
func newDerivative(of expr.Operand, inputs []Stage, leading Stage) (Stage, error) {
	arguments, followsGrid := make([]Stage, len(of.Arguments)), false
	for i, argument := range of.Arguments {
		var err error
		if arguments[i], err = newDeriveStage("an argument of "+of.Derivative, argument, inputs, leading, conversion{}); err != nil {
			return nil, err
		}
		if argument.IsOperand() {
			arguments[i] = arguments[i].Inputs()[0]
		}
		Walk(arguments[i], map[Stage]bool{}, func(below Stage) bool {
			read, isRead := below.(*readStage)
			if isRead && !followsGrid {
				followsGrid, _ = read.origin.orientation()
			}
			return !isRead
		})
	}
	if followsGrid && len(arguments) == 2 {
		return nil, fault.Invalid.Errorf(`%s takes the wind to east and north; leave winds="grid" out`, of.Derivative)
	}
	return newMarginStage(derivative(of.Derivative), field.Continuous, arguments...)
}

func (d derivative) String() string { return "derivative " + string(d) }

func (derivative) Around(g *grid.Grid, cells []grid.Stretch) []grid.Stretch {
	all := slices.Clone(cells)
	g.EachGradient(cells, func(some grid.Stretch, differences []grid.Difference) {
		for _, d := range differences {
			all = append(all, grid.Stretch{Row: d.Row, From: d.Col, To: d.Col + some.Len()})
		}
	})
	return grid.Merge(all)
}

// weights returns, for each input, the weight of a neighbour's value and the weight with which the cell's own is
// subtracted. A neighbour's wind is first turned to the cell's east and north, which gives the terms that the sphere's
// curvature adds.
func (d derivative) weights(n *grid.Difference) (theirs, own [2]float64) {
	along, across := float64(n.East*n.Cos)+float64(n.North*n.Sin), float64(n.North*n.Cos)-float64(n.East*n.Sin)
	switch d {
	case expr.Eastward:
		return [2]float64{n.East}, [2]float64{n.East}
	case expr.Northward:
		return [2]float64{n.North}, [2]float64{n.North}
	case expr.Divergence:
		return [2]float64{along, across}, [2]float64{n.East, n.North}
	}
	return [2]float64{-across, along}, [2]float64{-n.North, n.East}
}

// slopePlan has the weights of a frame's cells.
type slopePlan struct {
	groups []slopeGroup
	terms  []slopeTerm
}

// slopeGroup is consecutive cells with the same weights. ends has, for each input, where its terms end in
// slopePlan.terms. They start where the previous ones end.
type slopeGroup struct {
	at, length int32
	ends       [2]int32
	// own is the weight of the cell's own value, besides its part in the terms.
	own [2]float32
}

// slopeTerm weighs a neighbour's value less the cell's own, so that a large mean costs no digits.
type slopeTerm struct {
	offset int32
	weight float32
}

func (d derivative) plan(g *grid.Grid, f *space.Frame) (*slopePlan, int) {
	p := &slopePlan{}
	g.EachGradient(f.Cells, func(cells grid.Stretch, differences []grid.Difference) {
		group := slopeGroup{at: f.At(cells.Row, cells.From), length: cells.Len()}
		for input := range group.ends {
			total := 0.0
			for i := range differences {
				theirs, own := d.weights(&differences[i])
				if total += theirs[input] - own[input]; theirs[input] != 0 {
					p.terms = append(p.terms, slopeTerm{f.At(differences[i].Row, differences[i].Col) - group.at, float32(theirs[input])})
				}
			}
			if group.ends[input], group.own[input] = int32(len(p.terms)), float32(total); len(differences) == 0 {
				group.own[input] = stats.Missing
			}
		}
		p.groups = append(p.groups, group)
	})
	p.groups, p.terms = slices.Clone(p.groups), slices.Clone(p.terms)
	return p, 24*len(p.groups) + 8*len(p.terms)
}

func (d derivative) on(g *grid.Grid, f *space.Frame, cache *memo.Cache) func(*Worker, []float32, [][]float32) {
	p := space.Remember(cache, f, func() (*slopePlan, int) { return d.plan(g, f) })
	return func(_ *Worker, dst []float32, inputs [][]float32) {
		first := int32(0)
		for i := range p.groups {
			group := &p.groups[i]
			out := dst[group.at:][:group.length]
			small.Fill(out, 0)
			for input, values := range inputs {
				own := values[group.at:][:len(out)]
				for k := 0; group.own[input] != 0 && k < len(out); k++ {
					out[k] += float32(group.own[input] * own[k])
				}
				for _, t := range p.terms[first:group.ends[input]] {
					for k, value := range values[group.at+t.offset:][:len(out)] {
						out[k] += float32(t.weight * (value - own[k]))
					}
				}
				first = group.ends[input]
			}
		}
	}
}
