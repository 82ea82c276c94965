package sqlfront

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"isotach/fault"
	"isotach/flight/transport"
	"isotach/sql/statement"
	"isotach/store"
)

// commands answers the commands of Flight SQL.
type commands struct {
	flightsql.BaseServer
	store  *store.Store
	engine statement.Engine
}

func newCommands(st *store.Store, engine statement.Engine) *commands {
	c := &commands{store: st, engine: engine}
	c.Alloc = memory.DefaultAllocator
	for fact, value := range facts() {
		_ = c.RegisterSqlInfo(fact, value) // it fails only for other types of value
	}
	return c
}

func decode(handle []byte) (s statement.Statement, err error) {
	decoder := json.NewDecoder(bytes.NewReader(handle))
	if decoder.DisallowUnknownFields(); decoder.Decode(&s) != nil {
		err = fault.Invalid.Errorf(`a statement's ticket or handle is JSON such as {"sql": "SELECT ?", "parameters": [{"type": "DOUBLE", "text": "1.5"}]}`)
	}
	return s, err
}

func flightOf(descriptor *flight.FlightDescriptor, schema *arrow.Schema, ticket []byte) *flight.FlightInfo {
	return &flight.FlightInfo{
		FlightDescriptor: descriptor,
		Schema:           flight.SerializeSchema(schema, memory.DefaultAllocator),
		Endpoint:         []*flight.FlightEndpoint{{Ticket: &flight.Ticket{Ticket: ticket}}},
		Ordered:          true,
		TotalRecords:     -1,
		TotalBytes:       -1,
	}
}

// offer plans a statement, and gives a ticket that is pinned to the plan's snapshots.
func (c *commands) offer(ctx context.Context, s statement.Statement, descriptor *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	plan, err := c.engine.Plan(ctx, s)
	if err != nil {
		return nil, err
	}
	defer plan.Close()
	s.Snapshots = plan.Snapshots()
	handle, err := json.Marshal(s)
	if err != nil {
		return nil, err
	}
	ticket, err := flightsql.CreateStatementQueryTicket(handle)
	return flightOf(descriptor, plan.Schema(), ticket), err
}

func (c *commands) stream(handle []byte, stream flight.FlightService_DoGetServer) error {
	s, err := decode(handle)
	if err != nil {
		return err
	}
	plan, err := c.engine.Plan(stream.Context(), s)
	if err != nil {
		return err
	}
	defer plan.Close()
	return transport.Stream(stream, plan.Schema(), func(emit func(arrow.RecordBatch) error) error {
		return plan.Stream(stream.Context(), emit)
	})
}

func (c *commands) GetFlightInfoStatement(ctx context.Context, query flightsql.StatementQuery, descriptor *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	return c.offer(ctx, statement.Statement{Text: query.GetQuery()}, descriptor)
}

func (c *commands) GetFlightInfoPreparedStatement(ctx context.Context, query flightsql.PreparedStatementQuery, descriptor *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	s, err := decode(query.GetPreparedStatementHandle())
	if err != nil {
		return nil, err
	}
	return c.offer(ctx, s, descriptor)
}

func (c *commands) GetSchemaStatement(ctx context.Context, query flightsql.StatementQuery, _ *flight.FlightDescriptor) (*flight.SchemaResult, error) {
	return c.schemaOf(ctx, statement.Statement{Text: query.GetQuery()})
}

func (c *commands) GetSchemaPreparedStatement(ctx context.Context, query flightsql.PreparedStatementQuery, _ *flight.FlightDescriptor) (*flight.SchemaResult, error) {
	s, err := decode(query.GetPreparedStatementHandle())
	if err != nil {
		return nil, err
	}
	return c.schemaOf(ctx, s)
}

func (c *commands) schemaOf(ctx context.Context, s statement.Statement) (*flight.SchemaResult, error) {
	if s.Parameters == nil {
		if described, err := c.engine.Describe(ctx, s.Text); err == nil && described.Columns != nil {
			return &flight.SchemaResult{Schema: flight.SerializeSchema(described.Columns, memory.DefaultAllocator)}, nil
		}
	}
	info, err := c.offer(ctx, s, nil)
	return &flight.SchemaResult{Schema: info.GetSchema()}, err
}

// unknownColumns is the schema of a statement whose columns depend on its parameters. It has a dummy column, because JDBC
// takes a statement without columns for an update.
var unknownColumns = arrow.NewSchema([]arrow.Field{{Name: "unknown", Type: arrow.Null, Nullable: true}}, nil)

func (c *commands) CreatePreparedStatement(ctx context.Context, request flightsql.ActionCreatePreparedStatementRequest) (result flightsql.ActionCreatePreparedStatementResult, err error) {
	described, err := c.engine.Describe(ctx, request.GetQuery())
	if err != nil {
		return result, err
	}
	result.DatasetSchema, result.ParameterSchema, result.IsUpdate = cmp.Or(described.Columns, unknownColumns), described.Parameters, new(false)
	result.Handle, err = json.Marshal(statement.Statement{Text: request.GetQuery()})
	return result, err
}

func (*commands) ClosePreparedStatement(context.Context, flightsql.ActionClosePreparedStatementRequest) error {
	return nil
}

// DoPutPreparedStatementQuery answers with a handle that holds the parameters.
func (*commands) DoPutPreparedStatementQuery(_ context.Context, query flightsql.PreparedStatementQuery, parameters flight.MessageReader, _ flight.MetadataWriter) ([]byte, error) {
	s, err := decode(query.GetPreparedStatementHandle())
	if err != nil {
		return nil, err
	}
	s.Parameters = nil
	for rows := int64(0); parameters.Next(); {
		batch := parameters.RecordBatch()
		if rows += batch.NumRows(); rows > 1 {
			return nil, fault.Invalid.Errorf("a statement takes one row of parameters; run it once for each")
		}
		for i := 0; batch.NumRows() == 1 && i < int(batch.NumCols()); i++ {
			value, err := statement.ValueAt(batch.Column(i), 0)
			if err != nil {
				return nil, err
			}
			s.Parameters = append(s.Parameters, value)
		}
	}
	if err := parameters.Err(); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return json.Marshal(s)
}

var errReadOnly = fault.Invalid.Errorf("only SELECT can be run, as a query; data comes in by ingest, or by the Python client's write")

func (*commands) DoPutCommandStatementUpdate(context.Context, flightsql.StatementUpdate) (int64, error) {
	return 0, errReadOnly
}

func (*commands) DoPutPreparedStatementUpdate(context.Context, flightsql.PreparedStatementUpdate, flight.MessageReader) (int64, error) {
	return 0, errReadOnly
}

func (*commands) DoPutCommandStatementIngest(context.Context, flightsql.StatementIngest, flight.MessageReader) (int64, error) {
	return 0, errReadOnly
}
