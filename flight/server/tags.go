package server

import (
	"context"

	"isotach/flight/internal/protocol"
	"isotach/store"
)

func (s *service) tag(ctx context.Context, command protocol.TagCommand) (store.Tag, error) {
	return s.store.Tag(ctx, command.Dataset, command.Tag, command.Snapshot)
}

func (s *service) untag(ctx context.Context, command protocol.TagCommand) (struct{}, error) {
	return struct{}{}, s.store.Untag(ctx, command.Dataset, command.Tag)
}
