package server

import (
	"context"

	"isotach/flight/internal/protocol"
	"isotach/store"
)

func (s *service) seal(ctx context.Context, command protocol.SealCommand) (store.Receipt, error) {
	runs, err := command.Times()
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

func (s *service) expect(ctx context.Context, command protocol.ExpectCommand) (store.Declared, error) {
	declared, err := s.store.Expect(ctx, command.Dataset, command.Declaring)
	if err != nil || len(declared.Runs) == 0 {
		return declared, err
	}
	return declared, s.buildSeries(ctx, command.Dataset)
}
