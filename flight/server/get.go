package server

import (
	"bytes"
	"context"
	"encoding/json"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"isotach/fault"
	"isotach/flight/internal/protocol"
	"isotach/flight/transport"
	"isotach/internal/admission"
	"isotach/query"
	"isotach/query/catalog"
)

// DoGet streams the answer to a ticket, which is a request or a catalogue listing in JSON.
func (s *service) DoGet(ticket *flight.Ticket, stream flight.FlightService_DoGetServer) error {
	return s.promptly(stream, func(attempt *confirmedStream) error { return s.get(ticket, attempt) })
}

func (s *service) get(ticket *flight.Ticket, stream *confirmedStream) error {
	ctx := stream.Context()
	if isListing(ticket.GetTicket()) {
		table, err := s.list(ctx, ticket.GetTicket())
		if err != nil {
			return err
		}
		defer table.Release()
		return transport.Stream(stream, table.Schema(), func(emit func(arrow.RecordBatch) error) error {
			for table.Next() {
				if err := emit(table.RecordBatch()); err != nil {
					return err
				}
			}
			return table.Err()
		})
	}
	plan, err := s.planOther(ctx, ticket.GetTicket())
	if plan == nil && err == nil {
		plan, err = s.plan(ctx, ticket.GetTicket())
	}
	if err != nil {
		return err
	}
	return transport.Stream(stream, plan.Schema(), func(emit func(arrow.RecordBatch) error) error {
		return plan.Stream(ctx, emit)
	})
}

// isListing reports whether a ticket has the key "list". It tests the size and the text first, so that
// ordinary requests are not parsed twice.
func isListing(ticket []byte) bool {
	const maxListingBytes = 64 << 10
	if len(ticket) > maxListingBytes || !bytes.Contains(ticket, []byte(`"list"`)) {
		return false
	}
	var keys struct{ List json.RawMessage }
	return json.Unmarshal(ticket, &keys) == nil && keys.List != nil
}

func (s *service) list(ctx context.Context, ticket []byte) (array.RecordReader, error) {
	listing, err := protocol.Decode[catalog.Listing]("the ticket", ticket)
	if err != nil {
		return nil, err
	}
	return catalog.List(ctx, s.store, listing)
}

func (s *service) plan(ctx context.Context, ticket []byte) (*query.Plan, error) {
	request, err := query.ParseRequest(ticket)
	if err != nil {
		return nil, err
	}
	return s.engine.Plan(ctx, request)
}

// ticketOf returns the ticket that a descriptor stands for.
func ticketOf(descriptor *flight.FlightDescriptor) ([]byte, error) {
	switch path := descriptor.GetPath(); {
	case descriptor.GetType() == flight.DescriptorCMD:
		return descriptor.GetCmd(), nil
	case len(path) == 1:
		return json.Marshal(map[string]string{"dataset": path[0], "variables": "*"})
	case len(path) == 2:
		return json.Marshal(map[string]string{"dataset": path[0], "variables": path[1]})
	}
	return nil, fault.Invalid.Errorf("a descriptor is a command that holds a ticket, or the path of a dataset and perhaps a variable")
}

// GetSchema plans a request without reading it.
func (s *service) GetSchema(ctx context.Context, descriptor *flight.FlightDescriptor) (*flight.SchemaResult, error) {
	info, _, err := s.describe(ctx, descriptor)
	if err != nil {
		return nil, err
	}
	return &flight.SchemaResult{Schema: info.GetSchema()}, nil
}

// GetFlightInfo splits a request into endpoints that all read one snapshot.
func (s *service) GetFlightInfo(ctx context.Context, descriptor *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	info, plan, err := s.describe(ctx, descriptor)
	if err != nil || plan == nil {
		return info, err
	}
	parts := plan.Split(s.PartBytes)
	first, err := json.Marshal(parts[0])
	if err != nil {
		return nil, err
	}
	// Each ticket repeats the request, with all its places, so a long request gets fewer and larger parts.
	const maxTicketsBytes = transport.MaxMessageBytes / 2
	for partBytes := 2 * s.PartBytes; len(parts) > 1 && len(parts)*len(first) > maxTicketsBytes; partBytes *= 2 {
		parts = plan.Split(partBytes)
	}
	// The reply holds the tickets, the descriptor and the schema, and is copied to be sent.
	if _, err := admission.Reserve(ctx, 2*int64(len(parts)*len(first)+len(descriptor.GetCmd())+len(info.GetSchema()))); err != nil {
		return nil, err
	}
	info.Endpoint = nil
	for _, part := range parts {
		ticket, err := json.Marshal(part)
		if err != nil {
			return nil, err
		}
		info.Endpoint = append(info.Endpoint, endpoint(ticket))
	}
	return info, nil
}

// endpoint names no location, which means the connection that the client has.
func endpoint(ticket []byte) *flight.FlightEndpoint {
	return &flight.FlightEndpoint{Ticket: &flight.Ticket{Ticket: ticket}}
}

// describe returns a flight with one endpoint, and its plan unless it is a listing.
func (s *service) describe(ctx context.Context, descriptor *flight.FlightDescriptor) (*flight.FlightInfo, *query.Plan, error) {
	ticket, err := ticketOf(descriptor)
	if err != nil {
		return nil, nil, err
	}
	var schema *arrow.Schema
	var plan *query.Plan
	if isListing(ticket) {
		table, err := s.list(ctx, ticket)
		if err != nil {
			return nil, nil, err
		}
		defer table.Release()
		schema = table.Schema()
	} else if other, err := s.planOther(ctx, ticket); err != nil {
		return nil, nil, err
	} else if other != nil {
		schema = other.Schema()
	} else {
		if plan, err = s.plan(ctx, ticket); err != nil {
			return nil, nil, err
		}
		schema = plan.Schema()
	}
	return &flight.FlightInfo{
		FlightDescriptor: descriptor,
		Schema:           flight.SerializeSchema(schema, memory.DefaultAllocator),
		Endpoint:         []*flight.FlightEndpoint{endpoint(ticket)},
		Ordered:          true,
		TotalRecords:     -1, // unknown: a plan has only an upper bound
		TotalBytes:       -1,
	}, plan, nil
}

// ListFlights offers each variable of each dataset's latest run. The criteria may name one dataset.
func (s *service) ListFlights(criteria *flight.Criteria, stream flight.FlightService_ListFlightsServer) error {
	ctx, named := stream.Context(), string(criteria.GetExpression())
	if named != "" {
		return s.listVariables(ctx, named, stream)
	}
	datasets, err := s.store.Datasets(ctx)
	if err != nil {
		return err
	}
	for _, dataset := range datasets {
		// A dataset may have been removed meanwhile.
		if err := s.listVariables(ctx, dataset, stream); err != nil && fault.KindOf(err) != fault.NotFound {
			return err
		}
	}
	return nil
}

func (s *service) listVariables(ctx context.Context, dataset string, stream flight.FlightService_ListFlightsServer) error {
	snapshot, err := s.store.Snapshot(ctx, dataset, 0)
	if err != nil {
		return err
	}
	for _, variable := range snapshot.Variables() {
		hold := admission.NewHold(ctx)
		info, _, err := s.describe(hold.With(ctx), &flight.FlightDescriptor{Type: flight.DescriptorPATH, Path: []string{dataset, variable.FullName()}})
		hold.Release()
		switch fault.KindOf(err) {
		case "":
			err = stream.Send(info)
		case fault.NotFound, fault.Invalid: // it cannot be read without further keys
			continue
		}
		if err != nil {
			return err
		}
	}
	return nil
}
