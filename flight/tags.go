package flight

import (
	"context"

	"isotach/flight/internal/protocol"
	"isotach/store"
)

// Tag names a snapshot of a dataset, and keeps its data until Untag. A commit of 0 means the newest.
func (c *Client) Tag(ctx context.Context, dataset, tag string, commit int64) (store.Tag, error) {
	return call[store.Tag](ctx, c, "tag", protocol.TagCommand{Dataset: dataset, Tag: tag, Snapshot: commit})
}

// Untag takes a tag away.
func (c *Client) Untag(ctx context.Context, dataset, tag string) error {
	_, err := callOnce[struct{}](ctx, c, "untag", protocol.TagCommand{Dataset: dataset, Tag: tag})
	return err
}
