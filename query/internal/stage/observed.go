package stage

import (
	"isotach/field"
	"isotach/internal/small"
	"isotach/query/stats"
)

// Observed is a stage whose values come with the request. At sets the values of those points that have an observation at
// a valid time.
type Observed struct {
	Points int
	At     func(valid field.Time, values []float32)
}

func (*Observed) String() string  { return "take the observations" }
func (*Observed) Inputs() []Stage { return nil }
func (*Observed) Cost(Cost) Cost  { return Cost{Scratch: 1} }

type observedKernel struct {
	want   Selection
	points int
	values []float32 // samples by points
}

// Prepare expects a selection of one layer, as observations have no members or levels.
func (o *Observed) Prepare(j *Job, want Selection) (Kernel, error) {
	k := &observedKernel{want, o.Points, j.allocate(len(want.Samples) * o.Points)}
	small.Fill(k.values, stats.Missing)
	for i := 0; i < len(want.Samples) && !j.Dry; i++ {
		o.At(want.Samples[i].Valid(), k.values[i*o.Points:][:o.Points])
	}
	return k, nil
}

func (k *observedKernel) MarkStored(rows []bool) { small.Fill(rows, true) }

func (k *observedKernel) Eval(_ *Worker, chunk int, dst []float32) error {
	to := k.want.Space.Destination(chunk, k.want.Bands)
	for row := range k.want.Samples {
		for _, r := range to.Places {
			copy(dst[row*to.Size+int(r.From):], k.values[row*k.points+int(r.To):][:r.Length])
		}
	}
	return nil
}
