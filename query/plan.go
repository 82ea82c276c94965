// Package query turns a request into a plan, and a plan into Arrow batches.
//
// A plan is a tree of stages. It selects, derives cell by cell, reduces over space, then over time and over members,
// and may go on with another request on that result. docs/architecture.md describes the packages that do each part.
package query

import (
	"context"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"isotach/admission"
	"isotach/fault"
	"isotach/store"
)

// Engine answers requests from a store. It is safe for concurrent use.
type Engine struct{ store *store.Store }

// New returns an engine that reads st.
func New(st *store.Store) *Engine { return &Engine{store: st} }

// Plan is a request resolved against one snapshot of each dataset that it names. It is not safe for
// concurrent use.
type Plan struct {
	request   *Request
	snapshots []int64
	producers []producer
	outlines  []*outline // of each producer's result
	units     interval   // of all producers, end to end
	table     *table     // nil for an array
	schema    *arrow.Schema
	// hold has the plan's memory in the budget of the call that made it, until the result has been read.
	hold *admission.Hold
}

// producer makes the planes of one dataset's result.
type producer interface {
	// units is the number of consecutive parts in which the result can be made.
	units() int
	// rowsBefore returns the number of values in the first units, as an array or a table has them.
	rowsBefore(unit int, table bool) int64
	// produce delivers the slabs of some units in order. With sparse, they say which planes are present.
	produce(ctx context.Context, units interval, sparse bool, deliver func(*slab) error) error
	// countTiles adds what produce would read.
	countTiles(ctx context.Context, units interval, counter *tileCounter) error
}

// Plan checks a request and resolves it. It reads the catalogue, but no values.
func (e *Engine) Plan(ctx context.Context, r *Request) (*Plan, error) {
	if err := r.check(); err != nil {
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
		p.units.to += producer.units()
	}
	if r.Part != nil {
		p.units = interval{fraction(p.units.to, r.Part.Index, r.Part.Of), fraction(p.units.to, r.Part.Index+1, r.Part.Of)}
	}
	return p.describe(ctx)
}

// describe sets the form of the result.
func (p *Plan) describe(ctx context.Context) (err error) {
	outlines := p.outlines
	if p.request.Shape == Array {
		if err := admission.Charge(ctx, outlines[0].labelBytes()); err != nil {
			return err
		}
	}
	if shape := p.request.Shape; shape == Coordinates {
		p.schema, err = coordinatesSchema(outlines[0].geography, p.snapshots)
	} else if shape == Array || shape == Values {
		p.schema, err = arraySchema(outlines[0], p.snapshots, shape == Array)
	} else if p.table, err = newTable(outlines); err == nil {
		p.schema = p.table.schema(p.snapshots)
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
	mostMembers := slices.Max(collect(cubes, func(c *cube) int { return len(c.members) }))
	for i, c := range cubes {
		if r.Only != "" && c.dataset != r.Only {
			continue
		}
		var next producer
		if scoring == nil {
			next = newProgram(c, r.Packed)
		} else if next, c, err = scoring.of(ctx, steps[i], mostMembers); err != nil {
			return err
		}
		p.producers, p.outlines = append(p.producers, next), append(p.outlines, outlineOf(c))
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
	mentions := r.mentions()
	snapshots := make(map[string]*store.Snapshot, len(mentions))
	for _, u := range mentions {
		if known := snapshots[u.dataset]; known != nil {
			if err := requireKind(known, u.key); err != nil {
				return nil, err
			}
			continue
		}
		snapshot, err := st.Snapshot(ctx, u.dataset, r.pinned(len(p.snapshots)))
		if fault.KindOf(err) == fault.NotFound && u.key != "dataset" {
			err = blame(u.key, err)
		}
		if err == nil {
			err = requireKind(snapshot, u.key)
		}
		if err != nil {
			return nil, err
		}
		snapshots[u.dataset], p.snapshots = snapshot, append(p.snapshots, snapshot.Commit())
	}
	return snapshots, nil
}

// Schema is that of every batch.
func (p *Plan) Schema() *arrow.Schema { return p.schema }

// eachProducer calls f for the producers that have some of the plan's units.
func (p *Plan) eachProducer(f func(index int, units interval) error) error {
	first := 0
	for i, producer := range p.producers {
		if own := (interval{max(0, p.units.from-first), min(producer.units(), p.units.to-first)}); own.len() > 0 {
			if err := f(i, own); err != nil {
				return err
			}
		}
		first += producer.units()
	}
	return nil
}

// Rows is the size of the result. A table has fewer if fields are absent.
func (p *Plan) Rows() (rows int64) {
	if p.request.Shape == Coordinates {
		return int64(p.outlines[0].geography.size)
	}
	_ = p.eachProducer(func(i int, units interval) error {
		rows += p.producers[i].rowsBefore(units.to, p.table != nil) - p.producers[i].rowsBefore(units.from, p.table != nil)
		return nil
	})
	return rows
}

// Stream calls emit for each batch, in order and on the caller's goroutine. It releases the batch
// afterwards: emit must Retain one that it keeps.
func (p *Plan) Stream(ctx context.Context, emit func(arrow.RecordBatch) error) error {
	if p.request.Shape == Coordinates {
		return p.outlines[0].streamCoordinates(ctx, p.schema, emit)
	}
	ctx = p.hold.With(ctx) // a sampling that only some fields need is made on the way
	defer p.hold.Release()
	return p.eachProducer(func(i int, units interval) error {
		return p.producers[i].produce(ctx, units, p.table != nil, func(s *slab) error {
			if p.table != nil {
				return p.table.emit(p.schema, p.outlines[i], s, emit)
			}
			return emitArray(p.schema, s, emit)
		})
	})
}

// Split returns requests for consecutive parts of the result, of about that size each. All are pinned
// to the plan's snapshots, so they can be read in any order, anywhere, and again.
func (p *Plan) Split(bytesPerPart int64) []*Request {
	const maxParts = 1 << 16
	parts := (p.Rows()*int64(rowBytes(p.schema))-1)/max(1, bytesPerPart) + 1
	if parts = max(1, min(parts, int64(p.units.len()), maxParts)); p.request.Part != nil || p.request.Shape == Coordinates {
		parts = 1
	}
	requests := make([]*Request, parts)
	for i := range requests {
		part := *p.request
		if part.Snapshot = p.snapshots; parts > 1 {
			part.Part = &Part{Index: int64(i), Of: parts}
		}
		requests[i] = &part
	}
	return requests
}

func rowBytes(schema *arrow.Schema) (total int) {
	const usualText = 16
	for i := range schema.NumFields() {
		if fixed, ok := schema.Field(i).Type.(arrow.FixedWidthDataType); ok {
			total += fixed.Bytes()
		} else {
			total += usualText
		}
	}
	return total
}
