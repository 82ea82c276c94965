package server

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow/flight"

	"isotach/fault"
	"isotach/flight/internal/protocol"
)

// subscribe sends an empty result once no later commit can be missed, and then the events.
func (s *service) subscribe(body []byte, stream flight.FlightService_DoActionServer) error {
	command, err := protocol.Decode[protocol.SubscribeCommand]("the action's body", body)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(stream.Context())
	defer cancel()
	defer context.AfterFunc(s.draining, cancel)()
	if _, err := s.store.Snapshot(ctx, command.Dataset, 0); err != nil {
		return err
	}
	watch := s.store.Watch
	if command.Resumable {
		watch = s.store.Follow
	}
	events := watch(ctx, command.Dataset, command.After)
	if err := stream.Send(&flight.Result{}); err != nil {
		return err
	}
	stream, stop := withHeartbeats(stream)
	defer stop()
	for event, err := range events {
		if s.draining.Err() != nil {
			return fault.Unavailable.Errorf("the server is shutting down: subscribe again, after the last commit that you saw")
		}
		if err == nil {
			err = sendResult(stream, event)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
