package result

import (
	"context"
	"maps"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"

	"isotach/query/request"
	"isotach/store"
)

// Result is a table that is ready to be read.
type Result interface {
	Schema() *arrow.Schema
	// Stream emits batches that are only valid during the call.
	Stream(ctx context.Context, emit func(arrow.RecordBatch) error) error
}

// SnapshotMetadata returns the metadata of a table that one snapshot gives.
func SnapshotMetadata(snapshot *store.Snapshot, more map[string]string) *arrow.Metadata {
	all := map[string]string{request.SnapshotKey: strconv.FormatInt(snapshot.Commit(), 10)}
	maps.Copy(all, more)
	return new(arrow.MetadataFrom(all))
}
