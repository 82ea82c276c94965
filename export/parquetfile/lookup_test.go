package parquetfile

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDictionaryHasEachValueOnceAsItGrows(t *testing.T) {
	c, _ := newNumbers[float64]().(*coordinates[float64])
	random, known := rand.New(rand.NewPCG(1, 2)), map[float64]int32{}
	for range 30_000 {
		value := float64(random.IntN(20_000)) / 7
		if _, ok := known[value]; !ok {
			known[value] = int32(len(known))
		}
		c.appendValues([]float64{value})
		require.EqualValues(t, known[value], c.afterLast()-1)
	}
	require.Len(t, c.dictionary, len(known))
}

func TestPlanesOfManyPositionsShareOneDictionary(t *testing.T) {
	const cells = 3 * maxLookupEntries
	plane := make([]float64, cells)
	for i := range plane {
		plane[i] = float64(i * 7919 % cells)
	}
	c := newNumbers[float64]().(*coordinates[float64])
	c.appendValues(plane[cells/2:]) // a row group may begin anywhere
	for range 3 {
		for batch := range slices.Chunk(plane, 10_000) {
			c.appendValues(batch)
		}
	}
	require.Equal(t, slices.Concat(plane[cells/2:], plane[:cells/2]), c.dictionary)
	require.Less(t, len(c.stretches), 6)
}
