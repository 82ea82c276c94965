package stage

import (
	"math"
	"slices"

	"isotach/field"
	"isotach/internal/small"
	"isotach/query/stats"
)

// levelStage gives the pressure or height of the levels of one member. It reads that from a field, or computes it from a
// variable's hybrid coefficients as A + B * surface, or else takes the level's own value.
type levelStage struct {
	field  Stage
	hybrid *readStage
	// scale multiplies the level's own value, or its coefficient A.
	scale float64
	// surface is the surface pressure or the orography, or nil. ground is added to the coefficient B: 1 turns a height
	// above the ground into an altitude, and -1 does the reverse.
	surface Stage
	ground  float64
}

func (s *levelStage) String() string {
	if s.hybrid != nil {
		return "place the levels by their coefficients"
	}
	return "place the levels"
}

func (s *levelStage) Inputs() []Stage {
	return slices.DeleteFunc([]Stage{s.field, s.surface}, func(input Stage) bool { return input == nil })
}

func (s *levelStage) Cost(inputs Cost) Cost { return inputs.Plus(Cost{Scratch: 1}) }

func (s *levelStage) Prepare(j *Job, want Selection) (_ Kernel, err error) {
	k := &levelKernel{samples: len(want.Samples), terms: make([]field.Hybrid, want.rows())}
	for row := range k.terms {
		k.terms[row] = field.Hybrid{A: want.Layers[row/k.samples].level.Value * s.scale, B: s.ground}
	}
	switch {
	case s.field != nil:
		k.field, err = s.field.Prepare(j, want)
	case s.hybrid != nil:
		err = s.findCoefficients(j, want, k.terms)
	}
	if want.Layers = []layer{{member: want.Layers[0].member}}; err == nil && s.surface != nil {
		k.surface, err = j.share(s.surface, want)
	}
	return k, err
}

// findCoefficients takes each row's hybrid coefficients from the field that the row reads, as a model may change its
// levels between runs.
func (s *levelStage) findCoefficients(j *Job, want Selection, terms []field.Hybrid) error {
	read := s.hybrid
	r, err := read.FindRecipes(j.Ctx, want.Samples, read.rule, read.scattered)
	if err != nil {
		return err
	}
	fields := (&storedOrigin{Source: read.Source}).findFields(want.Layers, r.Spans)
	for row := range terms {
		span := row % len(want.Samples)
		terms[row].A = math.NaN()
		if own := r.TermsOf(span); own.Len() == 0 {
			continue
		} else if !r.Direct {
			span = r.Sources[own.From]
		}
		if stored := fields[row/len(want.Samples)*len(r.Spans)+span]; stored != nil && stored.Hybrid != nil {
			terms[row] = field.Hybrid{A: stored.Hybrid.A * s.scale, B: stored.Hybrid.B + s.ground}
		}
	}
	return nil
}

type levelKernel struct {
	field   Kernel
	surface *sharedKernel
	samples int
	terms   []field.Hybrid // of each row
}

func (k *levelKernel) MarkStored(rows []bool) { small.Fill(rows, true) }

func (k *levelKernel) Eval(w *Worker, chunk int, dst []float32) (err error) {
	n := len(dst) / len(k.terms)
	var surface []float32
	if k.field != nil {
		err = w.Eval(k.field, chunk, dst)
	}
	if err == nil && k.surface != nil {
		surface, err = k.surface.values(w, chunk, k.samples*n)
	}
	for row := 0; err == nil && row < len(k.terms); row++ {
		switch out, t := dst[row*n:][:n], k.terms[row]; {
		case k.field != nil && surface == nil:
		case k.field != nil:
			stats.Combine(out, [][]float32{out, surface[row%k.samples*n:]}, []float64{1, t.B}, 0)
		case surface == nil:
			small.Fill(out, float32(t.A))
		default:
			stats.Combine(out, [][]float32{surface[row%k.samples*n:]}, []float64{t.B}, t.A)
		}
	}
	return err
}

// exponentialStage turns the logarithm of a pressure in Pa into that pressure in hPa.
type exponentialStage struct{ input Stage }

func (s *exponentialStage) String() string       { return "undo the logarithm" }
func (s *exponentialStage) Inputs() []Stage      { return []Stage{s.input} }
func (s *exponentialStage) Cost(input Cost) Cost { return input }

func (s *exponentialStage) Prepare(j *Job, want Selection) (Kernel, error) {
	input, err := s.input.Prepare(j, want)
	return exponentialKernel{input}, err
}

type exponentialKernel struct{ Kernel }

func (k exponentialKernel) Eval(w *Worker, chunk int, dst []float32) error {
	err := w.Eval(k.Kernel, chunk, dst)
	for i, value := range dst {
		dst[i] = float32(math.Exp(float64(value)) / 100)
	}
	return err
}
