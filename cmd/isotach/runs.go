package main

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"isotach"
	"isotach/fault"
	"isotach/field"
	"isotach/query/catalog"
)

// runSet is a receiver of the catalogue's runs. It keeps the number of fields in each.
type runSet map[field.Time]int64

// findRuns resolves times, ranges and words such as "latest". One that matches no run is an error.
func findRuns(ctx context.Context, b isotach.Client, dataset string, selections []string) (runSet, error) {
	found := runSet{}
	for _, selection := range selections {
		if strings.TrimSpace(selection) == "" {
			return nil, fault.Invalid.Errorf("--run is empty: give a time, a range FROM..TO, latest or newest")
		}
		if err := b.List(ctx, catalog.Listing{List: "runs", Dataset: dataset, Run: selection}, found); err != nil {
			return nil, err
		}
	}
	return found, nil
}

func (runSet) Start(*arrow.Schema) error { return nil }

func (s runSet) Write(batch arrow.RecordBatch) error {
	column := func(name string) arrow.Array { return batch.Column(batch.Schema().FieldIndices(name)[0]) }
	times, fields := column("run").(*array.Timestamp), column("fields").(*array.Int64)
	for row := range times.Len() {
		run := field.Timeless
		if times.IsValid(row) {
			run = field.TimeOf(times.Value(row).ToTime(arrow.Microsecond))
		}
		s[run] = fields.Value(row)
	}
	return nil
}

func (s runSet) times() []field.Time { return slices.Sorted(maps.Keys(s)) }

func (s runSet) String() string {
	if static, ok := s[field.Timeless]; ok {
		timed := maps.Clone(s)
		if delete(timed, field.Timeless); len(timed) == 0 {
			return count(static, "static field")
		}
		return count(static, "static field") + " and " + timed.String()
	}
	var fields int64
	for _, n := range s {
		fields += n
	}
	text := count(len(s), "run") + " with " + count(fields, "field")
	switch times := s.times(); len(times) {
	case 0:
		return text
	case 1:
		return text + ", " + times[0].String()
	default:
		return text + ", from " + times[0].String() + " to " + times[len(times)-1].String()
	}
}
