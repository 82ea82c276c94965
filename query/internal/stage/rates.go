package stage

import (
	"isotach/fault"
	"isotach/field"
	"isotach/field/units"
	"isotach/query/stats"
)

// This file gives a sum as its mean rate, and a mean rate as its sum: ssrd in W m-2, or prate in mm.

// periodPower is the power of its period, in seconds, by which a value is multiplied: -1, 0 or 1.
type periodPower int

// byPeriod returns the units to convert to, and whether to multiply or divide by the period afterwards. For example, a
// sum in J m-2 that is wanted in W m-2 is divided.
func byPeriod(name string, statistic field.Statistic, from, wanted string) (to string, power periodPower, err error) {
	fits := func(to string) bool {
		_, _, err := units.Conversion(from, to)
		return err == nil
	}
	// In units, everything after a slash divides, so the factor s goes in front.
	switch amount, rate := "s "+wanted, wanted+"/s"; {
	case from == wanted || fits(wanted):
	case statistic == field.Sum && fits(amount):
		return amount, -1, nil
	case statistic == field.Mean && fits(rate):
		return rate, 1, nil
	case fits(rate):
		return "", 0, fault.Invalid.Errorf(`%s is no mean over a period, so it has no sum in %s; over="24h:integral" adds a rate up`, name, wanted)
	}
	return wanted, 0, nil
}

// of returns the statistic of a value after it has been multiplied.
func (p periodPower) of(statistic field.Statistic) field.Statistic {
	return [...]field.Statistic{field.Mean, statistic, field.Sum}[p+1]
}

func (p periodPower) apply(input Stage) Stage {
	if p == 0 {
		return input
	}
	return &periodStage{input, p}
}

// periodStage multiplies or divides each value by its period. A value that covers no time has no rate.
type periodStage struct {
	input Stage
	power periodPower
}

func (s *periodStage) String() string {
	if s.power < 0 {
		return "divide by the period"
	}
	return "multiply by the period"
}

func (s *periodStage) Inputs() []Stage      { return []Stage{s.input} }
func (s *periodStage) Cost(input Cost) Cost { return input }

func (s *periodStage) Prepare(j *Job, want Selection) (_ Kernel, err error) {
	k := &periodKernel{factors: make([]float64, len(want.Samples)), rows: want.rows()}
	for i, at := range want.Samples {
		switch {
		case s.power > 0:
			k.factors[i] = float64(at.Period)
		case at.Period > 0:
			k.factors[i] = 1 / float64(at.Period)
		default:
			k.factors[i] = float64(stats.Missing)
		}
	}
	k.Kernel, err = s.input.Prepare(j, want)
	return k, err
}

type periodKernel struct {
	Kernel
	factors []float64 // of each sample
	rows    int
}

func (k *periodKernel) Eval(w *Worker, chunk int, dst []float32) error {
	err := w.Eval(k.Kernel, chunk, dst)
	for row, n := 0, len(dst)/k.rows; row < k.rows; row++ {
		conversion{factor: k.factors[row%len(k.factors)]}.Apply(dst[row*n:][:n])
	}
	return err
}
