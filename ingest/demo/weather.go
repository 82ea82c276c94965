package demo

import (
	"math"

	"isotach/field"
)

// state is what all the variables at one time follow from: two patterns of unit variance.
type state struct{ pressure, moisture []float32 }

func newState() state { return state{make([]float32, cells), make([]float32, cells)} }

// atmosphere makes states.
type atmosphere struct{ pressure, moisture noise }

func newAtmosphere() atmosphere {
	return atmosphere{newNoise(1, [3]float64{1, 0.8, 0.03}), newNoise(2, [3]float64{0.5, 0.8, 0.6})}
}

// blend sets dst to a state whose correlation with base is keep, or its square for the less predictable moisture.
func (a atmosphere) blend(dst, base state, keep float64, stream uint64, step int) {
	a.pressure.blend(dst.pressure, base.pressure, keep, stream, step)
	a.moisture.blend(dst.moisture, base.moisture, keep*keep, stream, step)
}

// weather holds the variables at one time.
type weather struct {
	msl, u10, v10, t2m []float32
	rain               []float32 // in the step that ends at this time
	t                  [len(pressureLevels)][]float32
}

var pressureLevels = [...]float64{250, 500, 850}

func newWeather() *weather {
	plane := func() []float32 { return make([]float32, cells) }
	w := &weather{msl: plane(), u10: plane(), v10: plane(), t2m: plane(), rain: plane()}
	for i := range w.t {
		w.t[i] = plane()
	}
	return w
}

// bell is 1 at centre and falls off over width.
func bell(x, centre, width float64) float64 {
	return math.Exp(-(x - centre) * (x - centre) / (width * width))
}

// climate is what depends on latitude alone.
type climate struct {
	msl, mslSwing, t2m, tSwing, daySwing float32
	u, v, geostrophic, stretch, poleward float32
	wetness, rainRate, fade              float32
}

func climateAt(lat float64) climate {
	away := math.Abs(lat)
	sine, cosine := math.Sincos(lat * radians)
	fade := min(1, 3*cosine) // all columns meet at the poles
	tropics := bell(lat, 3, 9)
	return climate{
		msl:         float32(101100 + 900*bell(away, 32, 13) - 1100*bell(away, 62, 13)),
		mslSwing:    float32((130 + 950*bell(away, 56, 22)) * fade),
		t2m:         float32(301 - 33*sine*sine - 20*math.Pow(sine, 6)),
		tSwing:      float32((0.7 + 3.6*bell(away, 55, 24)) * fade),
		daySwing:    float32(2 * cosine),
		u:           float32(6*bell(away, 48, 13) - 6*bell(away, 13, 12) - 2*bell(away, 72, 8)),
		v:           float32(-3 * math.Tanh((lat-3)/5) * bell(lat, 0, 22)),
		geostrophic: float32(0.03 * sine / (sine*sine + 0.08)),
		stretch:     float32(1 / max(cosine, 0.3)),
		poleward:    float32(math.Tanh(lat / 15)),
		wetness:     float32(0.8*tropics - 0.9*bell(away, 24, 9) - 0.3),
		rainRate:    float32((1 + 3.5*bell(away, 45, 18) + 2*tropics) * fade),
		fade:        float32(fade),
	}
}

// derive works out winds that blow around the pressure systems, warmth where they blow poleward,
// and rain where moist air meets low pressure.
func (w *weather) derive(s state, valid field.Time) {
	var sun [cols]float32
	for col := range sun {
		const warmestHour = 15
		sun[col] = float32(math.Cos((float64(col+west) + 15*(float64(valid.UTC().Hour())-warmestHour)) * radians))
	}
	var climates [rows]climate
	for row := range climates {
		c := climateAt(latitude(row))
		climates[row] = c
		for i := row * cols; i < (row+1)*cols; i++ {
			p := s.pressure[i]
			w.msl[i] = c.msl + c.mslSwing*(p-0.12*(p*p-1)) // lows are deeper than highs are high
		}
	}
	for row, c := range climates {
		north, here, south := max(row-1, 0)*cols, row*cols, min(row+1, rows-1)*cols
		zonal := climates[south/cols].msl - climates[north/cols].msl
		for col := range cols {
			i, east, west := here+col, here+(col+1)%cols, here+(col+cols-1)%cols
			p, moisture := s.pressure[i], s.moisture[i]

			u := c.geostrophic * (w.msl[south+col] - w.msl[north+col] - zonal) / 2
			v := c.geostrophic * c.stretch * (w.msl[east] - w.msl[west]) / 2
			const friction = 0.3 // turns the wind towards low pressure
			w.u10[i] = c.u + u - friction*c.poleward*v + 0.7*c.fade*moisture
			w.v10[i] = c.v + v + friction*c.poleward*u

			eastOfLow := s.pressure[here+(col+6)%cols] - s.pressure[here+(col+cols-6)%cols]
			warmth := c.tSwing * (0.9*eastOfLow + 0.35*p + 0.25*moisture)
			w.t2m[i] = c.t2m + warmth + c.daySwing*sun[col]
			w.t[2][i] = 0.8*c.t2m + 50 + warmth
			w.t[1][i] = 0.65*c.t2m + 71 + 0.4*warmth + 0.6*c.tSwing*p
			w.t[0][i] = 0.3*c.t2m + 140 - 0.5*c.tSwing*p

			lift := max(0, c.wetness+0.8*moisture+0.4*(eastOfLow-p))
			w.rain[i] = c.rainRate * lift * (1 + lift/2)
		}
	}
}
