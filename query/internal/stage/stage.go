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
	// Cost says what a row takes, given what a row of all the inputs together takes.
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
	// Members is how many the whole slab reads. They share the tiles of the series layout.
	Members int
}

func (s *Selection) rows() int { return len(s.Layers) * len(s.Samples) }

// Cut returns some of the layers at some of the samples.
func (s Selection) Cut(layers, samples small.Interval) Selection {
	s.Layers, s.Samples = s.Layers[layers.From:layers.To], s.Samples[samples.From:samples.To]
	return s
}

// ofMembers returns the selection for each of some members, in place of the one that it has.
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
	// Scratch is rows of a worker's memory.
	Scratch int
	// Fields is the stored fields that are read. direct counts those of them that no stage reads in batches of its own.
	Fields, Direct int
	// Buffered is rows that are kept for as long as the slab is.
	Buffered int
}

func (c Cost) Plus(other Cost) Cost {
	return Cost{c.Scratch + other.Scratch, c.Fields + other.Fields, c.Direct + other.Direct, c.Buffered + other.Buffered}
}

// Folded is the cost of a row that folds so many rows of its input, in batches, into a state of some rows.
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

// gridded is a stage that takes its values from cells of some grids, whatever lies below it.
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

// CheckLiesOn finds at once, and not in mid-stream, a grid of a stage on which a space cannot lie.
func CheckLiesOn(ctx context.Context, where space.Chunking, s Stage) error {
	for _, g := range GridsOf(s) {
		if _, err := where.On(ctx, g, false); err != nil {
			return err
		}
	}
	return nil
}

// reduction is a stage with one input, which can do the same to another. So the truth is reduced as its forecast is.
type reduction interface {
	Stage
	of(ctx context.Context, input Stage) (Stage, error)
}

// Substitute returns the stages from top down to old, with another stage in place of that.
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
