package query

import (
	"context"

	"isotach/fault"
	"isotach/query/request"
	"isotach/store"
)

// openPinned opens the ith dataset that a request reads.
func openPinned(ctx context.Context, st *store.Store, r *request.Request, i int, dataset string) (*store.Snapshot, error) {
	if i < len(r.Snapshot) {
		return OpenSnapshot(ctx, st, dataset, r.Snapshot[i])
	}
	if tag, ok := r.LoneTag(); ok {
		if tagged, err := st.Tagged(ctx, dataset, tag); fault.KindOf(err) != fault.NotFound {
			return tagged, err
		}
	}
	return st.Snapshot(ctx, dataset, 0)
}

// OpenSnapshot opens a dataset at a commit or a tag.
func OpenSnapshot(ctx context.Context, st *store.Store, dataset string, at request.Snapshot) (*store.Snapshot, error) {
	return st.SnapshotAt(ctx, dataset, string(at))
}
