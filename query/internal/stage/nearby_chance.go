package stage

import (
	"fmt"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"isotach/field"
	"isotach/grid"
	"isotach/internal/memo"
	"isotach/internal/small"
	"isotach/query/internal/space"
	"isotach/query/request"
	"isotach/query/stats"
)

// This file speeds up the chance of an event nearby, such as ensemble="p>10" with neighbourhood="25km:max". The maximum
// exceeds a threshold if any neighbour does. So each member is tested first, and its answer is one bit of a uint32 word.
// The neighbourhood then ORs a few words, instead of taking a maximum for every member. Between stages, the words travel
// in float32 slices, so nothing may do arithmetic on them.

// membersInWord leaves a bit for stats.MissingFlag.
const membersInWord = 31

func wordsOf(values []float32) []uint32 { return arrow.GetData[uint32](arrow.GetBytes(values)) }

// testMembersFirst returns a quicker stage with the same result as s, or s itself if this file's method does not apply.
func testMembersFirst(s *ensembleStage, where space.Space) Stage {
	around, ok := s.input.(neighbourhoodStage)
	if !ok || where == nil || !where.Places().IsMap() || space.IsRegridded(where) { // words cannot be interpolated
		return s
	}
	n := around.operator.(neighbourhood)
	if slices.ContainsFunc(s.statistics, func(event stats.Statistic) bool {
		return (n.Statistic != request.ReduceMax || !event.IsMetByHigh()) && (n.Statistic != request.ReduceMin || !event.IsMetByLow())
	}) {
		return s
	}
	flags := &flagStage{input: around.inputs[0], inputCost: CostOf(around.inputs[0]), members: s.members, events: s.statistics}
	nearby := *around.marginStage
	nearby.operator, nearby.inputs = anyNearby{n}, []Stage{flags}
	return &countFlagsStage{flags, &nearby, s}
}

// flagStage tests each member for each event, and packs the answers into words. A selection asks for the words in place
// of members: all those of the first event, then those of the next.
type flagStage struct {
	input     Stage
	inputCost Cost
	members   []field.Member
	events    []stats.Statistic
}

func (s *flagStage) wordsOfEvent() int { return small.CeilDiv(len(s.members), membersInWord) }
func (s *flagStage) words() int        { return len(s.events) * s.wordsOfEvent() }

func (s *flagStage) String() string {
	return fmt.Sprintf("test %d members for %s", len(s.members), listStatistics(s.events))
}

func (s *flagStage) Inputs() []Stage      { return []Stage{s.input} }
func (s *flagStage) Cost(input Cost) Cost { return input.Folded(len(s.members), s.words()) }

type flagKernel struct {
	*flagStage
	folding
	// rows is the number of rows of each word: levels times samples.
	rows int
}

func (s *flagStage) Prepare(j *Job, want Selection) (_ Kernel, err error) {
	k, stateRows := &flagKernel{flagStage: s, rows: want.rows() / s.words()}, want.rows()
	want.Layers = want.Layers[:len(want.Layers)/s.words()]
	k.folding, err = j.fold(k, s.input, s.inputCost, want.ofMembers(s.members), stateRows)
	return k, err
}

// MarkStored gets the rows of just one word, because countFlagsKernel passes on the rows of its result.
func (k *flagKernel) MarkStored(rows []bool) { markAnyMember(k.batches, len(k.members), rows) }

func (k *flagKernel) Start(s *state) { clear(small.Resize(&s.values, k.words()*k.rows*s.places)) }

func (k *flagKernel) Add(w *Worker, s *state, b *Batch, chunk int) error {
	values := w.Borrow(b.Rows() * s.places)
	if err := w.Eval(b.Kernel, chunk, values); err != nil {
		return err
	}
	for i := range b.Rows() {
		member, row := (b.FirstRow+i)/k.rows, (b.FirstRow+i)%k.rows
		for e, event := range k.events {
			word := e*k.wordsOfEvent() + member/membersInWord
			event.Flag(wordsOf(s.values[(word*k.rows+row)*s.places:][:s.places]), values[i*s.places:], 1<<(member%membersInWord))
		}
	}
	return nil
}

func (k *flagKernel) finish(_ *Worker, s *state, dst []float32) { copy(dst, s.values) }

// anyNearby gives each cell the flags of all its neighbours. Only the cell's own word says whether it is missing.
type anyNearby struct{ neighbourhood }

func (n anyNearby) String() string { return fmt.Sprintf("anywhere within %g km", n.Kilometres) }

func (n anyNearby) on(g *grid.Grid, f *space.Frame, cache *memo.Cache) func(*Worker, []float32, [][]float32) {
	p := space.Remember(cache, f, func() (*windowPlan, int) { return n.plan(g, f) })
	return func(w *Worker, dst []float32, inputs [][]float32) {
		windows := w.Borrow((p.doublings + 1) * f.Size)
		own, present, merged := wordsOf(inputs[0]), wordsOf(windows), wordsOf(dst)
		for i, word := range own {
			present[i] = word &^ stats.MissingFlag
		}
		p.gather(dst, windows, mergeFlags, false)
		for i, word := range own {
			merged[i] |= word & stats.MissingFlag
		}
	}
}

func mergeFlags(dst, src []float32) {
	to, from := wordsOf(dst), wordsOf(src[:len(dst)])
	for i := range to {
		to[i] |= from[i]
	}
}

// countFlagsStage counts the bits that are set. It replaces an ensembleStage, so it too gives the rows of each event in turn.
type countFlagsStage struct {
	flags  *flagStage
	nearby *marginStage
	// plain gives the same without the rewrite. It serves a request that reads this one at other places.
	plain Stage
}

func (s *countFlagsStage) String() string  { return "count the members that meet each condition" }
func (s *countFlagsStage) Inputs() []Stage { return []Stage{s.nearby} }

// Cost leaves out the margin's scratch, so that a batch can have many times. Consecutive periods then share the running
// totals that they are differences of.
func (s *countFlagsStage) Cost(input Cost) Cost {
	input.Scratch = s.flags.words() + len(s.flags.events)
	return input
}

type countFlagsKernel struct {
	*flagStage
	Kernel
}

func (s *countFlagsStage) Prepare(j *Job, want Selection) (Kernel, error) {
	if on, err := want.Space.On(j.Ctx, s.nearby.grid, false); err != nil || !space.TakesCellsAsTheyAre(on) {
		return s.plain.Prepare(j, want)
	}
	nearby, err := s.nearby.Prepare(j, want.ofMembers(make([]field.Member, s.flags.words())))
	return &countFlagsKernel{s.flags, nearby}, err
}

func (k *countFlagsKernel) Eval(w *Worker, chunk int, dst []float32) error {
	values, size := w.Borrow(k.wordsOfEvent()*len(dst)), len(dst)/len(k.events)
	if err := w.Eval(k.Kernel, chunk, values); err != nil {
		return err
	}
	for event := range k.events {
		words, chances := wordsOf(values[event*k.wordsOfEvent()*size:][:k.wordsOfEvent()*size]), dst[event*size:][:size]
		for i := range chances {
			meeting, all := 0, uint32(0)
			for at := i; at < len(words); at += size {
				meeting, all = meeting+bits.OnesCount32(words[at]), all|words[at]
			}
			if chances[i] = float32(meeting) / float32(len(k.members)); all&stats.MissingFlag != 0 {
				chances[i] = stats.Missing
			}
		}
	}
	return nil
}
