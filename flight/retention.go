package flight

import (
	"context"

	"isotach/field"
	"isotach/store"
	"isotach/store/retention"
)

// This file has both ends of the actions that concern retention.

type retainCommand struct {
	Dataset string           `json:"dataset"`
	Policy  retention.Policy `json:"policy"`
}

type expireCommand struct {
	Dataset string `json:"dataset"`
	store.ExpireOptions
}

func (s *service) retain(ctx context.Context, command retainCommand) (retention.Policy, error) {
	return s.store.SetPolicy(ctx, command.Dataset, command.Policy)
}

func pinning(pinned bool) actionHandler {
	return answering(func(s *service, ctx context.Context, command runsCommand) (struct{}, error) {
		runs, err := command.times()
		if err != nil {
			return struct{}{}, err
		}
		return struct{}{}, s.store.Pin(ctx, command.Dataset, runs, pinned)
	})
}

func (s *service) expire(ctx context.Context, command expireCommand) (store.Expiry, error) {
	return s.store.Expire(ctx, command.Dataset, command.ExpireOptions)
}

// SetPolicy says how long a dataset keeps its runs, and returns the policy with its defaults.
func (c *Client) SetPolicy(ctx context.Context, dataset string, policy retention.Policy) (retention.Policy, error) {
	return call[retention.Policy](ctx, c, "retain", retainCommand{dataset, policy})
}

// Pin exempts runs from expiry or, with pinned false, stops doing so.
func (c *Client) Pin(ctx context.Context, dataset string, runs []field.Time, pinned bool) error {
	name := "unpin"
	if pinned {
		name = "pin"
	}
	_, err := call[struct{}](ctx, c, name, newRunsCommand(dataset, runs))
	return err
}

// Expire applies a dataset's policy now, or says what that would do.
func (c *Client) Expire(ctx context.Context, dataset string, options store.ExpireOptions) (store.Expiry, error) {
	return call[store.Expiry](ctx, c, "expire", expireCommand{dataset, options})
}
