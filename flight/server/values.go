package server

import (
	"context"
	"encoding/json"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/flight"

	"isotach/flight/internal/protocol"
	"isotach/flight/transport"
	"isotach/internal/admission"
	"isotach/query"
	"isotach/query/request"
)

// This file has the actions that return an array without Arrow's framing. docs/arrays.md describes them.

const (
	// maxInlineValues is the largest array that "values" returns. For a larger one DoGet is quicker: it has
	// to send a schema, but copies less.
	maxInlineValues = 128 << 10
	// maxMapBytes keeps a whole field within the size of message that clients take.
	maxMapBytes = 8 << 20
	// requestsAtOnce is how many requests of "many_values" run in parallel, to hide the round trips to a remote store.
	requestsAtOnce = 16
)

func init() {
	actions = append(actions,
		action{"values", "Answer a small array in one message.", reading(valuesAction(false))},
		action{"maps", "As values, and answer whole fields as they are stored.", reading(valuesAction(true))},
		action{"many_values", "As values, for each of a list of requests.", reading((*service).manyValues)},
		action{protocol.ArrayAction, "Answer any array, and keep maps and regions compressed.", reading((*service).array)})
}

func valuesAction(takesMaps bool) actionHandler {
	return func(s *service, body []byte, stream flight.FlightService_DoActionServer) error {
		ctx := stream.Context()
		plan, isSmall, err := s.planValues(ctx, body)
		var maps *query.StoredMaps
		if takesMaps && err == nil {
			maps, err = plan.StoredMaps(ctx)
		}
		switch {
		case err != nil:
			return err
		case maps != nil && maps.AreWholeFields() && maps.Largest <= maxMapBytes:
			return sendMaps(ctx, plan, maps, stream)
		case !isSmall:
			return nil
		}
		release, err := admission.Reserve(ctx, 2*plan.Rows()*int64(plan.Schema().NumFields()*arrow.Float32SizeBytes))
		if err != nil {
			return err
		}
		defer release()
		answer, err := smallArray(ctx, plan)
		if err != nil {
			return err
		}
		return stream.SendMsg(answer)
	}
}

func (s *service) planValues(ctx context.Context, ticket []byte) (plan *query.Plan, isSmall bool, err error) {
	asked, err := query.ParseRequest(ticket)
	if err != nil {
		return nil, false, err
	}
	asked.Shape = request.Values
	if plan, err = s.engine.Plan(ctx, asked); err != nil {
		return nil, false, err
	}
	return plan, asked.Part == nil && plan.Rows()*int64(plan.Schema().NumFields()) <= maxInlineValues, nil
}

func smallArray(ctx context.Context, plan *query.Plan) (transport.ResultFrom, error) {
	values := make([]float32, int(plan.Rows())*plan.Schema().NumFields())
	return func(body []byte) ([]byte, error) {
		return append(append(body, protocol.ShapeLine(plan.Schema())...), arrow.GetBytes(values)...), nil
	}, plan.Fill(ctx, values)
}

// manyValues answers "-" for an array that is not small. It ends at the first request that fails.
func (s *service) manyValues(body []byte, stream flight.FlightService_DoActionServer) error {
	tickets, err := protocol.Decode[[]json.RawMessage]("the list of requests", body)
	if err != nil {
		return err
	}
	for some := range slices.Chunk(tickets, requestsAtOnce) {
		answers, failures := make([]transport.ResultFrom, len(some)), make([]error, len(some))
		var work sync.WaitGroup
		for i, ticket := range some {
			job, done := context.WithCancel(stream.Context())
			job = admission.HandOver(stream.Context(), job)
			work.Go(func() {
				defer done()
				failures[i] = s.guard(func() (err error) {
					answers[i], err = s.valuesOrDash(job, ticket)
					return err
				})
			})
		}
		work.Wait()
		for i, answer := range answers {
			if failures[i] != nil {
				return failures[i]
			}
			if err := stream.SendMsg(answer); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *service) valuesOrDash(ctx context.Context, ticket []byte) (transport.ResultFrom, error) {
	if err := admission.Of(ctx).Received(ctx, ticket); err != nil {
		return nil, err
	}
	plan, isSmall, err := s.planValues(ctx, ticket)
	if !isSmall {
		return func(body []byte) ([]byte, error) { return append(body, '-'), nil }, err
	}
	return smallArray(ctx, plan)
}

func sendMaps(ctx context.Context, plan *query.Plan, maps *query.StoredMaps, stream flight.FlightService_DoActionServer) error {
	fields := &pieceSender{stream: stream, head: protocol.ShapeLine(plan.Schema())}
	return maps.Each(ctx, func(plane *query.StoredPlane) error { return fields.send(plane.AppendBinary) })
}
