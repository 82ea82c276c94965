package stage

import (
	"slices"

	"isotach/field"
	"isotach/internal/small"
	"isotach/query/stats"
)

// This file works out the heights of hybrid levels from their temperatures, upwards from the ground.

const (
	// The gas constants of dry air and of water vapour, in J kg-1 K-1.
	dryGasConstant, vapourGasConstant = 287.0597, 461.5250
	// thickestLayer is the largest gap between levels, in hPa, across which the temperature is taken as linear. The
	// lowest level may lie at most a fifth of that above the ground.
	thickestLayer = 125
)

// hydrostatic returns the stage that gives the height of a hybrid level above the ground.
func (f *levelFinder) hydrostatic() Stage {
	t, q := f.fieldOnLevels(temperatureNames, "K"), f.fieldOnLevels(humidityNames, "1")
	if t == nil || slices.ContainsFunc(t.Noted.Levels, func(l field.Level) bool { return hybridOf(t, l) == nil }) {
		f.refuse("that takes gh or z on the same levels, or else t and q, from which they can be worked out")
		return nil
	}
	usual := func(l field.Level) float64 { h := hybridOf(t, l); return h.A/100 + h.B*1000 }
	s := &columnHeightsStage{levels: slices.Clone(t.Noted.Levels), surface: f.surfacePressure()}
	if usual(s.levels[0]) < usual(s.levels[len(s.levels)-1]) {
		slices.Reverse(s.levels)
	}
	below := 1000 + 0.8*thickestLayer
	for _, level := range s.levels {
		if below-usual(level) > thickestLayer {
			f.refuse("the height of level %s follows from t on the levels below it, and too few of those are stored", level)
		}
		below = usual(level)
	}
	if q == nil {
		f.refuse("moist air is lighter, so the heights of its levels take q as well as t; ingest that too")
	}
	s.inputs = []Stage{t, q, &levelStage{hybrid: t, scale: 0.01, surface: s.surface}}
	return &pickLevelStage{s}
}

// columnHeightsStage gives the geopotential heights of all levels of one member, from the lowest on. Between two
// levels, the virtual temperature is taken as linear in the logarithm of pressure, and below the lowest as constant.
type columnHeightsStage struct {
	levels []field.Level
	// inputs are the temperature, the specific humidity and the pressure.
	inputs  []Stage
	surface Stage
}

func (s *columnHeightsStage) String() string  { return "add up the thicknesses of the layers" }
func (s *columnHeightsStage) Inputs() []Stage { return s.inputs }

func (s *columnHeightsStage) Cost(inputs Cost) Cost {
	inputs.Scratch += len(s.levels) / 4 // all levels are held, but once for all those wanted
	return inputs
}

func (s *columnHeightsStage) Prepare(j *Job, want Selection) (_ Kernel, err error) {
	k := &columnHeightsKernel{levels: make([][3]Kernel, len(s.levels))}
	member := want.Layers[0].member
	for level := range k.levels {
		want.Layers = []layer{{member, s.levels[level]}}
		for i, input := range s.inputs {
			if k.levels[level][i], err = input.Prepare(j, want); err != nil {
				return nil, err
			}
		}
	}
	want.Layers = []layer{{member: member}}
	k.surface, err = j.share(s.surface, want)
	return k, err
}

type columnHeightsKernel struct {
	levels  [][3]Kernel
	surface Kernel
}

func (k *columnHeightsKernel) MarkStored(rows []bool) { small.Fill(rows, true) }

func (k *columnHeightsKernel) Eval(w *Worker, chunk int, dst []float32) error {
	n := len(dst) / len(k.levels)
	rows := [3][]float32{w.Borrow(n), w.Borrow(n), w.Borrow(n)}
	pressureBelow, virtualBelow, heightBelow := w.Borrow(n), w.Borrow(n), w.Borrow(n)
	clear(heightBelow)
	if err := w.Eval(k.surface, chunk, pressureBelow); err != nil {
		return err
	}
	for level, kernels := range k.levels {
		for i, input := range kernels {
			if err := w.Eval(input, chunk, rows[i]); err != nil {
				return err
			}
		}
		heights := dst[level*n:][:n]
		for i, t := range rows[0] {
			virtual, pressure := float32(t*(1+float32((vapourGasConstant/dryGasConstant-1)*rows[1][i]))), rows[2][i]
			if level == 0 {
				virtualBelow[i] = virtual
			}
			thickness := dryGasConstant / standardGravity / 2 * float64(virtual+virtualBelow[i]) * float64(stats.LogRatio(pressureBelow[i], pressure))
			heights[i], virtualBelow[i], pressureBelow[i] = heightBelow[i]+float32(thickness), virtual, pressure
		}
		heightBelow = heights
	}
	return nil
}

// pickLevelStage gives one level of a whole column, which is worked out once for all of them.
type pickLevelStage struct{ column *columnHeightsStage }

func (s *pickLevelStage) String() string       { return "take a level's height" }
func (s *pickLevelStage) Inputs() []Stage      { return []Stage{s.column} }
func (s *pickLevelStage) Cost(input Cost) Cost { return input }

func (s *pickLevelStage) Prepare(j *Job, want Selection) (Kernel, error) {
	index := slices.Index(s.column.levels, want.Layers[0].level)
	if index < 0 {
		return absentKernel{}, nil
	}
	want.Layers = []layer{{member: want.Layers[0].member}}
	all, err := j.share(s.column, want)
	return &statisticKernel{all, index, len(s.column.levels)}, err
}
