package stats

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

var conditions = map[string]func(float32) bool{
	"p>1":   func(v float32) bool { return v > 1 },
	"p>=1":  func(v float32) bool { return v >= 1 },
	"p<0":   func(v float32) bool { return v < 0 },
	"p<=0":  func(v float32) bool { return v <= 0 },
	"p>0":   func(v float32) bool { return v > 0 },
	"p<=-2": func(v float32) bool { return v <= -2 },
}

func TestChancesAndFlagsFollowTheirCondition(t *testing.T) {
	r := rand.New(rand.NewPCG(8, 8))
	for round := range 200 {
		members, n := 1+round%7, 1+r.IntN(90)
		values := sample(r, members*n)
		for text, meets := range conditions {
			event := parseAll(t, text)[0]
			chances := onEveryKernel(t, func() []float32 {
				chances := make([]float32, n)
				event.Chances(values, chances)
				return chances
			}, sameBits)
			words := onEveryKernel(t, func() []uint32 {
				words := make([]uint32, n)
				for member := range members {
					event.Flag(words, values[member*n:], 1<<member)
				}
				return words
			}, func(words []uint32) any { return words })
			for i := range n {
				meeting, word := float32(0), uint32(0)
				for member := range members {
					if v := values[member*n+i]; IsMissing(v) {
						meeting, word = nan, word|MissingFlag
					} else if meets(v) {
						meeting, word = meeting+1, word|1<<member
					}
				}
				require.Equal(t, bitsOf(meeting/float32(members)), bitsOf(chances[i]), text)
				require.Equal(t, word, words[i], text)
			}
		}
	}
}

func TestAnyMissingFindsEachPlace(t *testing.T) {
	for n := range 80 {
		for at := -1; at < n; at++ {
			values := slices.Repeat([]float32{1}, n)
			if at >= 0 {
				values[at] = nan
			}
			require.Equal(t, at >= 0, onEveryKernel(t, func() bool { return AnyMissing(values) }, func(found bool) any { return found }))
		}
	}
}
