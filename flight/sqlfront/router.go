// Package sqlfront adds Flight SQL to a Flight service. It keeps no state: a prepared statement's handle
// and a ticket hold the statement itself, so any gateway can take any call.
package sqlfront

import (
	"bytes"
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"
	"google.golang.org/protobuf/encoding/protowire"

	"isotach/internal/admission"
	"isotach/sql/statement"
	"isotach/store"
)

// router tells the calls of Flight SQL from those of plain Flight, which are of the same gRPC service.
type router struct {
	flight.FlightServer
	commands *commands
	sql      flight.FlightServer
}

// Beside returns a service that answers Flight SQL itself, and passes every other call to plain.
func Beside(plain flight.FlightServer, st *store.Store, engine statement.Engine) flight.FlightServer {
	c := newCommands(st, engine)
	return &router{plain, c, flightsql.NewFlightServer(c)}
}

var (
	typePrefix = []byte("type.googleapis.com/arrow.flight.protocol.sql.")
	actions    = []string{
		flightsql.CreatePreparedStatementActionType, flightsql.ClosePreparedStatementActionType,
		flight.SetSessionOptionsActionType, flight.GetSessionOptionsActionType, flight.CloseSessionActionType,
	}
)

// isSQL reports whether a command or a ticket is a protobuf Any that holds a message of Flight SQL.
func isSQL(message []byte) bool {
	number, kind, length := protowire.ConsumeTag(message)
	if length < 0 || number != 1 || kind != protowire.BytesType {
		return false
	}
	typeURL, _ := protowire.ConsumeBytes(message[length:])
	return bytes.HasPrefix(typeURL, typePrefix)
}

func (r *router) serverOf(message []byte) flight.FlightServer {
	if isSQL(message) {
		return r.sql
	}
	return r.FlightServer
}

func (r *router) GetFlightInfo(ctx context.Context, descriptor *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	return r.serverOf(descriptor.GetCmd()).GetFlightInfo(ctx, descriptor)
}

func (r *router) GetSchema(ctx context.Context, descriptor *flight.FlightDescriptor) (*flight.SchemaResult, error) {
	return r.serverOf(descriptor.GetCmd()).GetSchema(ctx, descriptor)
}

func (r *router) DoGet(ticket *flight.Ticket, stream flight.FlightService_DoGetServer) error {
	// The library would copy each batch of a result, and could not tell a client that the server is alive.
	if isSQL(ticket.GetTicket()) {
		if query, err := flightsql.GetStatementQueryTicket(ticket); err == nil {
			return r.commands.stream(query.GetStatementHandle(), stream)
		}
	}
	if isStatement(ticket.GetTicket()) {
		return r.commands.stream(ticket.GetTicket(), stream)
	}
	return r.serverOf(ticket.GetTicket()).DoGet(ticket, stream)
}

// isStatement reports whether a ticket is JSON that starts with the key "sql". It spares a client Flight SQL's other calls.
func isStatement(ticket []byte) bool {
	members, isObject := bytes.CutPrefix(bytes.TrimSpace(ticket), []byte("{"))
	return isObject && bytes.HasPrefix(bytes.TrimSpace(members), []byte(`"sql"`))
}

func (r *router) DoPut(stream flight.FlightService_DoPutServer) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	server := r.FlightServer
	if isSQL(first.GetFlightDescriptor().GetCmd()) {
		server = flightsql.NewFlightServerWithAllocator(r.commands, admission.Unpacker(stream.Context()))
	}
	return server.DoPut(&rewound{stream, first})
}

// rewound is a stream whose first message is given again.
type rewound struct {
	flight.FlightService_DoPutServer
	first *flight.FlightData
}

func (r *rewound) Recv() (*flight.FlightData, error) {
	if first := r.first; first != nil {
		r.first = nil
		return first, nil
	}
	return r.FlightService_DoPutServer.Recv()
}

func (r *router) DoAction(action *flight.Action, stream flight.FlightService_DoActionServer) error {
	if slices.Contains(actions, action.GetType()) {
		return r.sql.DoAction(action, stream)
	}
	return r.FlightServer.DoAction(action, stream)
}

func (r *router) ListActions(nothing *flight.Empty, stream flight.FlightService_ListActionsServer) error {
	err := r.FlightServer.ListActions(nothing, stream)
	for i := 0; err == nil && i < len(actions); i++ {
		err = stream.Send(&flight.ActionType{Type: actions[i], Description: "See Flight SQL."})
	}
	return err
}
