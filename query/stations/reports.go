// Package stations answers requests for the reports of stations.
package stations

import (
	"context"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"

	"isotach/fault"
	"isotach/field"
	"isotach/internal/admission"
	"isotach/query/internal/result"
	"isotach/query/internal/timeline"
	"isotach/query/request"
	"isotach/station"
	"isotach/store"
)

// Plan is a StationRequest resolved against a snapshot.
type Plan struct {
	snapshot *store.Snapshot
	schema   *arrow.Schema
	query    store.ReportQuery
	sieve
	// only holds the reports if they are all of one time. Planning has then read them already.
	only *station.Table
}

// NewPlan checks a request, and that the dataset has reports at its times and of one of its ids.
func NewPlan(ctx context.Context, snapshot *store.Snapshot, r *request.StationRequest) (p *Plan, err error) {
	p = &Plan{snapshot: snapshot, query: store.ReportQuery{IDs: r.ID}}
	if r.ID != nil && len(r.ID) == 0 {
		return nil, request.EmptyList("id")
	}
	if p.sieve, err = newSieve(r); err != nil {
		return nil, err
	}
	if err := p.chooseColumns(r); err != nil {
		return nil, err
	}
	if p.query.AsOf, err = timeline.ParseFixedAsOf(r.AsOf); err != nil {
		return nil, err
	}
	selector, latest := r.Time, r.Time.IsZero() || r.Time.Is("latest")
	if latest || r.Time.Is("all") {
		selector = request.Selector{}
	}
	times, err := request.ParseTimes("time", selector)
	if err != nil {
		return nil, err
	}
	p.query.From, p.query.To, p.query.Keep = times.From, times.To, times.Has
	newest := p.query
	newest.Backward = true
	for t, err := range snapshot.Reports(ctx, newest) {
		if latest || times.From == times.To {
			p.only = t
		}
		return p, err
	}
	return nil, noReports(ctx, snapshot, r, newest)
}

// noReports says why a query finds nothing.
func noReports(ctx context.Context, snapshot *store.Snapshot, r *request.StationRequest, q store.ReportQuery) error {
	q.IDs, q.Elements = nil, []string{}
	for t, err := range snapshot.Reports(ctx, q) {
		if err != nil {
			return err
		}
		return fault.NotFound.Keyf("id", "no station %s reports at those times; at %s there are %s",
			fault.Summarise(r.ID), t.Time[0], fault.Summarise(slices.Compact(t.ID)))
	}
	return timeline.NothingThen(snapshot, "dataset "+strconv.Quote(snapshot.Name())+" has no reports", r.AsOf)
}

var distanceElement = station.Element{Name: "distance", Units: "km"}

func (p *Plan) chooseColumns(r *request.StationRequest) error {
	all := p.snapshot.Stations()
	chosen := all
	if r.Elements != nil {
		chosen.Elements, p.query.Elements = nil, []string{}
	}
	for _, name := range r.Elements {
		e, err := all.Find(name)
		if err != nil {
			return fault.Blame("elements", err)
		}
		if !slices.Contains(chosen.Elements, e) {
			chosen.Elements, p.query.Elements = append(chosen.Elements, e), append(p.query.Elements, e.Name)
		}
	}
	if !r.Level.IsZero() && !all.Levels {
		return fault.Invalid.Keyf("level", "the reports of dataset %q have no levels", p.snapshot.Name())
	}
	if r.Near != nil {
		chosen.Elements = append([]station.Element{distanceElement}, chosen.Elements...)
	}
	p.schema = arrow.NewSchema(chosen.Fields(), result.SnapshotMetadata(p.snapshot, nil))
	return nil
}

// Schema is that of every batch.
func (p *Plan) Schema() *arrow.Schema { return p.schema }

// Rows returns the size of the result where the catalogue tells it, and otherwise 0.
func (p *Plan) Rows(ctx context.Context) (rows int64, err error) {
	if p.only != nil || p.query.IDs != nil || !p.query.AsOf.IsZero() || p.sieves() {
		return 0, nil
	}
	return CountReports(ctx, p.snapshot, p.query)
}

// CountReports returns how many reports there are at a query's times.
func CountReports(ctx context.Context, snapshot *store.Snapshot, q store.ReportQuery) (rows int64, err error) {
	runs, err := snapshot.Runs(ctx, q.From, q.To)
	for _, run := range runs {
		if q.Keep == nil || q.Keep(run.Time) {
			rows += int64(run.Fields)
		}
	}
	return rows, err
}

// Visit passes on the reports of each time.
func (p *Plan) Visit(ctx context.Context, take func(*station.Table) error) error {
	if p.only != nil {
		return take(p.apply(p.only))
	}
	for t, err := range p.snapshot.Reports(ctx, p.query) {
		if err == nil {
			err = take(p.apply(t))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Stream emits the reports by time, then by id or by distance, and then by level.
func (p *Plan) Stream(ctx context.Context, emit func(arrow.RecordBatch) error) error {
	if p.only == nil {
		// The store decodes many tiles ahead.
		release, err := admission.Reserve(ctx, min(32<<20, admission.Of(ctx).Limit()/8))
		if err != nil {
			return err
		}
		defer release()
	}
	batcher := station.NewBatcher(p.schema, emit)
	if err := p.Visit(ctx, batcher.Add); err != nil {
		return err
	}
	return batcher.Flush()
}

// PlanAt plans the reports of some elements at some times, ascending, in the place that a request gives.
func PlanAt(snapshot *store.Snapshot, times []field.Time, elements []string, place *request.StationRequest) (p *Plan, err error) {
	keep := func(t field.Time) bool {
		_, found := slices.BinarySearch(times, t)
		return found
	}
	p = &Plan{snapshot: snapshot, query: store.ReportQuery{From: times[0], To: times[len(times)-1], Keep: keep, Elements: elements}}
	p.sieve, err = newSieve(place)
	return p, err
}
