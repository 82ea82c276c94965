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
		return st.SnapshotAt(ctx, dataset, string(r.Snapshot[i]))
	}
	if tag, ok := r.LoneTag(); ok {
		if tagged, err := st.Tagged(ctx, dataset, tag); fault.KindOf(err) != fault.NotFound {
			return tagged, err
		}
	}
	return st.Snapshot(ctx, dataset, 0)
}
