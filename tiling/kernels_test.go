package tiling

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

// The steps here lie about the limit of those that are worked on four at a time, and the cells wrap round.
func TestPredictionAboutTheLimitOfSmallSteps(t *testing.T) {
	const rows = 3
	rng := rand.New(rand.NewPCG(1, 21))
	for range 3000 {
		var right, left, want, got, cells, wantCells [rows * Lanes]uint16
		var masks [rows]uint32
		var heads [rows]uint16
		var above [Lanes]uint16
		var wantScore score
		reach, factor, first := pick(rng, 3, 2048, 4095, 4096, 4097), shareFactor(rng.IntN(wholeShare+1)), uint16(rng.Uint32())
		for r := range masks {
			masks[r] = pick(rng, allLanes, allLanes&^1, rng.Uint32())
			cell := first
			for lane := range Lanes {
				i, step := r*Lanes+lane, uint16(pick(rng, -reach, reach, 0, rng.IntN(2*reach)-reach))
				left[i] = uint16(rng.Uint32())
				right[i], step = left[i]+step, step&laneMask(masks[r], lane)
				residual := (step + scaled(above[lane], factor)) & laneMask(masks[r], lane)
				cell += step
				want[i], wantCells[i], wantScore, above[lane] = zigzag(residual), cell, wantScore.add(residual), step
			}
		}

		var scores [4]score
		scoreSharesGo(&scores, right[:], left[:], masks[:], &[4]int16{0, factor})
		require.Equal(t, wantScore, scores[1])
		predictStepsGo(got[:], Lanes, right[:], left[:], masks[:], factor)
		integrateGo(cells[:], heads[:], got[:], Lanes, masks[:], first, factor)
		require.Equal(t, wantCells, cells)
		for i := range got {
			got[i] &= laneMask(masks[i/Lanes], i%Lanes)
		}
		require.Equal(t, want, got)
	}
}
