package stage

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"isotach/field"
	"isotach/grid"
	"isotach/internal/small"
	"isotach/query/internal/scan"
	"isotach/query/internal/timeline"
	"isotach/query/stats"
)

// readStage gives a variable for the periods and in the units that are asked for. It is the leaf of a request.
type readStage struct {
	Input
	origin Origin
	rule   timeline.PeriodRule
	// scattered is set if the samples may lie far apart, so that what lies between them is not worth loading.
	scattered bool
	// terms is about how many stored periods make one that is asked for.
	terms int
}

// Origin is where a variable's values come from: the store, or another request.
type Origin interface {
	gridded
	// Prepare returns a kernel with a row for each layer and stored period. It ignores the selection's samples. The row
	// of a nil period is missing.
	Prepare(j *Job, want Selection, spans []*timeline.StoredPeriod) (Kernel, error)
	// orientation reports, for a wind, whether some runs come relative to the grid, and whether some come to east and north.
	orientation() (alongGrid, alongEarth bool)
	Inputs() []Stage
	String() string
}

func (s *readStage) Inputs() []Stage     { return s.origin.Inputs() }
func (s *readStage) Grids() []*grid.Grid { return s.origin.Grids() }

func (s *readStage) String() string {
	text := s.origin.String()
	if s.rule.Asked != 0 && s.Statistic != field.Instant {
		text += fmt.Sprintf(", for periods of %s", s.rule.Asked)
	}
	if s.units != s.Units {
		text += ", in " + s.units
	}
	return text
}

func (s *readStage) Cost(inputs Cost) Cost {
	if len(s.Inputs()) == 0 {
		inputs = Cost{Scratch: 1, Fields: 1, Direct: 1}
	}
	return Cost{max(1, inputs.Scratch) * s.terms, inputs.Fields * s.terms, inputs.Direct * s.terms, inputs.Buffered * s.terms}
}

func (s *readStage) Prepare(j *Job, want Selection) (Kernel, error) {
	r, err := s.FindRecipes(j.Ctx, want.Samples, s.rule, s.scattered)
	if err != nil {
		return nil, err
	}
	own := want
	var copies []int
	own.Layers, copies = s.ownLayers(want.Layers)
	k := &readKernel{readStage: s, recipes: r, layers: len(own.Layers)}
	if k.spans, err = s.origin.Prepare(j, own, r.Spans); err != nil {
		return nil, err
	}
	if stored, ok := k.spans.(*storedKernel); ok {
		if k.conversions, err = s.conversionsOf(stored.fields); err != nil {
			return nil, err
		}
	}
	if copies != nil {
		return &repeatKernel{k, copies, len(own.Layers)}, nil
	}
	return k, nil
}

// ownLayers returns the distinct layers to read for the wanted ones. A variable without members or levels is the same
// for all of them, so it may need fewer. In that case copies has, for each wanted layer, its index in own.
func (s *readStage) ownLayers(wanted []layer) (own []layer, copies []int) {
	members := s.HasMembers()
	if members && !s.SingleLevel {
		return wanted, nil
	}
	own, copies = make([]layer, 0, len(wanted)), make([]int, len(wanted))
	for i, l := range wanted {
		if !members {
			l.member = field.NoMember
		}
		if s.SingleLevel {
			l.level = s.Level
		}
		// Layers go member by member. So a repeat equals the last layer or, without members, one of the first member's layers.
		if copies[i] = len(own) - 1; copies[i] < 0 || own[copies[i]] != l {
			if copies[i] = -1; !members {
				copies[i] = slices.Index(own, l)
			}
			if copies[i] < 0 {
				copies[i], own = len(own), append(own, l)
			}
		}
	}
	if len(own) == len(wanted) {
		return own, nil
	}
	return own, copies
}

type readKernel struct {
	*readStage
	spans   Kernel
	recipes *timeline.Recipes
	layers  int
	// conversions has one for each row that spans gives. It is nil if all fields are stored in the variable's units.
	conversions []conversion
}

// MarkStored counts a period that cannot be made as stored, so that it shows as null.
func (k *readKernel) MarkStored(rows []bool) {
	r := k.recipes
	stored := make([]bool, k.layers*len(r.Spans))
	k.spans.MarkStored(stored)
	for row := range rows {
		sample, own := row%len(r.Ends), stored[row/len(r.Ends)*len(r.Spans):]
		switch terms := r.TermsOf(sample); {
		case terms.Len() == 0:
			rows[row] = true
		case r.Direct:
			rows[row] = own[sample]
		default:
			rows[row] = slices.ContainsFunc(r.Sources[terms.From:terms.To], func(i int) bool { return own[i] })
		}
	}
}

func (k *readKernel) Eval(w *Worker, chunk int, dst []float32) error {
	r, stored := k.recipes, dst
	n := len(dst) / (k.layers * len(r.Ends))
	if !r.Direct {
		stored = w.Borrow(k.layers * len(r.Spans) * n)
	}
	if err := w.Eval(k.spans, chunk, stored); err != nil {
		return err
	}
	if r.Direct || !k.Additive() {
		k.convert(stored, n)
	}
	if !r.Direct {
		k.combine(w, dst, stored, n)
	}
	return nil
}

func (k *readKernel) convert(values []float32, n int) {
	if k.conversions == nil {
		k.conversion.Apply(values)
	}
	for row, c := range k.conversions {
		c.Apply(values[row*n:][:n])
	}
}

func (k *readKernel) conversionOf(row int) conversion {
	if k.conversions == nil {
		return k.conversion
	}
	return k.conversions[row]
}

// combine makes the periods that were asked for from those that are stored. Sums and means are converted
// as they are added, so that they are rounded once.
func (k *readKernel) combine(w *Worker, dst, stored []float32, n int) {
	r := k.recipes
	for layer := range k.layers {
		first := layer * len(r.Spans)
		for i := range r.Ends {
			own, out := r.TermsOf(i), dst[(layer*len(r.Ends)+i)*n:][:n]
			operands := small.Resize(&w.operands, own.Len())
			for t, row := range r.Sources[own.From:own.To] {
				operands[t] = stored[(first+row)*n:][:n]
			}
			switch {
			case len(operands) == 0:
				small.Fill(out, stats.Missing)
			case k.Additive() && (len(operands) > 1 || r.Factors[own.From] != 1 || k.conversionOf(first+r.Sources[own.From]).factor != 0):
				factors, offset := small.Resize(&w.factors, len(operands)), 0.0
				for t, factor := range r.Factors[own.From:own.To] {
					c := k.conversionOf(first + r.Sources[own.From+t])
					factors[t], offset = factor*cmp.Or(c.factor, 1), offset+float64(factor*c.offset)
				}
				stats.Combine(out, operands, factors, offset)
			case k.Statistic == field.Instant && len(operands) > 1:
				interpolate(k.Kind, out, operands, r.Factors[own.From:own.To])
			default:
				copy(out, operands[0])
				for _, operand := range operands[1:] {
					keepExtreme(k.Statistic, out, operand)
				}
			}
		}
	}
}

// interpolate weighs the instants on either side of a time. Directions are weighed as unit vectors.
func interpolate(kind field.Kind, dst []float32, instants [][]float32, weights []float64) {
	if kind != field.Direction {
		stats.Combine(dst, instants, weights, 0)
		return
	}
	for p := range dst {
		var east, north float64
		for i, values := range instants {
			sine, cosine := math.Sincos(stats.Radians(values[p]))
			east, north = east+float64(weights[i]*sine), north+float64(weights[i]*cosine)
		}
		dst[p] = stats.Bearing(east, north)
	}
}

func keepExtreme(statistic field.Statistic, dst, src []float32) {
	if statistic == field.Max {
		stats.Maximum(dst, src)
	} else {
		stats.Minimum(dst, src)
	}
}

// PlainScan returns the scan of a kernel whose rows are stored fields, unchanged. Otherwise it returns nil.
func PlainScan(of Kernel) *scan.Scan {
	k, ok := of.(*readKernel)
	if !ok || k.conversion.factor != 0 || k.conversions != nil {
		return nil
	}
	return k.onlyScan()
}

// ConvertedScan is PlainScan for rows that may have other units. It also returns how each row is converted.
func ConvertedScan(of Kernel) (f *scan.Scan, conversionOf func(row int) (factor, offset float64)) {
	k, ok := of.(*readKernel)
	if !ok {
		return nil, nil
	}
	return k.onlyScan(), func(row int) (factor, offset float64) { return k.conversionOf(row).factor, k.conversionOf(row).offset }
}

func (k *readKernel) onlyScan() *scan.Scan {
	if !k.recipes.Direct {
		return nil
	}
	if stored, ok := k.spans.(*storedKernel); ok && len(stored.onGrids) == 1 && stored.onGrids[0].turning == nil {
		return stored.onGrids[0].Scan
	}
	return nil
}

// repeatKernel computes each distinct layer once, and copies it to every wanted layer that repeats it.
type repeatKernel struct {
	own    Kernel
	copies []int
	layers int
}

func repeatLayers[T any](dst, own []T, copies []int) {
	size := len(dst) / len(copies)
	for i, from := range copies {
		copy(dst[i*size:], own[from*size:][:size])
	}
}

func (k *repeatKernel) Eval(w *Worker, chunk int, dst []float32) error {
	own := w.Borrow(len(dst) / len(k.copies) * k.layers)
	err := w.Eval(k.own, chunk, own)
	repeatLayers(dst, own, k.copies)
	return err
}

func (k *repeatKernel) MarkStored(rows []bool) {
	own := make([]bool, len(rows)/len(k.copies)*k.layers)
	k.own.MarkStored(own)
	repeatLayers(rows, own, k.copies)
}
