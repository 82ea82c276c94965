package query

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestKeptWeightsStayWithinTheirBudget(t *testing.T) {
	c := &chunk{stencils: make([]stencil, 1000)}
	k := &keeper{sets: map[weightsKey]*weightSet{}, capacity: 10*c.bytes() + 1000}
	held := func(s *weightSet) (n int) {
		for i := range s.chunks {
			if s.chunks[i].Load() != nil {
				n++
			}
		}
		return n
	}
	use := func(name byte, chunks int) *weightSet {
		s := k.set(weightsKey{target: digest{name}}, chunks)
		for i := range chunks {
			k.keep(s, i, c)
		}
		require.LessOrEqual(t, k.bytes, k.capacity)
		return s
	}
	first, second := use(1, 4), use(2, 4)
	require.Same(t, first, use(1, 4))
	third := use(3, 4)
	require.Equal(t, []int{4, 0, 4}, []int{held(first), held(second), held(third)}, "the one longest unused goes")
	k.keep(second, 0, c)
	require.Zero(t, held(second), "what was dropped is no longer counted, so it keeps nothing")
	require.Equal(t, 10, held(use(4, 25)), "one that is too large keeps a part")
}
