package demo

import (
	"math"
	"math/rand/v2"
)

// texture is a smooth random field of unit variance that wraps around the globe.
type texture []float32

// newTexture sums waves that have between least and most crests around a circle.
func newTexture(random *rand.Rand, least, most float64) texture {
	const waves = 48
	t := make(texture, cells)
	var cosines, sines [cols]float32
	for range waves {
		crests, heading := least*math.Pow(most/least, random.Float64()), 2*math.Pi*random.Float64()
		along, across := math.Round(crests*math.Cos(heading)), 1.3*crests*math.Sin(heading)
		phase := 2 * math.Pi * random.Float64()
		for col := range cols {
			sine, cosine := math.Sincos(along * float64(col) * radians)
			sines[col], cosines[col] = float32(sine), float32(cosine)
		}
		for row := range rows {
			sine, cosine := math.Sincos(across*latitude(row)*radians + phase)
			a, b := float32(cosine*math.Sqrt(2.0/waves)), float32(sine*math.Sqrt(2.0/waves))
			for col := range cols {
				t[row*cols+col] += a*cosines[col] - b*sines[col]
			}
		}
	}
	return t
}

// scale is the weather systems of one size. They drift, and grow and fade as two textures take turns.
type scale struct {
	textures [2]texture
	weight   float64
	// Degrees eastward, and radians of the cycle of growth, in each step.
	drift int
	turn  float64
}

// noise is weather of several scales, with unit variance. Each stream number gives an independent realisation of it.
type noise []scale

func newNoise(seed uint64, weights [3]float64) noise {
	random := rand.New(rand.NewPCG(seed, 0))
	n := noise{{drift: 1, turn: 0.09}, {drift: 2, turn: 0.2}, {drift: 3, turn: 0.4}}
	norm := math.Sqrt(weights[0]*weights[0] + weights[1]*weights[1] + weights[2]*weights[2])
	for i, crests := range [][2]float64{{3, 7}, {7, 16}, {18, 60}} {
		n[i].weight = weights[i] / norm
		n[i].textures = [2]texture{newTexture(random, crests[0], crests[1]), newTexture(random, crests[0], crests[1])}
	}
	return n
}

// blend sets dst to keep x base plus as much of a stream's noise at a step as makes the variance 1 again.
func (n noise) blend(dst, base []float32, keep float64, stream uint64, step int) {
	for i := range dst {
		dst[i] = float32(keep) * base[i]
	}
	random := rand.New(rand.NewPCG(stream, 1))
	for _, s := range n {
		sine, cosine := math.Sincos(2*math.Pi*random.Float64() + s.turn*float64(step))
		for i, share := range []float64{cosine, sine} {
			weight := float32(math.Sqrt(1-keep*keep) * s.weight * share)
			shift := (random.IntN(cols) + s.drift*step) % cols
			for at := 0; at < cells; at += cols {
				from := s.textures[i][at : at+cols]
				addScaled(dst[at+shift:at+cols], from, weight)
				addScaled(dst[at:at+shift], from[cols-shift:], weight)
			}
		}
	}
}

func addScaled(dst, src []float32, weight float32) {
	for i, value := range src[:len(dst)] {
		dst[i] += weight * value
	}
}
