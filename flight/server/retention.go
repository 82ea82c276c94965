package server

import (
	"context"

	"isotach/flight/internal/protocol"
	"isotach/store"
	"isotach/store/retention"
)

func (s *service) retain(ctx context.Context, command protocol.RetainCommand) (retention.Policy, error) {
	return s.store.SetPolicy(ctx, command.Dataset, command.Policy)
}

func pinning(pinned bool) actionHandler {
	return answering(func(s *service, ctx context.Context, command protocol.RunsCommand) (struct{}, error) {
		runs, err := command.Times()
		if err != nil {
			return struct{}{}, err
		}
		return struct{}{}, s.store.Pin(ctx, command.Dataset, runs, pinned)
	})
}

func (s *service) expire(ctx context.Context, command protocol.ExpireCommand) (store.Expiry, error) {
	return s.store.Expire(ctx, command.Dataset, command.ExpireOptions)
}
