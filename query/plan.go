// Package query turns a request into a plan, and a plan into Arrow batches.
//
// A plan selects, derives cell by cell, reduces over space, then over time, and over members last.
// The result is cut into slabs, which are made on all cores and delivered in order; within a slab,
// each chunk of cells goes through every step while it is in the processor's cache.
package query

import (
	"cmp"
	"context"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"isotach/admission"
	"isotach/fault"
	"isotach/store"
)

// maxDatasets bounds the datasets that one request compares.
const maxDatasets = 64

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
	units     interval // of all producers, end to end
	table     *table   // nil for an array
	schema    *arrow.Schema
	// hold has the plan's memory in the budget of the call that made it, until the result has been read.
	hold *admission.Hold
}

// Plan checks a request and resolves it. It reads the catalogue, but no values.
func (e *Engine) Plan(ctx context.Context, r *Request) (*Plan, error) {
	if err := checkKeys(r); err != nil {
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
	outlines := collect(p.producers, producer.shape)
	if p.request.Shape == Array {
		if err := admission.Charge(ctx, outlines[0].labels()*bytesOfLabel); err != nil {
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

func checkKeys(r *Request) error {
	shape, err := oneOf("shape", r.Shape, Table, Array, Values, Coordinates)
	switch {
	case err != nil:
		return err
	case len(r.Dataset) == 0:
		return fault.Invalid.Keyf("dataset", "name the dataset to read")
	case len(r.Dataset) > maxDatasets:
		return fault.TooLarge.Keyf("dataset", "%d are more than the limit of %d", len(r.Dataset), maxDatasets)
	case r.Only != "" && !slices.Contains(r.Dataset, r.Only):
		return fault.Invalid.Keyf("only", "%q is not among the datasets, which are %s", r.Only, summarise(r.Dataset))
	case len(r.Dataset) > 1 && shape != Table && r.Only == "":
		return fault.Invalid.Keyf("shape", "several datasets have axes of their own, so together they make a table and no array")
	case len(r.Dataset) > 1 && len(r.Variables) == 1 && r.Variables[0].Expression == "*":
		return fault.Invalid.Keyf("variables", "name the variables to compare between datasets")
	case r.Part != nil && shape == Coordinates:
		return fault.Invalid.Keyf("part", "coordinates come whole")
	case r.Part != nil && (r.Part.Index < 0 || r.Part.Index >= r.Part.Of):
		return fault.Invalid.Keyf("part", "index %d is not one of %d parts, which count from 0", r.Part.Index, r.Part.Of)
	}
	if _, err := oneOf("layout", r.Layout, mapLayout, seriesLayout); err != nil {
		return err
	}
	return checkSpaceKeys(r)
}

func (p *Plan) resolve(ctx context.Context, st *store.Store) error {
	r := p.request
	zone, err := parseZone(r.Timezone)
	if err != nil {
		return err
	}
	o, err := parseOver(r, zone)
	if err != nil {
		return err
	}
	known, err := parseAsOf(r.AsOf, zone, o)
	if err != nil {
		return err
	}
	snapshots, err := p.openSnapshots(ctx, st)
	if err != nil {
		return err
	}
	if r, err = p.withStations(ctx, st, snapshots); err != nil {
		return err
	}
	var scoring *scoring
	if r.Verify != nil {
		if seen := r.Verify.Observations; seen != nil {
			if err := admission.Charge(ctx, len(seen.Time)*bytesOfObservation); err != nil {
				return err
			}
		}
		if scoring, r, err = newScoring(r); err != nil {
			return err
		}
	}
	var onto *regridding
	if r.Grid != nil {
		if onto, err = newRegridding(ctx, r, func(name string) *view { return &view{Snapshot: snapshots[name]} }); err != nil {
			return err
		}
	}
	var like []*column
	for i, name := range r.Dataset {
		if i == 1 {
			if like, err = bindColumns(&view{Snapshot: snapshots[r.Dataset[0]]}, r.Variables, r.Units); err != nil {
				return err
			}
		}
		if r.Only != "" && name != r.Only {
			continue
		}
		var weights *weightField
		if dataset, variable := splitWeights(r.Weights); r.Weights != "" {
			if weights, err = findWeightField(ctx, &view{Snapshot: snapshots[cmp.Or(dataset, name)]}, variable); err != nil {
				return blame("weights", err)
			}
		}
		c, err := newCube(ctx, r, &view{Snapshot: snapshots[name], asOf: known}, o, weights, onto, like)
		if err != nil {
			return err
		}
		var next producer = c
		if scoring != nil {
			if next, err = scoring.of(ctx, c, r, snapshots[r.Verify.Against.Dataset]); err != nil {
				return err
			}
		}
		p.producers = append(p.producers, next)
	}
	return nil
}

// mention is a dataset, and the key of a request that names it.
type mention struct{ key, dataset string }

// mentions lists the datasets that a request names. The first of each are in the order of Snapshot.
func (r *Request) mentions() (all []mention) {
	for _, name := range r.Dataset {
		all = append(all, mention{"dataset", name})
	}
	add := func(key, dataset string) {
		if dataset != "" {
			all = append(all, mention{key, dataset})
		}
	}
	if r.Verify != nil {
		add("verify", r.Verify.Against.Dataset)
	}
	weights, _ := splitWeights(r.Weights)
	add("weights", weights)
	if r.Grid != nil {
		add("grid", r.Grid.Dataset)
	}
	add("points", r.Points.Dataset())
	return all
}

// pinned returns the commit at which the request reads the ith dataset that it mentions, or 0 for the newest.
func (r *Request) pinned(i int) int64 {
	if i < len(r.Snapshot) {
		return r.Snapshot[i]
	}
	return 0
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
		return int64(p.producers[0].shape().geography.size)
	}
	_ = p.eachProducer(func(i int, units interval) error {
		rows += p.producers[i].rowsBefore(units.to) - p.producers[i].rowsBefore(units.from)
		return nil
	})
	return rows
}

// Stream calls emit for each batch, in order and on the caller's goroutine. It releases the batch
// afterwards: emit must Retain one that it keeps.
func (p *Plan) Stream(ctx context.Context, emit func(arrow.RecordBatch) error) error {
	if p.request.Shape == Coordinates {
		return p.streamCoordinates(ctx, emit)
	}
	ctx = p.hold.With(ctx) // a sampling that only some fields need is made on the way
	defer p.hold.Release()
	return p.eachProducer(func(i int, units interval) error {
		return p.producers[i].produce(ctx, units, p.table != nil, func(s *slab) error {
			if p.table != nil {
				return p.table.emit(p.schema, p.producers[i].shape(), s, emit)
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
