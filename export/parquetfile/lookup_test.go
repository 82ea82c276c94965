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
		require.Equal(t, known[value], c.index(value))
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

func TestRowsThatAllStartAtGreenwichDoNotGrowTheDictionary(t *testing.T) {
	var lons []float64 // of a reduced grid
	for row := range 640 {
		cells := 20 + 4*min(row, 639-row)
		for col := range cells {
			lons = append(lons, 360*float64(col)/float64(cells))
		}
	}
	c := newNumbers[float64]().(*coordinates[float64])
	c.appendValues(lons)
	entries := len(c.dictionary)
	require.Greater(t, entries, maxLookupEntries)
	for batch := range slices.Chunk(slices.Repeat(lons, 3), 10_000) {
		c.appendValues(batch)
	}
	require.Len(t, c.dictionary, entries)
}
