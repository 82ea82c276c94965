package stage

import (
	"iter"
	"math"
	"slices"
	"strings"
	"sync"

	"isotach/fault"
	"isotach/field"
	"isotach/internal/small"
	"isotach/query/expr"
	"isotach/query/internal/space"
	"isotach/query/internal/timeline"
	"isotach/query/request"
	"isotach/query/stats"
)

// coordinate is an operand of an expression that follows from where and when a value is, and is not stored.
type coordinate struct {
	units string
	// timed is set if it changes with time, and periodic if it depends on the value's period.
	timed, periodic bool
	// degree is as in timeline.ColumnTimes.
	degree float64
	// prepare returns a function that fills one row for each sample. All layers share those rows.
	prepare func(want *Selection) (fillRows, error)
}

type fillRows func(w *Worker, chunk int, rows []float32)

const (
	periodHours = "period_hours"
	levelName   = "level"
)

var coordinates = map[string]*coordinate{
	"lat": {units: "degree", prepare: byPosition(func(lat, _ float64) float64 { return lat })},
	// Longitudes always run from -180 to 180, so that a cell has the same value in every box.
	"lon":          {units: "degree", prepare: byPosition(func(_, lon float64) float64 { return lon - 360*math.Floor((lon+180)/360) })},
	"lead_hours":   {units: "h", timed: true, prepare: bySample(func(at timeline.Sample) field.Seconds { return at.Lead })},
	periodHours:    {units: "h", timed: true, periodic: true, degree: 1, prepare: bySample(func(at timeline.Sample) field.Seconds { return at.Period })},
	expr.CosZenith: {units: "1", timed: true, periodic: true, prepare: prepareCosZenith},
	levelName:      {},
}

// findCoordinate returns the coordinate of that name, or nil if there is none.
func findCoordinate(name string) *coordinate {
	if column, found := strings.CutPrefix(name, request.PointPrefix); found {
		return &coordinate{prepare: func(want *Selection) (fillRows, error) { return preparePointColumn(want, column) }}
	}
	return coordinates[name]
}

func bySample(of func(timeline.Sample) field.Seconds) func(*Selection) (fillRows, error) {
	return func(want *Selection) (fillRows, error) {
		return func(_ *Worker, _ int, rows []float32) {
			n := len(rows) / len(want.Samples)
			for i, at := range want.Samples {
				small.Fill(rows[i*n:][:n], float32(of(at).Hours()))
			}
		}, nil
	}
}

// positionsIn returns a function that gives the n latitudes of a chunk's values, followed by their n longitudes.
func positionsIn(want *Selection) (func(w *Worker, chunk, n int) []float64, error) {
	locate := space.LocatorOf(want.Space, want.Bands)
	if locate == nil {
		return nil, fault.Invalid.Errorf("areas and groups of points have no position; use it before they are reduced")
	}
	return func(w *Worker, chunk, n int) []float64 {
		rows := small.Resize(&w.factors, 2*n)
		clear(rows)
		locate(chunk, rows[:n], rows[n:])
		return rows
	}, nil
}

func byPosition(of func(lat, lon float64) float64) func(*Selection) (fillRows, error) {
	return func(want *Selection) (fillRows, error) {
		positions, err := positionsIn(want)
		return func(w *Worker, chunk int, rows []float32) {
			n := len(rows) / len(want.Samples)
			at := positions(w, chunk, n)
			for i := range n {
				rows[i] = float32(of(at[i], at[n+i]))
			}
			repeatStart(rows, n)
		}, err
	}
}

func preparePointColumn(want *Selection, name string) (fillRows, error) {
	points, ok := want.Space.(*space.Points)
	if !ok {
		return nil, fault.Invalid.Errorf("it is a column of the key points, so it needs values that are at those points, and not yet reduced")
	}
	values, err := points.Column(name)
	return func(_ *Worker, chunk int, rows []float32) {
		for i, point := range points.InChunk(chunk) {
			rows[i] = float32(values[point])
		}
		repeatStart(rows, len(rows)/len(want.Samples))
	}, err
}

// repeatStart fills values with copies of the first n.
func repeatStart(values []float32, n int) {
	for ; n > 0 && n < len(values); n *= 2 {
		copy(values[n:], values[:n])
	}
}

// coordinateStage gives a coordinate at every layer. It is missing where the column has no sample.
type coordinateStage struct {
	*coordinate
	name string
}

func (s *coordinateStage) String() string  { return "work out " + s.name }
func (s *coordinateStage) Inputs() []Stage { return nil }
func (s *coordinateStage) Cost(Cost) Cost  { return Cost{Scratch: 1} }

func (s *coordinateStage) Prepare(j *Job, want Selection) (_ Kernel, err error) {
	k := &coordinateKernel{layers: want.Layers}
	if s.name == levelName {
		return k, nil
	}
	want.Layers = nil
	// Batches that differ only in their layers are prepared one after another, so a match is among the last few.
	for _, known := range j.coordinates[max(0, len(j.coordinates)-recentCoordinates):] {
		if known.name == s.name && known.want.equal(&want) {
			k.rows = known.remember(j)
			return k, nil
		}
	}
	k.rows = &coordinateRows{name: s.name, want: want}
	if k.rows.fill, err = s.prepare(&k.rows.want); err != nil {
		return nil, fault.Invalid.Keyf("variables", "%s: %w", s.name, err)
	}
	j.coordinates = append(j.coordinates, k.rows)
	return k, nil
}

// A job searches its last recentCoordinates coordinates for one to reuse, and caches at most maxRemembered values of them.
const recentCoordinates, maxRemembered = 16, 1 << 20

// coordinateRows is a coordinate at some samples, which is the same for every layer.
type coordinateRows struct {
	name string
	want Selection
	fill fillRows
	// chunks caches the values if several batches need them. Working out the sun's position takes far longer than
	// reading a field.
	chunks []rememberedChunk
}

type rememberedChunk struct {
	once   sync.Once
	values []float32
}

func (r *coordinateRows) remember(j *Job) *coordinateRows {
	count := r.want.Space.Count(r.want.Bands)
	size := 0
	for i := 0; i < count && r.chunks == nil && j.remembered+size <= maxRemembered; i++ {
		size += len(r.want.Samples) * r.want.Space.Destination(i, r.want.Bands).Size
	}
	if r.chunks == nil && j.remembered+size <= maxRemembered {
		r.chunks, j.remembered = make([]rememberedChunk, count), j.remembered+size
	}
	return r
}

func (r *coordinateRows) workOut(w *Worker, chunk int, rows []float32) {
	r.fill(w, chunk, rows)
	for i, n := 0, len(rows)/len(r.want.Samples); i < len(r.want.Samples); i++ {
		if r.want.Samples[i].Period == timeline.Absent {
			small.Fill(rows[i*n:][:n], stats.Missing)
		}
	}
}

type coordinateKernel struct {
	layers []layer
	rows   *coordinateRows // nil for the level
}

func (k *coordinateKernel) MarkStored(rows []bool) { small.Fill(rows, true) }

func (k *coordinateKernel) Eval(w *Worker, chunk int, dst []float32) error {
	size := len(dst) / len(k.layers)
	switch {
	case k.rows == nil:
		for i, l := range k.layers {
			small.Fill(dst[i*size:][:size], float32(l.level.Value))
		}
		return nil
	case k.rows.chunks == nil:
		k.rows.workOut(w, chunk, dst[:size])
	default:
		kept := &k.rows.chunks[chunk]
		kept.once.Do(func() { k.rows.workOut(w, chunk, small.Resize(&kept.values, size)) })
		copy(dst, kept.values)
	}
	repeatStart(dst, size)
	return nil
}

// checkCoordinates refuses a coordinate that the formula's values do not have, such as lead_hours for a static field.
func (f *Formula) checkCoordinates(cal *timeline.Calendar) error {
	for name, c := range f.coordinates() {
		switch {
		case c.timed && cal.Timeless:
			return fault.Invalid.Keyf("variables", "%s uses %s, but its fields are static and have no time", f.Name, name)
		case name == periodHours && !f.Times.Spanned():
			return fault.Invalid.Keyf("variables", "%s uses %s, but is an instant, which has no period", f.Name, name)
		case name == levelName && !f.Times.HasLevels():
			return fault.Invalid.Keyf("variables", "%s uses %s, but none of its variables has an axis of levels", f.Name, name)
		}
	}
	return nil
}

// CheckCoordinatesIn refuses, while planning, a coordinate that the places do not have, such as lat for areas.
func (f *Formula) CheckCoordinatesIn(where space.Space) error {
	for name, c := range f.coordinates() {
		if _, err := (&coordinateStage{c, name}).Prepare(&Job{}, Selection{Space: where}); err != nil {
			return err
		}
	}
	return nil
}

// coordinates yields the operands that are coordinates.
func (f *Formula) coordinates() iter.Seq2[string, *coordinate] {
	return func(yield func(string, *coordinate) bool) {
		for i, c := range f.operands {
			if c != nil && !yield(f.parsed.Inputs()[i], c) {
				return
			}
		}
	}
}

// LendTimes handles formulas that use only coordinates, such as cos_zenith(). Each borrows the times, members and cells
// of another variable of the request: the first that covers periods if the formula depends on the period, else the first
// instant.
func LendTimes(formulas []*Formula) {
	var lenders []Input
	for _, f := range formulas {
		lenders = append(lenders, slices.DeleteFunc(slices.Clone(f.Inputs), func(in Input) bool { return in.Source == nil })...)
	}
	for _, f := range formulas {
		if len(f.Inputs) > 0 || len(lenders) == 0 {
			continue
		}
		periodic := slices.ContainsFunc(f.operands, func(c *coordinate) bool { return c.periodic })
		in := lenders[max(0, slices.IndexFunc(lenders, func(in Input) bool { return !in.Static && (in.Statistic != field.Instant) == periodic }))]
		f.Inputs, f.Times.Own, f.Times.Inputs = []Input{in}, []*timeline.Source{in.Source}, []*timeline.Source{in.Source}
	}
}
