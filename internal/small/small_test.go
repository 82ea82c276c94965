package small

import (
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
