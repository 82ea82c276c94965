package flight

import (
	"context"

	"isotach/field"
	"isotach/flight/internal/protocol"
	"isotach/store"
)

// Seal seals runs whatever they lack, and returns once they are in every layout. No runs means every open one.
func (c *Client) Seal(ctx context.Context, dataset string, runs []field.Time) (store.Receipt, error) {
	return c.SealBy(ctx, dataset, runs, store.SealAll)
}

// SealBy is Seal for those of the runs that a rule seals. The receipt says what the others wait for.
func (c *Client) SealBy(ctx context.Context, dataset string, runs []field.Time, rule store.Sealing) (store.Receipt, error) {
	return call[store.Receipt](ctx, c, "seal", protocol.SealCommand{RunsCommand: protocol.NewRunsCommand(dataset, runs), Seal: new(protocol.Sealing(rule))})
}

// Expect declares what a whole run of a dataset holds.
func (c *Client) Expect(ctx context.Context, dataset string, wanted store.Declaring) (store.Declared, error) {
	return call[store.Declared](ctx, c, "expect", protocol.ExpectCommand{Dataset: dataset, Declaring: wanted})
}
