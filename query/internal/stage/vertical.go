package stage

import (
	"fmt"
	"math"
	"sort"

	"isotach/fault"
	"isotach/field"
	"isotach/internal/small"
	"isotach/query/internal/space"
	"isotach/query/stats"
)

// verticalStage is the operator of the key vertical. It interpolates its input between the two stored levels round
// each that is wanted. The result is missing outside the column, and where either of those two is.
type verticalStage struct {
	input Stage
	// coordinate says where each of the input's levels lies, in the units of those that are wanted.
	coordinate  Stage
	levels      []field.Level
	kind        field.Kind
	logarithmic bool
	// The target level comes from the points' column of this name, or else from pinned, as in t[850], or else from each layer.
	column string
	pinned *float64
	// fixed has the coordinate of each level, if that is the same everywhere. Only the levels next to a target are then read.
	fixed []float64
	name  string
}

func (s *verticalStage) String() string {
	return fmt.Sprintf("interpolate in %s, from %d levels", s.name, len(s.levels))
}

func (s *verticalStage) Inputs() []Stage { return []Stage{s.input, s.coordinate} }

// Cost counts every level as read, but a chunk computes only those that lie near the levels wanted.
func (s *verticalStage) Cost(inputs Cost) Cost {
	const usualLevels = 4
	levels := len(s.levels)
	if s.fixed != nil {
		levels = 2
	}
	return Cost{inputs.Scratch * usualLevels, max(1, inputs.Fields/2) * levels, (inputs.Direct + 1) / 2 * levels, inputs.Buffered * levels}
}

func (s *verticalStage) Prepare(j *Job, want Selection) (_ Kernel, err error) {
	k := &verticalKernel{verticalStage: s, samples: len(want.Samples), rows: want.rows()}
	if s.column != "" {
		if k.points, k.ofPoints, err = s.levelsOfPoints(want.Space); err != nil {
			return nil, err
		}
	}
	for rest := want.Layers; len(rest) > 0; {
		member, p := rest[0].member, profile{}
		for ; len(rest) > 0 && rest[0].member == member; rest = rest[1:] {
			if p.targets = append(p.targets, rest[0].level.Value); s.pinned != nil {
				p.targets[len(p.targets)-1] = *s.pinned
			}
		}
		around := p.targets
		if k.points != nil {
			around = k.ofPoints
		}
		for _, level := range s.levelsAround(around) {
			want.Layers = []layer{{member, level}}
			var kernels [2]Kernel
			for i, input := range s.Inputs() {
				if kernels[i], err = input.Prepare(j, want); err != nil {
					return nil, err
				}
			}
			p.levels = append(p.levels, kernels)
		}
		k.profiles = append(k.profiles, p)
	}
	return k, nil
}

func (s *verticalStage) levelsOfPoints(where space.Chunking) (*space.Points, []float64, error) {
	points, ok := where.(*space.Points)
	if !ok {
		return nil, nil, fault.Invalid.Keyf("level", "each point has a level of its own, so the values must be taken at those points; "+
			"take derivatives and neighbourhoods on levels first, and give the points in a then")
	}
	levels, err := points.Column(s.column)
	return points, levels, fault.Blame("level", err)
}

// levelsAround returns at least two levels, among which are the neighbours of each target.
func (s *verticalStage) levelsAround(targets []float64) []field.Level {
	levels := s.levels
	if s.fixed != nil {
		needed := make([]bool, len(levels))
		for _, target := range targets {
			above := sort.Search(len(levels), func(i int) bool { return float32(s.fixed[i]) >= float32(target) })
			small.Fill(needed[max(0, above-1):min(len(levels), above+1)], true)
		}
		levels = nil
		for i, level := range s.levels {
			if needed[i] {
				levels = append(levels, level)
			}
		}
	}
	if len(levels) == 1 {
		return []field.Level{levels[0], levels[0]}
	}
	return levels
}

type verticalKernel struct {
	*verticalStage
	profiles      []profile
	samples, rows int
	points        *space.Points
	ofPoints      []float64
}

// profile is one member's column. Each level has a kernel for its values and one for its coordinate, with a row for each sample.
type profile struct {
	targets []float64
	levels  [][2]Kernel
}

const valuesOfLevel, coordinateOfLevel = 0, 1

func (k *verticalKernel) MarkStored(rows []bool) {
	clear(rows)
	own := make([]bool, k.samples)
	for _, p := range k.profiles {
		for _, level := range p.levels {
			level[valuesOfLevel].MarkStored(own)
			for i, stored := range own {
				rows[i] = rows[i] || stored
			}
		}
		for range p.targets[1:] {
			copy(rows[k.samples:], rows[:k.samples])
			rows = rows[k.samples:]
		}
		rows = rows[k.samples:]
	}
}

func (k *verticalKernel) Eval(w *Worker, chunk int, dst []float32) error {
	size := len(dst) / k.rows * k.samples
	targets, borrowed := w.Borrow(size), w.borrowed
	c := sounding{w: w, chunk: chunk, size: size}
	for _, p := range k.profiles {
		c.kernels, c.rows = p.levels, small.Resize(&w.keep(k).rows, len(p.levels))
		clear(c.rows)
		for _, target := range p.targets {
			if k.points == nil {
				small.Fill(targets, float32(target))
			} else {
				for i, point := range k.points.InChunk(chunk) {
					targets[i] = float32(k.ofPoints[point])
				}
				repeatStart(targets, size/k.samples)
			}
			c.interpolate(dst[:size], targets, k.verticalStage)
			dst = dst[size:]
		}
		if w.borrowed = borrowed; c.err != nil {
			return c.err
		}
	}
	return nil
}

// sounding is a profile in one chunk. It computes a level when that is first looked at, which most never are.
type sounding struct {
	w           *Worker
	chunk, size int
	kernels     [][2]Kernel
	rows        [][2][]float32
	err         error
}

func (c *sounding) row(level, which int) []float32 {
	row := &c.rows[level][which]
	if *row == nil {
		if *row = c.w.Borrow(c.size); c.err == nil {
			c.err = c.w.Eval(c.kernels[level][which], c.chunk, *row)
		}
	}
	return *row
}

// interpolate fills dst with the values at the targets, and overwrites the targets.
func (c *sounding) interpolate(dst, targets []float32, s *verticalStage) {
	var others func(from, to, part float32) float32
	if s.kind != field.Continuous {
		others = func(from, to, part float32) float32 { return blend(from, to, float64(part), s.kind) }
	}
	small.Fill(dst, stats.Missing)
	for i, guess, found := 0, (len(c.rows)-2)/2, false; i < len(targets); i++ {
		if stats.IsMissing(targets[i]) {
			continue
		}
		if guess, found = c.find(i, targets[i], guess); found {
			layer := stats.Layer{
				Tops: c.row(guess, coordinateOfLevel), Bottoms: c.row(guess+1, coordinateOfLevel),
				AtTop: c.row(guess, valuesOfLevel), AtBottom: c.row(guess+1, valuesOfLevel), Logarithmic: s.logarithmic,
			}
			// A target on a level has that level's value, even if the coordinate of its neighbour is missing.
			switch targets[i] {
			case layer.Tops[i]:
				dst[i] = layer.AtTop[i]
			case layer.Bottoms[i]:
				dst[i] = layer.AtBottom[i]
			}
			layer.Interpolate(dst, targets, i, others)
		}
	}
}

// find returns the level such that x lies between it and the next level, at one place. It tries the guess and its
// neighbour, and then bisects. The coordinate may rise or fall with the levels.
func (c *sounding) find(place int, x float32, guess int) (level int, found bool) {
	at := func(level int) float32 { return c.row(level, coordinateOfLevel)[place] }
	first, last := 0, len(c.rows)-2
	for level, step := guess, 1; ; step = 0 {
		a, b := at(level), at(level+1)
		switch {
		case stats.IsBetween(a, x, b):
			return level, true
		case a == b && at(0) == a && at(len(c.rows)-1) == a: // all levels are alike, as in the padding of a chunk
			return guess, false
		case !(a < b || a > b): // a is equal to b, or one is missing, so bisection has no direction
			for level := range len(c.rows) - 1 {
				if a, b := at(level), at(level+1); stats.IsBetween(a, x, b) || a == x || b == x {
					return level, true
				}
			}
			return guess, false
		case (x > b) == (b > a):
			first = level + 1
		default:
			last = level - 1
		}
		switch {
		case first > last:
			return level, false
		case step == 0:
			level = (first + last) / 2
		default:
			level = max(first, min(last, level))
		}
	}
}

// blend interpolates between two values, with part from 0 to 1: linearly, as vectors for directions, and to the nearer
// for categories.
func blend(from, to float32, part float64, kind field.Kind) float32 {
	switch {
	case kind == field.Continuous:
		return float32(float64(from) + float64(part*(float64(to)-float64(from))))
	case kind == field.Direction:
		sinFrom, cosFrom := math.Sincos(stats.Radians(from))
		sinTo, cosTo := math.Sincos(stats.Radians(to))
		return stats.Bearing(sinFrom+float64(part*(sinTo-sinFrom)), cosFrom+float64(part*(cosTo-cosFrom)))
	case part > 0.5:
		return to
	}
	return from
}
