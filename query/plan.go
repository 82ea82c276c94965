// Package query turns a request into a plan, and a plan into Arrow batches.
//
// A plan is a tree of stages. It selects, derives cell by cell, reduces over space, then over time and over members,
// and may go on with another request on that result. docs/architecture.md describes the packages that do each part.
package query

import (
	"cmp"
	"context"
	"errors"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"isotach/fault"
	"isotach/internal/admission"
	"isotach/internal/small"
	"isotach/query/internal/exec"
	"isotach/query/internal/result"
	"isotach/query/internal/scan"
	"isotach/query/internal/stage"
	"isotach/query/request"
	"isotach/store"
)

// Engine answers requests from a store. It is safe for concurrent use.
type Engine struct{ store *store.Store }

// New returns an engine that reads st.
func New(st *store.Store) *Engine { return &Engine{store: st} }

// Plan is a request resolved against one snapshot of each dataset that it names. It is not safe for
// concurrent use.
type Plan struct {
	request   *request.Request
	snapshots []int64
	producers []producer
	outlines  []*result.Outline // of each producer's result
	units     small.Interval    // those to produce, counted through all producers in turn
	table     *result.Table     // nil for an array
	schema    *arrow.Schema
	// hold has the plan's memory in the budget of the call that made it, until the result has been read.
	hold *admission.Hold
}

// producer makes the planes of one dataset's result.
type producer interface {
	// Units is the number of consecutive parts in which the result can be made.
	Units() int
	// RowsBefore returns the number of values in the first units, as an array or a table has them.
	RowsBefore(unit int, table bool) int64
	// Produce delivers the slabs of some units in order. With sparse, they say which planes are present.
	Produce(ctx context.Context, units small.Interval, sparse bool, deliver func(*exec.Slab) error) error
	// CountTiles adds what Produce would read.
	CountTiles(ctx context.Context, units small.Interval, counter *scan.TileCounter) error
}

// Plan checks a request and resolves it. It reads the catalogue, but no values.
func (e *Engine) Plan(ctx context.Context, r *request.Request) (*Plan, error) {
	if err := r.Check(); err != nil {
		return nil, err
	}
	p := &Plan{request: r, hold: admission.TakeRequest(ctx)}
	if err := p.build(p.hold.With(ctx), e.store); err != nil {
		p.hold.Release()
		return nil, err
	}
	p.hold.Trim()
	return p, nil
}

func (p *Plan) build(ctx context.Context, st *store.Store) error {
	r := p.request
	if err := p.resolve(ctx, st); err != nil {
		return err
	}
	for _, producer := range p.producers {
		p.units.To += producer.Units()
	}
	if r.Part != nil {
		p.units = small.Interval{From: fraction(p.units.To, r.Part.Index, r.Part.Of), To: fraction(p.units.To, r.Part.Index+1, r.Part.Of)}
	}
	return p.describe(ctx)
}

// describe sets the form of the result.
func (p *Plan) describe(ctx context.Context) (err error) {
	outlines := p.outlines
	if p.request.Shape == request.Array {
		if err := admission.Charge(ctx, outlines[0].LabelBytes()); err != nil {
			return err
		}
	}
	if shape := p.request.Shape; shape == request.Coordinates {
		p.schema, err = result.CoordinatesSchema(outlines[0].Places, p.snapshots)
	} else if shape == request.Array || shape == request.Values {
		p.schema, err = result.ArraySchema(outlines[0], p.snapshots, shape == request.Array)
	} else if p.table, err = result.NewTable(outlines); err == nil {
		p.schema = p.table.Schema(p.snapshots)
	}
	return err
}

// fraction returns total * numerator / denominator without overflow, for a fraction of at most 1.
func fraction(total int, numerator, denominator int64) int {
	high, low := bits.Mul64(uint64(total), uint64(numerator))
	quotient, _ := bits.Div64(high, low, uint64(denominator))
	return int(quotient)
}

func (p *Plan) resolve(ctx context.Context, st *store.Store) error {
	snapshots, err := p.openSnapshots(ctx, st)
	if err != nil {
		return err
	}
	r, err := withStations(ctx, p.request, snapshots)
	if err != nil {
		return err
	}
	var scoring *scoring
	if r.Verify != nil {
		if scoring, r, err = newScoring(ctx, r); err != nil {
			return err
		}
	}
	cubes, steps, err := (&planner{snapshots: snapshots, layout: r.Layout}).plan(ctx, r, nil, nil)
	if err != nil {
		return err
	}
	mostMembers := slices.Max(small.Collect(cubes, func(c *stage.Cube) int { return len(c.Members) }))
	for i, c := range cubes {
		if r.Only != "" && c.Dataset != r.Only {
			continue
		}
		var next producer
		if scoring == nil {
			next = exec.NewProgram(c, r.Packed)
		} else if next, c, err = scoring.of(ctx, steps[i], mostMembers); err != nil {
			return err
		}
		p.producers, p.outlines = append(p.producers, next), append(p.outlines, result.OutlineOf(c))
	}
	return nil
}

// openSnapshots opens each dataset that the request names, once, at the commit that it pins.
func (p *Plan) openSnapshots(ctx context.Context, st *store.Store) (map[string]*store.Snapshot, error) {
	r := p.request
	for i, name := range r.Dataset {
		if slices.Contains(r.Dataset[:i], name) {
			return nil, fault.Invalid.Keyf("dataset", "%q is listed twice", name)
		}
	}
	mentions := r.Mentions()
	snapshots := make(map[string]*store.Snapshot, len(mentions))
	for _, u := range mentions {
		if known := snapshots[u.Dataset]; known != nil {
			if err := requireKind(known, u.Key); err != nil {
				return nil, err
			}
			continue
		}
		snapshot, err := openPinned(ctx, st, r, len(p.snapshots), u.Dataset)
		if fault.KindOf(err) == fault.NotFound && u.Key != "dataset" {
			err = fault.NotFound.Keyf(u.Key, "%w", cmp.Or(errors.Unwrap(err), err))
		}
		if err == nil {
			err = requireKind(snapshot, u.Key)
		}
		if err != nil {
			return nil, err
		}
		snapshots[u.Dataset], p.snapshots = snapshot, append(p.snapshots, snapshot.Commit())
	}
	return snapshots, nil
}

// Schema is that of every batch.
func (p *Plan) Schema() *arrow.Schema { return p.schema }

// eachProducer calls f for the producers that have some of the plan's units.
func (p *Plan) eachProducer(f func(index int, units small.Interval) error) error {
	first := 0
	for i, producer := range p.producers {
		if own := (small.Interval{From: max(0, p.units.From-first), To: min(producer.Units(), p.units.To-first)}); own.Len() > 0 {
			if err := f(i, own); err != nil {
				return err
			}
		}
		first += producer.Units()
	}
	return nil
}

// Rows is the size of the result. A table has fewer if fields are absent.
func (p *Plan) Rows() (rows int64) {
	if p.request.Shape == request.Coordinates {
		return int64(p.outlines[0].Places.Size)
	}
	_ = p.eachProducer(func(i int, units small.Interval) error {
		rows += p.producers[i].RowsBefore(units.To, p.table != nil) - p.producers[i].RowsBefore(units.From, p.table != nil)
		return nil
	})
	return rows
}

// Stream calls emit for each batch, in order and on the caller's goroutine. It releases the batch
// afterwards: emit must Retain one that it keeps.
func (p *Plan) Stream(ctx context.Context, emit func(arrow.RecordBatch) error) error {
	if p.request.Shape == request.Coordinates {
		return p.outlines[0].StreamCoordinates(ctx, p.schema, emit)
	}
	ctx = p.hold.With(ctx) // a sampling that only some fields need is made on the way
	defer p.hold.Release()
	return p.eachProducer(func(i int, units small.Interval) error {
		return p.producers[i].Produce(ctx, units, p.table != nil, func(s *exec.Slab) error {
			if p.table != nil {
				return p.table.Emit(p.schema, p.outlines[i], s, emit)
			}
			return result.EmitArray(p.schema, s, emit)
		})
	})
}

// Split returns requests for consecutive parts of the result, of about that size each. All are pinned
// to the plan's snapshots, so they can be read in any order, anywhere, and again.
func (p *Plan) Split(bytesPerPart int64) []*request.Request {
	const maxParts = 1 << 16
	parts := (p.Rows()*int64(result.RowBytes(p.schema))-1)/max(1, bytesPerPart) + 1
	if parts = max(1, min(parts, int64(p.units.Len()), maxParts)); p.request.Part != nil || p.request.Shape == request.Coordinates {
		parts = 1
	}
	requests := make([]*request.Request, parts)
	for i := range requests {
		part := *p.request
		if part.Snapshot = request.Commits(p.snapshots...); parts > 1 {
			part.Part = &request.Part{Index: int64(i), Of: parts}
		}
		requests[i] = &part
	}
	return requests
}
