package small

import (
	"cmp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestFillSetsTheSliceAndNothingPastIt(t *testing.T) {
	for n := range 200 {
		values := make([]int, n+1)
		Fill(values[:n], 7)
		assert.Equal(t, append(slices.Repeat([]int{7}, n), 0), values)
	}
}

func TestUnionChangesNeitherList(t *testing.T) {
	a, b := append(make([]int, 0, 8), 1, 3, 5), []int{2, 3}
	assert.Equal(t, []int{1, 2, 3, 5}, Union(a, b, cmp.Compare))
	assert.Equal(t, [][]int{{1, 3, 5}, {2, 3}}, [][]int{a, b})
}

func TestParseFinite(t *testing.T) {
	value, ok := ParseFinite(" -1.5e2 ")
	assert.True(t, ok)
	assert.Equal(t, -150.0, value)
	for _, text := range []string{"", "nan", "-Inf", "1e999", "1,5"} {
		_, ok := ParseFinite(text)
		assert.False(t, ok, text)
	}
}
