// Package stage has the tree of stages that a plan is made of, and a file for each operator.
package stage

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unsafe"

	"isotach/field"
	"isotach/grid"
	"isotach/internal/small"
	"isotach/query/internal/space"
	"isotach/query/internal/timeline"
)

// Stage is a node of a plan. It makes the values of one column from those of its inputs.
type Stage interface {
	// Prepare asks the inputs for what a selection needs of them, and returns the kernel that computes it.
	// It reads the catalogue, but no values. A job prepares its stages on one goroutine.
	Prepare(j *Job, want Selection) (Kernel, error)
	Inputs() []Stage
	// Cost returns the cost of one row of the stage, given that of one row of all its inputs together.
	Cost(inputs Cost) Cost
	// String is the stage's line in an explanation.
	String() string
}

// Kernel computes a selection, one chunk of places at a time. Several workers may use it at once.
type Kernel interface {
	// Eval fills dst with a row for each layer and sample, of a value for each place in a chunk.
	Eval(w *Worker, chunk int, dst []float32) error
	// MarkStored sets the flag of each row for which something is stored. A table leaves the others out.
	MarkStored(rows []bool)
}

// layer is one member on one level.
type layer struct {
	member field.Member
	level  field.Level
}

// Selection is a part of a column: every layer at every sample, in some bands of a space. Its rows go layer by layer.
type Selection struct {
	Layers  []layer
	Samples []timeline.Sample
	Space   space.Chunking
	Bands   small.Interval
	// Members is the number of members in the whole slab. The choice of layout needs it, as members share series tiles.
	Members int
}

func (s *Selection) rows() int { return len(s.Layers) * len(s.Samples) }

// Cut returns some of the layers at some of the samples.
func (s Selection) Cut(layers, samples small.Interval) Selection {
	s.Layers, s.Samples = s.Layers[layers.From:layers.To], s.Samples[samples.From:samples.To]
	return s
}

// ofMembers returns the same levels for each of the given members. The selection must have just one member.
func (s Selection) ofMembers(members []field.Member) Selection {
	s.Layers, s.Members = LayersOf(members, small.Collect(s.Layers, func(l layer) field.Level { return l.level })), len(members)
	return s
}

func (s *Selection) equal(other *Selection) bool {
	return s.Space == other.Space && s.Bands == other.Bands && slices.Equal(s.Layers, other.Layers) && slices.Equal(s.Samples, other.Samples)
}

// LayersOf returns each member on each level.
func LayersOf(members []field.Member, levels []field.Level) []layer {
	layers := make([]layer, 0, len(members)*len(levels))
	for _, member := range members {
		for _, level := range levels {
			layers = append(layers, layer{member, level})
		}
	}
	return layers
}

// Cost is what one row of a stage takes. It decides the sizes of slabs and batches, and never a value.
type Cost struct {
	// Scratch is the number of rows that a worker holds in memory.
	Scratch int
	// Fields is the number of stored fields that are read. Direct counts those that are read all at once, and not batch
	// by batch in a reduction further down.
	Fields, Direct int
	// Buffered is the number of rows that stay in memory for as long as the slab does, such as means over areas.
	Buffered int
}

func (c Cost) Plus(other Cost) Cost {
	return Cost{c.Scratch + other.Scratch, c.Fields + other.Fields, c.Direct + other.Direct, c.Buffered + other.Buffered}
}

// Folded returns the cost of one row of a reduction. That reads rows rows of its input in batches, and holds state rows
// meanwhile. For example, a mean of 51 members reads 51.
func (c Cost) Folded(rows, state int) Cost {
	const most = 1 << 40 // far past every limit, and far from overflow
	return Cost{Scratch: state, Fields: min(most, c.Fields*rows), Buffered: min(most, c.Buffered*rows)}
}

// ScratchBytes is what a worker needs to make one row in a space.
func (c Cost) ScratchBytes(where space.Chunking) int64 {
	perPlace := 4 * int64(c.Scratch)
	if c.Buffered > 0 {
		perPlace += int64(unsafe.Sizeof(total{}))
	}
	return perPlace * int64(where.Widest())
}

// CostOf adds up the costs of some stages. A stage that several of them use counts once.
func CostOf(stages ...Stage) Cost { return sumCosts(stages, map[Stage]bool{}) }

func sumCosts(stages []Stage, seen map[Stage]bool) (total Cost) {
	for _, s := range stages {
		if !seen[s] {
			seen[s] = true
			total = total.Plus(s.Cost(sumCosts(s.Inputs(), seen)))
		}
	}
	return total
}

// Walk visits a stage and those below it, each once. It passes over the inputs of one for which visit returns false.
func Walk(s Stage, seen map[Stage]bool, visit func(Stage) bool) {
	if seen[s] {
		return
	}
	if seen[s] = true; visit(s) {
		for _, in := range s.Inputs() {
			Walk(in, seen, visit)
		}
	}
}

// gridded is a stage that names the grids from whose cells it takes values. GridsOf does not look below it.
type gridded interface{ Grids() []*grid.Grid }

// GridsOf returns the grids on which a stage will lay the space that it is asked for.
func GridsOf(s Stage) (grids []*grid.Grid) {
	Walk(s, map[Stage]bool{}, func(below Stage) bool {
		on, ok := below.(gridded)
		if ok {
			for _, g := range on.Grids() {
				grids = grid.With(grids, g)
			}
		}
		return !ok
	})
	return grids
}

// CheckLiesOn checks that the places can be read on each grid of a stage, so that a request fails in planning and not in
// mid-stream.
func CheckLiesOn(ctx context.Context, where space.Chunking, s Stage) error {
	for _, g := range GridsOf(s) {
		if _, err := where.On(ctx, g, false); err != nil {
			return err
		}
	}
	return nil
}

// reduction is a stage with one input that can be copied onto another input. Verification uses that to reduce the truth
// just as it does the forecast.
type reduction interface {
	Stage
	of(ctx context.Context, input Stage) (Stage, error)
}

// Substitute copies the chain of reductions from top down to old, and puts other in the place of old.
func Substitute(ctx context.Context, top, old, other Stage) (Stage, error) {
	if top == old {
		return other, nil
	}
	below, err := Substitute(ctx, top.Inputs()[0], old, other)
	if err != nil {
		return nil, err
	}
	return top.(reduction).of(ctx, below)
}

// DrawTree writes a line for each stage, with its inputs indented below it.
func DrawTree(text *strings.Builder, s Stage, depth int, drawn map[Stage]bool) {
	fmt.Fprintf(text, "%s%s", strings.Repeat("  ", depth), s)
	if drawn[s] && len(s.Inputs()) > 0 {
		text.WriteString(" (as above)\n")
		return
	}
	drawn[s] = true
	text.WriteString("\n")
	for _, in := range s.Inputs() {
		DrawTree(text, in, depth+1, drawn)
	}
}
