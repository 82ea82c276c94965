//go:build cgo

package sqlclient

import (
	"context"
	"net"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	arrowflight "github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"isotach/fault"
	"isotach/field"
	"isotach/flight"
	"isotach/flight/server"
	"isotach/query"
	"isotach/sql"
	"isotach/store"
	"isotach/store/storetest"
)

const point = "SELECT valid_time, t2m FROM d.surface WHERE lat = 30 AND lon = "

// gateway has 120 leads of one variable, and a client of each kind.
type gateway struct {
	*Client
	address string
	plain   *flight.Client
	request *query.Request
}

func startGateway(t testing.TB) gateway {
	st, g := storetest.Open(t), storetest.Grid(t, 37, 72)
	var fields []storetest.Field
	for lead := range field.Seconds(120) {
		fields = append(fields, storetest.Sample(g, storetest.Surface("t2m", "K"), field.Key{Member: field.NoMember, Step: field.Step{Lead: lead * field.Hour}}, 0))
	}
	storetest.Write(t, st, "d", store.WriteOptions{}, fields...)
	statements := sql.New(st, query.New(st), sql.Options{})
	server := server.New(st, query.New(st), server.Options{SQL: statements})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	go func() { assert.NoError(t, server.Serve(listener)) }()
	stopped, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, stopped.Close())

	client, err := Dial(t.Context(), "grpc://"+stopped.Addr().String()+", "+listener.Addr().String(), flight.Credentials{})
	require.NoError(t, err)
	plain, err := flight.Dial(listener.Addr().String())
	require.NoError(t, err)
	request, err := query.ParseRequest([]byte(`{"dataset": "d", "variables": "t2m", "points": [[30, 20]]}`))
	require.NoError(t, err)
	t.Cleanup(func() {
		assert.NoError(t, client.Close())
		assert.NoError(t, plain.Close())
		server.Shutdown(context.Background())
		statements.Close()
	})
	return gateway{client, listener.Addr().String(), plain, request}
}

func lastColumn(reader array.RecordReader) (values []float32, err error) {
	for reader.Next() {
		batch := reader.RecordBatch()
		values = append(values, batch.Column(int(batch.NumCols()-1)).(*array.Float32).Float32Values()...)
	}
	return values, reader.Err()
}

func (g gateway) read(t testing.TB) []float32 {
	reader, err := g.plain.Read(t.Context(), g.request)
	require.NoError(t, err)
	defer reader.Release()
	values, err := lastColumn(reader)
	require.NoError(t, err)
	return values
}

func (g gateway) query(ctx context.Context, text string, parameters arrow.RecordBatch) (values []float32, err error) {
	err = g.Query(ctx, text, parameters, func(reader array.RecordReader) (err error) {
		values, err = lastColumn(reader)
		return err
	})
	return values, err
}

func TestADBCGivesWhatReadDoes(t *testing.T) {
	g := startGateway(t)
	want := g.read(t)
	require.Len(t, want, 120)
	schema := arrow.NewSchema([]arrow.Field{{Name: "lon", Type: arrow.PrimitiveTypes.Int16}}, nil)
	lon, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader(`[{"lon": 20}]`))
	require.NoError(t, err)
	for text, parameters := range map[string]arrow.RecordBatch{point + "20": nil, point + "?": lon, point + "20 AND abs(t2m) >= 0": nil} {
		got, err := g.query(t.Context(), text, parameters)
		require.NoError(t, err)
		assert.Equal(t, want, got, text)
	}

	_, err = g.query(t.Context(), "FROM d.height", nil)
	assert.Equal(t, fault.NotFound, fault.KindOf(err))
	assert.EqualError(t, err, `dataset "d" has no table "height"; it has surface`)
}

func TestNoTableHasKeys(t *testing.T) {
	client, err := flightsql.NewClient(startGateway(t).address, nil, nil, grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	defer client.Close()
	for _, ask := range []func(context.Context, flightsql.TableRef, ...grpc.CallOption) (*arrowflight.FlightInfo, error){
		client.GetPrimaryKeys, client.GetImportedKeys, client.GetExportedKeys,
		func(ctx context.Context, table flightsql.TableRef, _ ...grpc.CallOption) (*arrowflight.FlightInfo, error) {
			return client.GetCrossReference(ctx, table, table)
		},
	} {
		info, err := ask(t.Context(), flightsql.TableRef{DBSchema: new("d"), Table: "surface"})
		require.NoError(t, err)
		keys, err := client.DoGet(t.Context(), info.GetEndpoint()[0].GetTicket())
		require.NoError(t, err)
		for keys.Next() {
			assert.Zero(t, keys.RecordBatch().NumRows())
		}
		assert.NoError(t, keys.Err())
		keys.Release()
	}
}

func TestTheListedTypesCanBeCastTo(t *testing.T) {
	g := startGateway(t)
	client, err := flightsql.NewClient(g.address, nil, nil, grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	defer client.Close()
	list := func(code *int32) (names []string) {
		info, err := client.GetXdbcTypeInfo(t.Context(), code)
		require.NoError(t, err)
		types, err := client.DoGet(t.Context(), info.GetEndpoint()[0].GetTicket())
		require.NoError(t, err)
		defer types.Release()
		for types.Next() {
			for row := range int(types.RecordBatch().NumRows()) {
				names = append(names, strings.Clone(types.RecordBatch().Column(0).ValueStr(row)))
			}
		}
		require.NoError(t, types.Err())
		return names
	}
	assert.Equal(t, []string{"TIMESTAMP"}, list(new(int32(93))))
	assert.Empty(t, list(new(int32(2003))))
	all := list(nil)
	assert.Subset(t, all, []string{"INTEGER", "FLOAT", "DOUBLE", "VARCHAR", "TIMESTAMP"})
	_, err = g.query(t.Context(), "SELECT NULL::"+strings.Join(all, ", NULL::")+", 1::FLOAT", nil)
	assert.NoError(t, err)
}

func BenchmarkPoint(b *testing.B) {
	g := startGateway(b)
	b.Run("read", func(b *testing.B) {
		for b.Loop() {
			g.read(b)
		}
	})
	b.Run("ADBC", func(b *testing.B) {
		for b.Loop() {
			_, err := g.query(b.Context(), point+"20", nil)
			require.NoError(b, err)
		}
	})
}
