package ingest

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"isotach/field"
)

func TestSharesMakeUpAllRunsOnce(t *testing.T) {
	for _, texts := range [][]string{
		{"2026-12-01T03..2026-12-09/6h"},
		{"1969-12-29..1970-01-04/12h", "2000-01-01T06"},
		{"2026-12-01", "2026-12-02", "2026-12-03"},
	} {
		ranges, err := ParseRuns(texts, time.Now())
		require.NoError(t, err)
		want, err := ranges.Values(mostRuns)
		require.NoError(t, err)
		for _, shares := range []int{1, 3, 64} {
			var all []field.Time
			for number := 1; number <= shares; number++ {
				own, err := Share{number, shares}.of(ranges).Values(mostRuns)
				require.NoError(t, err)
				require.LessOrEqual(t, len(own), len(want)/shares+2)
				all = append(all, own...)
			}
			require.ElementsMatch(t, want, all)
		}
	}
}
