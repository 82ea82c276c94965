package expr

import "math"

// anyDegree is that of the constants 0 and nan, which stay the same when they are scaled.
var anyDegree = math.Inf(1)

// Degree says how the result grows with the length of a period, given how each input does. An amount such as
// rainfall has degree 1, and an instant or a mean has degree 0. So tp - cp has degree 1, and cp / tp has 0.
// The degree is NaN where there is no such rule, as for tp > 1.
func (p *Program) Degree(inputs []float64) float64 {
	done := map[*node]float64{}
	var of func(n *node) float64
	of = func(n *node) float64 {
		switch degree, known := done[n]; {
		case known:
			return degree
		case n.input > 0:
			return inputs[n.input-1]
		case n.isConstant() && (n.constant == 0 || math.IsNaN(n.constant)):
			return anyDegree
		case n.isConstant():
			return 0
		}
		arguments := make([]float64, len(n.arguments))
		for i, argument := range n.arguments {
			arguments[i] = of(argument)
		}
		done[n] = n.degree(arguments)
		return done[n]
	}
	return of(p.root)
}

func (n *node) degree(arguments []float64) float64 {
	switch f := n.function; {
	case f == operators["*"]:
		return arguments[0] + arguments[1]
	case f == operators["/"]:
		return arguments[0] - arguments[1]
	case f == functions["sqrt"]:
		return arguments[0] / 2
	case (f == operators["**"] || f == functions["pow"]) && n.arguments[1].isConstant():
		return arguments[0] * n.arguments[1].constant
	case f == functions["isnan"]:
		return 0
	case f == functions["where"]:
		return sharedDegree(0, arguments[0]) + sharedDegree(arguments[1:]...)
	case f.rule.scaling == proportional:
		return sharedDegree(arguments...)
	case f.rule.scaling == invariant:
		if math.IsNaN(sharedDegree(arguments...)) {
			return math.NaN()
		}
		return 0
	}
	return sharedDegree(append(arguments, 0)...)
}

// sharedDegree is NaN unless the degrees agree.
func sharedDegree(degrees ...float64) float64 {
	shared := anyDegree
	for _, degree := range degrees {
		if shared == anyDegree {
			shared = degree
		} else if degree != shared && degree != anyDegree {
			return math.NaN()
		}
	}
	return shared
}
