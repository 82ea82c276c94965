package server

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/flight"

	"isotach/flight/internal/protocol"
	"isotach/flight/transport"
	"isotach/internal/admission"
	"isotach/query"
	"isotach/query/request"
	"isotach/tiling"
)

// maxInlineValues is about where a DoGet, which copies less, makes up for the cost of its schema.
const maxInlineValues = 128 << 10

func init() {
	actions = append(actions,
		action{"values", "Answer a small array in one message.", beating(arrayAction(false))},
		action{"maps", "As values, and answer whole fields as they are stored.", beating(arrayAction(true))})
}

func arrayAction(takesMaps bool) actionHandler {
	return func(s *service, body []byte, stream flight.FlightService_DoActionServer) error {
		ctx := stream.Context()
		asked, err := query.ParseRequest(body)
		if err != nil {
			return err
		}
		asked.Shape = request.Values
		plan, err := s.engine.Plan(ctx, asked)
		if err != nil {
			return err
		}
		var maps *query.StoredMaps
		if takesMaps {
			maps, err = plan.StoredMaps(ctx)
		}
		switch {
		case err != nil:
			return err
		case maps != nil:
			return sendMaps(ctx, plan, maps, stream)
		case asked.Part == nil && plan.Rows()*int64(plan.Schema().NumFields()) <= maxInlineValues:
			return sendValues(ctx, plan, stream)
		}
		return nil
	}
}

func sendValues(ctx context.Context, plan *query.Plan, stream flight.FlightService_DoActionServer) error {
	count := int(plan.Rows()) * plan.Schema().NumFields()
	release, err := admission.Reserve(ctx, int64(2*count*arrow.Float32SizeBytes))
	if err != nil {
		return err
	}
	defer release()
	values := make([]float32, count)
	if err := plan.Fill(ctx, values); err != nil {
		return err
	}
	return stream.SendMsg(transport.ResultFrom(func(body []byte) ([]byte, error) {
		return append(append(body, protocol.ShapeLine(plan.Schema())...), arrow.GetBytes(values)...), nil
	}))
}

func sendMaps(ctx context.Context, plan *query.Plan, maps *query.StoredMaps, stream flight.FlightService_DoActionServer) error {
	shape := &flight.Result{Body: protocol.ShapeLine(plan.Schema())}
	return maps.Each(ctx, func(plane *tiling.Encoded) error {
		if shape != nil { // it has waited, to share a packet with the first field
			if err := stream.Send(shape); err != nil {
				return err
			}
			shape = nil
		}
		return stream.SendMsg(transport.ResultFrom(plane.AppendBinary))
	})
}
