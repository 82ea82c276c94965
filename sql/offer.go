package sql

import (
	"context"
	"encoding/json"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"isotach/fault"
	"isotach/query/request"
	"isotach/sql/batches"
	"isotach/sql/tables"
)

// Origin is a table that an outside engine, such as Spark, reads: that of a request, or else one of a dataset.
type Origin struct {
	Request  json.RawMessage `json:"request,omitempty"`
	Dataset  string          `json:"dataset,omitempty"`
	Table    string          `json:"table,omitempty"`
	Snapshot int64           `json:"snapshot,omitempty"`
}

// Offer is the work on a table that an outside engine would like to push down. Its steps apply in the order of these fields.
type Offer struct {
	Origin      Origin       `json:"origin"`
	Filters     []Expression `json:"filters"`
	Aggregation *Aggregation `json:"aggregation"`
	// Columns is nil for all. It does not apply to an aggregation that is taken.
	Columns []string `json:"columns"`
	// Limit holds for each part.
	Limit *int64 `json:"limit"`
}

// Deal is the part of an Offer that the engine accepts, ready to be read once. The same offer always gives
// the same rows, in the same order.
type Deal struct {
	// Exact says which of the filters every row meets. The others must be tested again.
	Exact []bool
	// Aggregated says how much of the aggregation is taken. The columns are then its keys and its aggregates.
	Aggregated Extent
	// Unaggregated is the most rows that go into it.
	Unaggregated int64

	scan  *scan
	limit int64
	// hasEmptyGroup is set for a partial aggregation without keys. Stream then adds a row with a count of 0, so that the
	// outside engine gets count(*) = 0 and not null if no row matches.
	hasEmptyGroup bool
}

// Offer plans as much of some work as the engine can do. It reads no values, and needs no DuckDB.
func (e *Engine) Offer(ctx context.Context, o *Offer) (*Deal, error) {
	s := e.newSession(ctx, nil)
	from, err := s.origin(o.Origin)
	if err != nil {
		return nil, err
	}
	r, d := newRelation(from), &Deal{Exact: make([]bool, len(o.Filters)), limit: math.MaxInt64}
	for i, given := range o.Filters {
		c, exact := given.condition(from.fields(), true)
		r.where, d.Exact[i] = append(r.where, c.Conjuncts()...), exact
	}
	if o.Columns != nil {
		if r.outputs, err = outputsNamed(r.outputs, o.Columns); err != nil {
			return nil, err
		}
	}
	if d.scan, err = s.open(*r); err != nil {
		return nil, err
	}
	d.Unaggregated = d.scan.Rows()
	if o.Aggregation != nil && !slices.Contains(d.Exact, false) {
		if err := d.aggregate(s, o.Aggregation); err != nil {
			return nil, err
		}
	}
	if o.Limit != nil {
		d.limit = max(0, *o.Limit)
	}
	return d, nil
}

func outputsNamed(all []output, names []string) ([]output, error) {
	byName, picked := make(map[string]output, len(all)), make([]output, len(names))
	for _, out := range all {
		byName[out.name] = out
	}
	for i, name := range names {
		var exists bool
		if picked[i], exists = byName[name]; !exists {
			return nil, fault.Invalid.Keyf("columns", "there is no column %.80q", name)
		}
	}
	return picked, nil
}

// Fields describes the columns.
func (d *Deal) Fields() []arrow.Field { return d.scan.Fields() }

// Rows is an upper bound.
func (d *Deal) Rows() int64 { return d.scan.Rows() }

// CanSplit reports whether the rows can be read in parts. Otherwise the first part has them all.
func (d *Deal) CanSplit() bool {
	_, isReports := d.scan.rows.(*reportSource)
	return !isReports
}

// Stream emits one part of the rows, leaving out the first skip of them.
func (d *Deal) Stream(ctx context.Context, part request.Part, skip int64, emit batches.Emit) error {
	own := *d.scan
	switch all := own.rows.(type) {
	case *tables.Selection:
		own.rows = all.Part(part.Index, part.Of)
	case excerptRows:
		all.part = part
		own.rows = all
	default:
		if part.Index > 0 {
			return nil
		}
	}
	var cut bool
	var err error
	emit = limit{skip, max(0, d.limit-skip)}.apply(emit, &cut)
	if d.hasEmptyGroup && part.Index == 0 {
		err = sendEmptyGroup(own.Fields(), emit)
	}
	if err == nil {
		err = own.Stream(ctx, own.allOutputs(), emit)
	}
	if cut {
		return nil
	}
	return err
}

// sendEmptyGroup emits the aggregates of no rows: 0 for a count, and null for the others.
func sendEmptyGroup(fields []arrow.Field, emit batches.Emit) error {
	row := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema(fields, nil))
	defer row.Release()
	for _, column := range row.Fields() {
		if count, isCount := column.(*array.Int64Builder); isCount {
			count.Append(0)
		} else {
			column.AppendNull()
		}
	}
	batch := row.NewRecordBatch()
	defer batch.Release()
	return emit(batch)
}
