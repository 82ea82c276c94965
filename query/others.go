package query

import (
	"cmp"
	"context"

	"isotach/fault"
	"isotach/query/files"
	"isotach/query/internal/result"
	"isotach/query/request"
	"isotach/query/stations"
	"isotach/store"
)

// This file opens the datasets that hold no grids.

// PlanReports plans a request for the reports of stations.
func (e *Engine) PlanReports(ctx context.Context, r *request.StationRequest) (*stations.Plan, error) {
	snapshot, err := e.openKind(ctx, store.Stations, r.Dataset, r.Snapshot)
	if err != nil {
		return nil, err
	}
	return stations.NewPlan(ctx, snapshot, r)
}

// PlanFiles plans a request for a list of files, or for the content of one.
func (e *Engine) PlanFiles(ctx context.Context, r *request.FileRequest) (result.Result, error) {
	snapshot, err := e.openKind(ctx, store.Files, r.Dataset, r.Snapshot)
	if err != nil {
		return nil, err
	}
	return files.Plan(ctx, snapshot, r)
}

// openKind opens the one dataset of a request for reports or files.
func (e *Engine) openKind(ctx context.Context, kind store.Kind, name string, at request.Snapshots) (*store.Snapshot, error) {
	if len(at) > 1 {
		return nil, fault.Invalid.Keyf("snapshot", "give one commit number or tag, not %d", len(at))
	}
	snapshot, err := e.store.SnapshotAt(ctx, name, string(cmp.Or(at...)))
	if err != nil {
		return nil, err
	}
	return snapshot, snapshot.Require(kind)
}
