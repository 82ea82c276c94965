package grid

import (
	"math/rand/v2"
	"testing"

	"github.com/paulmach/orb"
)

// BenchmarkLargeGrids times grids of the size of HRRR and of ECMWF's O1280. What is cold loads the
// grid anew each time.
func BenchmarkLargeGrids(b *testing.B) {
	r := rand.New(rand.NewPCG(5, 5))
	counties := make([]orb.MultiPolygon, 500)
	for i := range counties {
		counties[i] = orb.MultiPolygon{{star(r, -115+r.Float64()*35, 30+r.Float64()*15, 0.2, 0.3, 50)}}
	}
	country := orb.MultiPolygon{{star(r, -97, 38, 11, 11.1, 10_000)}}
	jobs := []struct {
		name string
		do   func(g *Grid)
	}{
		{"point", func(g *Grid) { g.Bilinear(30+r.Float64()*15, -115+r.Float64()*35) }},
		{"box", func(g *Grid) { must(g.Window(&Box{-105, 33, -95, 43}, 1)) }},
		{"500 counties", func(g *Grid) {
			for _, area := range counties {
				must(g.Cover(area))
			}
		}},
		{"country", func(g *Grid) { must(g.Cover(country)) }},
		{"all areas", func(g *Grid) {
			for row := range g.Rows() {
				for col := range g.Cols() {
					g.CellArea(row, col)
				}
			}
		}},
		{"all turns", func(g *Grid) {
			turns := make([][2]float32, g.Cols())
			for row := range g.Rows() {
				g.Turns(row, 0, turns)
			}
		}},
	}
	for name, build := range map[string]func() *Grid{
		"HRRR":  func() *Grid { return newChart(1059, 1799, 0, lambert(1059, 1799, -97.5, 3)).Grid },
		"O1280": func() *Grid { return octahedral(1280) },
	} {
		g := build()
		stored := must(g.MarshalBinary())
		b.Run(name+"/make", func(b *testing.B) {
			for b.Loop() {
				build()
			}
			b.ReportMetric(float64(len(stored)), "bytes")
		})
		for _, job := range jobs {
			b.Run(name+"/"+job.name, func(b *testing.B) {
				job.do(g)
				for b.Loop() {
					job.do(g)
				}
			})
			b.Run(name+"/"+job.name+", cold", func(b *testing.B) {
				for b.Loop() {
					job.do(must(Unmarshal(stored)))
				}
			})
		}
	}
}
