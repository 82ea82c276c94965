package query

import (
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
