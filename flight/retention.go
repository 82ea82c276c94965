package flight

import (
	"context"

	"isotach/field"
	"isotach/flight/internal/protocol"
	"isotach/store"
	"isotach/store/retention"
)

// SetPolicy says how long a dataset keeps its runs, and returns the policy with its defaults.
func (c *Client) SetPolicy(ctx context.Context, dataset string, policy retention.Policy) (retention.Policy, error) {
	return call[retention.Policy](ctx, c, "retain", protocol.RetainCommand{Dataset: dataset, Policy: policy})
}

// Pin exempts runs from expiry or, with pinned false, stops doing so.
func (c *Client) Pin(ctx context.Context, dataset string, runs []field.Time, pinned bool) error {
	name := "unpin"
	if pinned {
		name = "pin"
	}
	_, err := call[struct{}](ctx, c, name, protocol.NewRunsCommand(dataset, runs))
	return err
}

// Expire applies a dataset's policy now, or says what that would do.
func (c *Client) Expire(ctx context.Context, dataset string, options store.ExpireOptions) (store.Expiry, error) {
	return call[store.Expiry](ctx, c, "expire", protocol.ExpireCommand{Dataset: dataset, ExpireOptions: options})
}
