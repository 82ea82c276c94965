//go:build cgo

package sql

import (
	"fmt"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"isotach/sql/statement"
	"isotach/store"
	"isotach/store/storetest"
)

// BenchmarkPoint shows the fixed costs of a statement, which are all there is to a small one.
func BenchmarkPoint(b *testing.B) {
	w, leads := emptyWorld(b), make([]float64, 120)
	for i := range leads {
		leads[i] = float64(i)
	}
	w.write(b, "d", store.WriteOptions{}, w.product(storetest.Grid(b, 37, 72), storetest.Surface("t2m", "K"), firstRun, noMember, noLevel, leads, 0, nil)...)
	const text = "SELECT valid_time, t2m FROM d.surface WHERE lat = 30 AND lon = 20"
	for name, textOf := range map[string]func(int) string{
		"again":  func(int) string { return text },
		"new":    func(i int) string { return fmt.Sprint(text, " -- ", i) },
		"duckdb": func(int) string { return text + " AND abs(t2m) > 0" },
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				plan, err := w.engine.Plan(b.Context(), statement.Statement{Text: textOf(i)})
				require.NoError(b, err)
				require.NoError(b, plan.Stream(b.Context(), func(arrow.RecordBatch) error { return nil }))
				plan.Close()
			}
		})
	}
}
