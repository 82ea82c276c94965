package space

import (
	"testing"

	"github.com/stretchr/testify/require"

	"isotach/internal/memo"
)

func TestKeptWeightsStayWithinTheirBudget(t *testing.T) {
	c := &Chunk{stencils: make([]stencil, 1000)}
	cache := memo.New(int64(10*c.bytes() + 1500))
	held := func(s *weightSet) (n int) {
		for i := range s.chunks {
			if s.chunks[i].Load() != nil {
				n++
			}
		}
		return n
	}
	use := func(name byte, chunks int) *weightSet {
		s := keptWeights(cache, weightsKey{target: digest{name}}, chunks)
		for i := range chunks {
			s.keep(i, c)
		}
		return s
	}
	first, second := use(1, 4), use(2, 4)
	require.Same(t, first, use(1, 4))
	third := use(3, 4)
	require.Equal(t, []int{4, 0, 4}, []int{held(first), held(second), held(third)}, "the one longest unused goes")
	second.keep(0, c)
	require.Zero(t, held(second), "what was dropped is no longer counted, so it keeps nothing")
	require.Equal(t, 10, held(use(4, 25)), "one that is too large keeps a part")
}
