package sql

import (
	"context"
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"isotach/field"
	"isotach/query"
	"isotach/query/stations"
	"isotach/sql/batches"
	"isotach/sql/filter"
	"isotach/station"
	"isotach/store"
)

// reportsTable is the one table of a dataset of stations.
const reportsTable = "reports"

// The columns of reports that narrow what is read.
const (
	reportTime = iota
	reportID
)

// reportSource is a dataset's reports, or those of some stations. It never changes.
type reportSource struct {
	snapshot *store.Snapshot
	columns  []arrow.Field
	query    store.ReportQuery
	size     int64
}

func newReportSource(snapshot *store.Snapshot) *reportSource {
	columns := snapshot.Stations().Fields()
	columns[reportTime] = batches.WithoutZone(columns[reportTime])
	return &reportSource{snapshot: snapshot, columns: columns}
}

func (r *reportSource) name() string          { return r.snapshot.Name() + "." + reportsTable }
func (r *reportSource) fields() []arrow.Field { return r.columns }
func (*reportSource) fromCatalogue() bool     { return false }
func (r *reportSource) Rows() int64           { return r.size }

func (*reportSource) Requests([]int) iter.Seq[*query.Request] {
	return slices.Values([]*query.Request{})
}

func (r *reportSource) open(ctx context.Context, where []filter.Condition) (_ rows, residual []filter.Condition, err error) {
	opened, all := *r, filter.All(where...)
	from, to := all.Bounds(reportTime)
	clamp := func(seconds float64) field.Time {
		return field.Time(min(max(seconds, float64(field.MinTime)), float64(field.MaxTime)))
	}
	opened.query.From, opened.query.To = clamp(math.Ceil(from)), clamp(math.Floor(to))
	opened.query.Keep = func(t field.Time) bool {
		row := filter.NewRow(reportTime + 1)
		row.Set(reportTime, float64(t))
		return all.MayHold(&row)
	}
	opened.size, err = stations.CountReports(ctx, r.snapshot, opened.query)
	return &opened, slices.DeleteFunc(slices.Clone(where), func(c filter.Condition) bool {
		return !slices.ContainsFunc(c.Columns(), func(column int) bool { return column != reportTime })
	}), err
}

func (r *reportSource) Stream(ctx context.Context, _ *query.Engine, columns []int, emit batches.Emit) error {
	q, fields := r.query, pick(r.columns, columns)
	q.Elements = make([]string, len(fields))
	for i, f := range fields {
		q.Elements[i] = f.Name
	}
	batcher := station.NewBatcher(arrow.NewSchema(fields, nil), emit)
	for t, err := range r.snapshot.Reports(ctx, q) {
		if err == nil {
			err = batcher.Add(t)
		}
		if err != nil {
			return err
		}
	}
	return batcher.Flush()
}

// describe says for EXPLAIN what is read.
func (r *reportSource) describe() string {
	if r.query.IDs == nil {
		return "all stations, at the times that pass"
	}
	return fmt.Sprintf("the blocks of the stations %q, at the times that pass", r.query.IDs[:min(len(r.query.IDs), 10)])
}

// pushIDs narrows a table of reports to the stations that a condition lists, as in id IN ('a', 'b'). It reports false for
// any other table or condition.
func (r *reference) pushIDs(condition node) bool {
	from, ok := r.source.(*reportSource)
	if !ok {
		return false
	}
	ids, ok := r.listedIDs(condition)
	if !ok {
		return false
	}
	narrowed := *from
	if narrowed.query.IDs = ids; from.query.IDs != nil {
		earlier := slices.Sorted(slices.Values(from.query.IDs))
		narrowed.query.IDs = slices.DeleteFunc(ids, func(id string) bool {
			_, found := slices.BinarySearch(earlier, id)
			return !found
		})
	}
	r.source = &narrowed
	return true
}

// listedIDs reads id = 'a', id IN ('a', 'b'), and any OR of those.
func (r *reference) listedIDs(n node) (ids []string, ok bool) {
	operands := n.list("children")
	switch n.kind() {
	case "CONJUNCTION_OR":
		for _, operand := range operands {
			more, ok := r.listedIDs(operand)
			if !ok {
				return nil, false
			}
			ids = append(ids, more...)
		}
		return ids, true
	case "COMPARE_EQUAL":
		if operands = []node{n.child("left"), n.child("right")}; operands[0].constantType() != "" {
			slices.Reverse(operands)
		}
	case "COMPARE_IN":
	default:
		return nil, false
	}
	if out, ok := r.resolve(operands[0]); !ok || out.column != reportID {
		return nil, false
	}
	for _, operand := range operands[1:] {
		id, ok := operand.string()
		if !ok {
			return nil, false
		}
		ids = append(ids, id)
	}
	return ids, true
}
