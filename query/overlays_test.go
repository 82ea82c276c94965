package query_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"isotach/store/storetest"
)

func TestAreasThatComeAgainGiveTheAnswerOfTheirOwnRequest(t *testing.T) {
	f := newFixture(t)
	f.write("coarse", f.field(t2m, at(0, 0, 0), 10))
	f.grid = storetest.Grid(t, 3, 8)
	f.write("fine", f.field(t2m, at(0, 0, 0), 20))
	const atZero, atNinety = "POLYGON((-9 -9,9 -9,9 9,-9 9,-9 -9))", "POLYGON((81 -9,99 -9,99 9,81 9,81 -9))"
	for range 2 {
		for _, c := range []struct {
			dataset, area, reduce string
			want                  float64
		}{
			{"coarse", atZero, "mean", 10},
			{"coarse", atNinety, "mean", 11},
			{"fine", atNinety, "mean", 22},
			// The area has a fifth of the cell's width, and sin 9° / sin 45° of its height.
			{"coarse", atZero, "sum", 10 * 0.2 * 0.2212317},
		} {
			plan := f.mustPlan(`"dataset": %q, "variables": "t2m", "shape": "values", "areas": %q, "reduce": %q`, c.dataset, c.area, c.reduce)
			assert.InEpsilon(t, c.want, f.columns(plan)[0][0], 1e-5, c)
		}
	}
}
