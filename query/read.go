package query

import (
	"cmp"
	"fmt"
	"slices"

	"isotach/field"
	"isotach/grid"
	"isotach/internal/small"
	"isotach/query/stats"
)

// readStage gives a variable for the periods and in the units that are asked for. It is the leaf of a request.
type readStage struct {
	input
	origin origin
	rule   periodRule
	// scattered is set if the samples may lie far apart, so that what lies between them is not worth loading.
	scattered bool
	// terms is about how many stored periods make one that is asked for.
	terms int
}

// origin is where a variable's values come from: the store, or another request.
type origin interface {
	gridded
	// prepare returns a kernel with a row for each layer and span, in place of the selection's samples. A nil span is missing.
	prepare(j *job, want selection, spans []*span) (kernel, error)
	// orientation says whether it gives a wind that is relative to its grid in some runs, and whether one that is not.
	orientation() (alongGrid, alongEarth bool)
	inputs() []stage
	String() string
}

func (s *readStage) inputs() []stage     { return s.origin.inputs() }
func (s *readStage) grids() []*grid.Grid { return s.origin.grids() }

func (s *readStage) String() string {
	text := s.origin.String()
	if s.rule.asked != 0 && s.Statistic != field.Instant {
		text += fmt.Sprintf(", for periods of %s", s.rule.asked)
	}
	if s.units != s.Units {
		text += ", in " + s.units
	}
	return text
}

func (s *readStage) cost(inputs cost) cost {
	if len(s.inputs()) == 0 {
		inputs = cost{scratch: 1, fields: 1, direct: 1}
	}
	return cost{max(1, inputs.scratch) * s.terms, inputs.fields * s.terms, inputs.direct * s.terms, inputs.buffered * s.terms}
}

func (s *readStage) prepare(j *job, want selection) (kernel, error) {
	r, err := s.findRecipes(j.ctx, want.samples, s.rule, s.scattered)
	if err != nil {
		return nil, err
	}
	own := want
	var copies []int
	own.layers, copies = s.ownLayers(want.layers)
	k := &readKernel{readStage: s, recipes: r, layers: len(own.layers)}
	if k.spans, err = s.origin.prepare(j, own, r.spans); err != nil {
		return nil, err
	}
	if stored, ok := k.spans.(*storedKernel); ok {
		if k.conversions, err = s.conversionsOf(stored.fields); err != nil {
			return nil, err
		}
	}
	if copies != nil {
		return &repeatKernel{k, copies, len(own.layers)}, nil
	}
	return k, nil
}

// ownLayers returns the distinct layers that the variable has among some, as one without members or levels repeats
// along them. If those are fewer, it also returns which of them each wanted one is.
func (s *readStage) ownLayers(wanted []layer) (own []layer, copies []int) {
	members := s.hasMembers()
	if members && !s.SingleLevel {
		return wanted, nil
	}
	own, copies = make([]layer, 0, len(wanted)), make([]int, len(wanted))
	for i, l := range wanted {
		if !members {
			l.member = field.NoMember
		}
		if s.SingleLevel {
			l.level = s.level
		}
		// Layers go member by member, so a repeat is of the last, or else of one among the first member's.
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
	spans   kernel
	recipes *recipes
	layers  int
	// conversions has one for each row of spans, if some are not stored in the variable's units.
	conversions []conversion
}

// markStored counts a period that cannot be made as stored, so that it shows as null.
func (k *readKernel) markStored(rows []bool) {
	r := k.recipes
	stored := make([]bool, k.layers*len(r.spans))
	k.spans.markStored(stored)
	for row := range rows {
		sample, own := row%len(r.ends), stored[row/len(r.ends)*len(r.spans):]
		switch terms := r.termsOf(sample); {
		case terms.len() == 0:
			rows[row] = true
		case r.direct:
			rows[row] = own[sample]
		default:
			rows[row] = slices.ContainsFunc(r.sources[terms.from:terms.to], func(i int) bool { return own[i] })
		}
	}
}

func (k *readKernel) eval(w *worker, chunk int, dst []float32) error {
	r, stored := k.recipes, dst
	n := len(dst) / (k.layers * len(r.ends))
	if !r.direct {
		stored = w.borrow(k.layers * len(r.spans) * n)
	}
	if err := w.eval(k.spans, chunk, stored); err != nil {
		return err
	}
	if r.direct || !k.additive() {
		k.convert(stored, n)
	}
	if !r.direct {
		k.combine(w, dst, stored, n)
	}
	return nil
}

func (k *readKernel) convert(values []float32, n int) {
	if k.conversions == nil {
		k.conversion.apply(values)
	}
	for row, c := range k.conversions {
		c.apply(values[row*n:][:n])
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
func (k *readKernel) combine(w *worker, dst, stored []float32, n int) {
	r := k.recipes
	for layer := range k.layers {
		first := layer * len(r.spans)
		for i := range r.ends {
			own, out := r.termsOf(i), dst[(layer*len(r.ends)+i)*n:][:n]
			operands := resize(&w.operands, own.len())
			for t, row := range r.sources[own.from:own.to] {
				operands[t] = stored[(first+row)*n:][:n]
			}
			switch {
			case len(operands) == 0:
				small.Fill(out, missing)
			case k.additive() && (len(operands) > 1 || r.factors[own.from] != 1 || k.conversionOf(first+r.sources[own.from]).factor != 0):
				factors, offset := resize(&w.factors, len(operands)), 0.0
				for t, factor := range r.factors[own.from:own.to] {
					c := k.conversionOf(first + r.sources[own.from+t])
					factors[t], offset = factor*cmp.Or(c.factor, 1), offset+float64(factor*c.offset)
				}
				stats.Combine(out, operands, factors, offset)
			default:
				copy(out, operands[0])
				for _, operand := range operands[1:] {
					keepExtreme(k.Statistic, out, operand)
				}
			}
		}
	}
}

func keepExtreme(statistic field.Statistic, dst, src []float32) {
	if statistic == field.Max {
		stats.Maximum(dst, src)
	} else {
		stats.Minimum(dst, src)
	}
}

// plainScan returns the scan of a kernel whose rows are stored fields, unchanged. Otherwise it returns nil.
func plainScan(of kernel) *feed {
	k, ok := of.(*readKernel)
	if !ok || !k.recipes.direct || k.conversion.factor != 0 || k.conversions != nil {
		return nil
	}
	if stored, ok := k.spans.(*storedKernel); ok && len(stored.onGrids) == 1 && stored.onGrids[0].turning == nil {
		return stored.onGrids[0].feed
	}
	return nil
}

// repeatKernel copies each of a few layers to all that are wanted of it.
type repeatKernel struct {
	own    kernel
	copies []int
	layers int
}

func repeatLayers[T any](dst, own []T, copies []int) {
	size := len(dst) / len(copies)
	for i, from := range copies {
		copy(dst[i*size:], own[from*size:][:size])
	}
}

func (k *repeatKernel) eval(w *worker, chunk int, dst []float32) error {
	own := w.borrow(len(dst) / len(k.copies) * k.layers)
	err := w.eval(k.own, chunk, own)
	repeatLayers(dst, own, k.copies)
	return err
}

func (k *repeatKernel) markStored(rows []bool) {
	own := make([]bool, len(rows)/len(k.copies)*k.layers)
	k.own.markStored(own)
	repeatLayers(rows, own, k.copies)
}
