//go:build cgo && linux

package duck

import (
	"context"
	"strings"
	"sync"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"isotach/fault"
)

func openSmall(t *testing.T) *DB {
	db, err := Open(16 << 20)
	require.NoError(t, err)
	t.Cleanup(db.Close)
	return db
}

func countRows(ctx context.Context, db *DB, text string, tables ...Table) (rows int64, err error) {
	q, err := db.Prepare(ctx, text, tables)
	if err != nil {
		return 0, err
	}
	defer q.Close()
	err = q.Stream(ctx, func(batch arrow.RecordBatch) error {
		rows += batch.NumRows()
		return nil
	})
	return rows, err
}

// None of these is within DuckDB's own limit.
func TestTheCapHoldsWhatExpressionsAndAggregatesBuild(t *testing.T) {
	db := openSmall(t)
	for _, text := range []string{
		"SELECT length(repeat('x', 300000000 + range)) FROM range(1)",
		"SELECT length(range(30000000 + range)) FROM range(1)",
		"SELECT max(length(repeat('x', 100000 + range))) FROM range(4096)",
		"SELECT mode(range) FROM range(3000000)",
		"SELECT range % 10000, mode(range) FROM range(2000000) GROUP BY 1", // in small blocks alone
	} {
		_, err := countRows(t.Context(), db, text)
		assert.Equal(t, fault.TooLarge, fault.KindOf(err), "%s: %v", text, err)

		rows, err := countRows(t.Context(), db, "SELECT repeat('x', 2000 + range % 2) FROM range(3000)")
		require.NoError(t, err, "the memory came back")
		assert.EqualValues(t, 3000, rows)
	}
}

// texts is a table of one column of long strings.
type texts struct{}

const textRows = 1000

func (texts) Fields() []arrow.Field {
	return []arrow.Field{{Name: "t", Type: arrow.BinaryTypes.String}}
}
func (texts) Rows() int64 { return textRows }

func (table texts) Stream(_ context.Context, _ []int, emit func(arrow.RecordBatch) error) error {
	column := array.NewStringBuilder(memory.DefaultAllocator)
	for range textRows {
		column.Append(strings.Repeat("x", 4000))
	}
	return emit(array.NewRecordBatch(arrow.NewSchema(table.Fields(), nil), []arrow.Array{column.NewArray()}, textRows))
}

// Much of DuckDB's C API lets an exception out, which would end the process.
func TestWithNoMemoryLeftAStatementIsWholeOrRefused(t *testing.T) {
	db := openSmall(t)
	allow(1 - db.allowed)
	defer allow(db.allowed - 1)
	var group sync.WaitGroup
	for _, text := range []string{
		"FROM isotach_scan(0)",
		"SELECT t FROM isotach_scan(0) ORDER BY t",
		"SELECT " + strings.Repeat("1, ", 100) + "length(t) FROM isotach_scan(0)",
		"SELECT repeat('x', 4000) FROM range(1000)",
	} {
		group.Go(func() {
			for range 5 {
				if rows, err := countRows(t.Context(), db, text, texts{}); err == nil {
					assert.EqualValues(t, textRows, rows, text)
				} else {
					assert.Equal(t, fault.TooLarge, fault.KindOf(err), "%s: %v", text, err)
				}
			}
		})
	}
	group.Wait()
	rows, err := countRows(t.Context(), db, "SELECT 1")
	require.NoError(t, err, "a small statement is not refused for the hunger of others")
	assert.EqualValues(t, 1, rows)
}
