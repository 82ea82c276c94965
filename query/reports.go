package query

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"isotach/fault"
	"isotach/query/places"
	"isotach/station"
	"isotach/store"
)

// StationRequest says which reports to read. docs/stations.md explains the keys.
type StationRequest struct {
	Dataset  string            `json:"stations"`
	Elements OneOrMany[string] `json:"elements,omitzero"`
	// Time is "latest" by default.
	Time  Selector          `json:"time,omitzero"`
	AsOf  string            `json:"as_of,omitzero"`
	ID    OneOrMany[string] `json:"id,omitzero"`
	Level Selector          `json:"level,omitzero"`

	Box   []float64     `json:"box,omitzero"`
	Areas *places.Areas `json:"areas,omitzero"`
	// Near is a latitude and a longitude. Count and Radius, in km, bound the stations around it.
	Near   []float64 `json:"near,omitzero"`
	Count  int       `json:"count,omitzero"`
	Radius Text      `json:"radius,omitzero"`

	Snapshot OneOrMany[int64] `json:"snapshot,omitzero"`
}

// Result is a table that is ready to be read.
type Result interface {
	Schema() *arrow.Schema
	// Stream emits batches that are only valid during the call.
	Stream(ctx context.Context, emit func(arrow.RecordBatch) error) error
}

// openKind opens the one dataset of a request for reports or files.
func (e *Engine) openKind(ctx context.Context, kind store.Kind, name string, commits []int64) (*store.Snapshot, error) {
	if len(commits) > 1 {
		return nil, fault.Invalid.Keyf("snapshot", "give one commit number, not %d", len(commits))
	}
	snapshot, err := e.store.Snapshot(ctx, name, append(commits[:len(commits):len(commits)], 0)[0])
	if err != nil {
		return nil, err
	}
	return snapshot, snapshot.Require(kind)
}

func snapshotMetadata(snapshot *store.Snapshot, more map[string]string) *arrow.Metadata {
	all := map[string]string{SnapshotKey: strconv.FormatInt(snapshot.Commit(), 10)}
	maps.Copy(all, more)
	return new(arrow.MetadataFrom(all))
}

// isWord reports whether a selector is just that word.
func (s Selector) isWord(word string) bool {
	return s.form == one && strings.EqualFold(string(s.values[0]), word)
}

// ReportPlan is a StationRequest resolved against a snapshot.
type ReportPlan struct {
	snapshot *store.Snapshot
	schema   *arrow.Schema
	query    store.ReportQuery
	sieve
	// only has the reports if they are of one time, which planning has then read.
	only *station.Table
}

// PlanReports checks a request, and that the dataset has reports at its times and of one of its ids.
func (e *Engine) PlanReports(ctx context.Context, r *StationRequest) (*ReportPlan, error) {
	snapshot, err := e.openKind(ctx, store.Stations, r.Dataset, r.Snapshot)
	if err != nil {
		return nil, err
	}
	return planReports(ctx, snapshot, r)
}

func planReports(ctx context.Context, snapshot *store.Snapshot, r *StationRequest) (p *ReportPlan, err error) {
	p = &ReportPlan{snapshot: snapshot, query: store.ReportQuery{IDs: r.ID}}
	if r.ID != nil && len(r.ID) == 0 {
		return nil, emptyList("id")
	}
	if p.sieve, err = newSieve(r); err != nil {
		return nil, err
	}
	if err := p.chooseColumns(r); err != nil {
		return nil, err
	}
	if p.query.AsOf, err = parseFixedAsOf(r.AsOf); err != nil {
		return nil, err
	}
	selector, latest := r.Time, r.Time.IsZero() || r.Time.isWord("latest")
	if latest || r.Time.isWord("all") {
		selector = Selector{}
	}
	times, err := parseTimes("time", selector)
	if err != nil {
		return nil, err
	}
	p.query.From, p.query.To, p.query.Keep = times.from, times.to, times.has
	newest := p.query
	newest.Backward = true
	for t, err := range snapshot.Reports(ctx, newest) {
		if latest || times.from == times.to {
			p.only = t
		}
		return p, err
	}
	return nil, noReports(ctx, snapshot, r, newest)
}

func parseFixedAsOf(text string) (time.Time, error) {
	known, err := parseAsOf(text, time.UTC, nil)
	if known.relative != nil {
		return time.Time{}, fault.Invalid.Keyf("as_of", "give a time: one that is relative is for forecasts")
	}
	return known.fixed, err
}

// noReports says why a query finds nothing.
func noReports(ctx context.Context, snapshot *store.Snapshot, r *StationRequest, q store.ReportQuery) error {
	q.IDs, q.Elements = nil, []string{}
	for t, err := range snapshot.Reports(ctx, q) {
		if err != nil {
			return err
		}
		return fault.NotFound.Keyf("id", "no station %s reports at those times; at %s there are %s",
			summarise(r.ID), t.Time[0], summarise(slices.Compact(t.ID)))
	}
	return nothingThen(snapshot, "dataset "+strconv.Quote(snapshot.Name())+" has no reports", r.AsOf)
}

func nothingThen(snapshot *store.Snapshot, what, asOf string) error {
	totals := snapshot.Totals()
	if totals.Runs == 0 {
		return fault.NotFound.Keyf("time", "%s", what)
	}
	if what += " at those times"; asOf != "" {
		what += ", as of " + asOf
	}
	return fault.NotFound.Keyf("time", "%s; the dataset's times go from %s to %s", what, totals.FirstRun, totals.LastRun)
}

var distanceElement = station.Element{Name: "distance", Units: "km"}

func (p *ReportPlan) chooseColumns(r *StationRequest) error {
	all := p.snapshot.Stations()
	chosen := all
	if r.Elements != nil {
		chosen.Elements, p.query.Elements = nil, []string{}
	}
	for _, name := range r.Elements {
		e, err := all.Find(name)
		if err != nil {
			return blame("elements", err)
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
	p.schema = arrow.NewSchema(chosen.Fields(), snapshotMetadata(p.snapshot, nil))
	return nil
}

// Schema is that of every batch.
func (p *ReportPlan) Schema() *arrow.Schema { return p.schema }

// Rows returns the size of the result where the catalogue tells it, and otherwise 0.
func (p *ReportPlan) Rows(ctx context.Context) (rows int64, err error) {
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

// visit passes on the reports of each time.
func (p *ReportPlan) visit(ctx context.Context, take func(*station.Table) error) error {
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
func (p *ReportPlan) Stream(ctx context.Context, emit func(arrow.RecordBatch) error) error {
	batcher := station.NewBatcher(p.schema, emit)
	if err := p.visit(ctx, batcher.Add); err != nil {
		return err
	}
	return batcher.Flush()
}
