package flight

import (
	"context"
	"time"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"golang.org/x/sync/errgroup"

	"isotach/fault"
	"isotach/flight/transport"
	"isotach/store"
)

// subscribe sends a heartbeat, an empty result, once no later commit can be missed, and then the events.
func (s *service) subscribe(body []byte, stream flight.FlightService_DoActionServer) error {
	command, err := decode[subscribeCommand]("the action's body", body)
	if err != nil {
		return err
	}
	if command.After == 0 {
		snapshot, err := s.store.Snapshot(stream.Context(), command.Dataset, 0)
		if err != nil {
			return err
		}
		command.After = snapshot.Commit()
	}
	events := make(chan store.Event)
	group, ctx := errgroup.WithContext(stream.Context())
	group.Go(func() error {
		return s.guard(func() error { return s.watch(ctx, command, events) })
	})
	group.Go(func() error { return s.relay(ctx, events, stream) })
	return group.Wait()
}

func (s *service) watch(ctx context.Context, command subscribeCommand, events chan<- store.Event) error {
	for event, err := range s.store.Watch(ctx, command.Dataset, command.After) {
		if err != nil {
			return err
		}
		select {
		case events <- event:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	close(events)
	return nil
}

func (s *service) relay(ctx context.Context, events <-chan store.Event, stream flight.FlightService_DoActionServer) error {
	err := stream.Send(&flight.Result{})
	for beat := time.Tick(transport.Heartbeat); err == nil; {
		select {
		case event, more := <-events:
			if !more {
				return ctx.Err()
			}
			err = sendResult(stream, event)
		case <-beat:
			err = stream.Send(&flight.Result{})
		case <-s.draining.Done():
			err = fault.Unavailable.Errorf("the server is shutting down: subscribe again, after the last commit that you saw")
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return err
}
