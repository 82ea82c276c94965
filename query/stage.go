package query

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unsafe"

	"isotach/field"
	"isotach/grid"
)

// stage is a node of a plan. It makes the values of one column from those of its inputs.
type stage interface {
	// prepare asks the inputs for what a selection needs of them, and returns the kernel that computes it.
	// It reads the catalogue, but no values. A job prepares its stages on one goroutine.
	prepare(j *job, want selection) (kernel, error)
	inputs() []stage
	// cost says what a row takes, given what a row of all the inputs together takes.
	cost(inputs cost) cost
	// String is the stage's line in an explanation.
	String() string
}

// kernel computes a selection, one chunk of places at a time. Several workers may use it at once.
type kernel interface {
	// eval fills dst with a row for each layer and sample, of a value for each place in a chunk.
	eval(w *worker, chunk int, dst []float32) error
	// markStored sets the flag of each row for which something is stored. A table leaves the others out.
	markStored(rows []bool)
}

// layer is one member on one level.
type layer struct {
	member field.Member
	level  field.Level
}

// selection is a part of a column: every layer at every sample, in some bands of a space. Its rows go layer by layer.
type selection struct {
	layers  []layer
	samples []sample
	space   chunking
	bands   interval
	// members is how many the whole slab reads. They share the tiles of the series layout.
	members int
}

func (s *selection) rows() int { return len(s.layers) * len(s.samples) }

// cut returns some of the layers at some of the samples.
func (s selection) cut(layers, samples interval) selection {
	s.layers, s.samples = s.layers[layers.from:layers.to], s.samples[samples.from:samples.to]
	return s
}

func (s *selection) equal(other *selection) bool {
	return s.space == other.space && s.bands == other.bands && slices.Equal(s.layers, other.layers) && slices.Equal(s.samples, other.samples)
}

// layersOf returns each member on each level.
func layersOf(members []field.Member, levels []field.Level) []layer {
	layers := make([]layer, 0, len(members)*len(levels))
	for _, member := range members {
		for _, level := range levels {
			layers = append(layers, layer{member, level})
		}
	}
	return layers
}

// cost is what one row of a stage takes. It decides the sizes of slabs and batches, and never a value.
type cost struct {
	// scratch is rows of a worker's memory.
	scratch int
	// fields is the stored fields that are read. direct counts those of them that no stage reads in batches of its own.
	fields, direct int
	// buffered is rows that are kept for as long as the slab is.
	buffered int
}

func (c cost) plus(other cost) cost {
	return cost{c.scratch + other.scratch, c.fields + other.fields, c.direct + other.direct, c.buffered + other.buffered}
}

// folded is the cost of a row that folds so many rows of its input, in batches, into a state of some rows.
func (c cost) folded(rows, state int) cost {
	const most = 1 << 40 // far past every limit, and far from overflow
	return cost{scratch: state, fields: min(most, c.fields*rows), buffered: min(most, c.buffered*rows)}
}

// scratchBytes is what a worker needs to make one row in a space.
func (c cost) scratchBytes(where chunking) int64 {
	perPlace := 4 * int64(c.scratch)
	if c.buffered > 0 {
		perPlace += int64(unsafe.Sizeof(total{}))
	}
	return perPlace * int64(where.widest())
}

// costOf adds up the costs of some stages. A stage that several of them use counts once.
func costOf(stages ...stage) cost { return sumCosts(stages, map[stage]bool{}) }

func sumCosts(stages []stage, seen map[stage]bool) (total cost) {
	for _, s := range stages {
		if !seen[s] {
			seen[s] = true
			total = total.plus(s.cost(sumCosts(s.inputs(), seen)))
		}
	}
	return total
}

// walk visits a stage and those below it, each once. It passes over the inputs of one for which visit returns false.
func walk(s stage, seen map[stage]bool, visit func(stage) bool) {
	if seen[s] {
		return
	}
	if seen[s] = true; visit(s) {
		for _, in := range s.inputs() {
			walk(in, seen, visit)
		}
	}
}

// gridded is a stage that takes its values from cells of some grids, whatever lies below it.
type gridded interface{ grids() []*grid.Grid }

// gridsOf returns the grids on which a stage will lay the space that it is asked for.
func gridsOf(s stage) (grids []*grid.Grid) {
	walk(s, map[stage]bool{}, func(below stage) bool {
		on, ok := below.(gridded)
		if ok {
			for _, g := range on.grids() {
				grids = withGrid(grids, g)
			}
		}
		return !ok
	})
	return grids
}

// checkLiesOn finds at once, and not in mid-stream, a grid of a stage on which a space cannot lie.
func checkLiesOn(ctx context.Context, where chunking, s stage) error {
	for _, g := range gridsOf(s) {
		if _, err := where.on(ctx, g, false); err != nil {
			return err
		}
	}
	return nil
}

// reduction is a stage with one input, which can do the same to another. So the truth is reduced as its forecast is.
type reduction interface {
	stage
	of(ctx context.Context, input stage) (stage, error)
}

// substitute returns the stages from top down to old, with another stage in place of that.
func substitute(ctx context.Context, top, old, other stage) (stage, error) {
	if top == old {
		return other, nil
	}
	below, err := substitute(ctx, top.inputs()[0], old, other)
	if err != nil {
		return nil, err
	}
	return top.(reduction).of(ctx, below)
}

// drawTree writes a line for each stage, with its inputs indented below it.
func drawTree(text *strings.Builder, s stage, depth int, drawn map[stage]bool) {
	fmt.Fprintf(text, "%s%s", strings.Repeat("  ", depth), s)
	if drawn[s] && len(s.inputs()) > 0 {
		text.WriteString(" (as above)\n")
		return
	}
	drawn[s] = true
	text.WriteString("\n")
	for _, in := range s.inputs() {
		drawTree(text, in, depth+1, drawn)
	}
}
