package flight

import (
	"context"

	"isotach/field"
	"isotach/store"
)

// This file has both ends of the actions that concern sealing.

type sealCommand struct {
	runsCommand
	// Seal is "all" if it is left out.
	Seal *sealing `json:"seal,omitempty"`
}

type expectCommand struct {
	Dataset string `json:"dataset"`
	store.Declaring
}

func (s *service) seal(ctx context.Context, command sealCommand) (store.Receipt, error) {
	runs, err := command.times()
	if err != nil {
		return store.Receipt{}, err
	}
	rule := store.SealAll
	if command.Seal != nil {
		rule = store.Sealing(*command.Seal)
	}
	receipt, err := s.store.SealBy(ctx, command.Dataset, runs, rule)
	if err != nil {
		return receipt, err
	}
	return receipt, s.buildSeries(ctx, command.Dataset)
}

func (s *service) expect(ctx context.Context, command expectCommand) (store.Declared, error) {
	declared, err := s.store.Expect(ctx, command.Dataset, command.Declaring)
	if err != nil || len(declared.Runs) == 0 {
		return declared, err
	}
	return declared, s.buildSeries(ctx, command.Dataset)
}

// Seal seals runs whatever they lack, and returns once they are in every layout. No runs means every open one.
func (c *Client) Seal(ctx context.Context, dataset string, runs []field.Time) (store.Receipt, error) {
	return c.SealBy(ctx, dataset, runs, store.SealAll)
}

// SealBy is Seal for those of the runs that a rule seals. The receipt says what the others wait for.
func (c *Client) SealBy(ctx context.Context, dataset string, runs []field.Time, rule store.Sealing) (store.Receipt, error) {
	return call[store.Receipt](ctx, c, "seal", sealCommand{newRunsCommand(dataset, runs), new(sealing(rule))})
}

// Expect declares what a whole run of a dataset holds.
func (c *Client) Expect(ctx context.Context, dataset string, wanted store.Declaring) (store.Declared, error) {
	return call[store.Declared](ctx, c, "expect", expectCommand{dataset, wanted})
}
