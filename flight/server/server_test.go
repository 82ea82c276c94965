package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"isotach/fault"
	"isotach/field"
	client "isotach/flight"
	"isotach/flight/internal/protocol"
	"isotach/query"
	"isotach/query/catalog"
	"isotach/store"
	"isotach/store/storetest"
	"isotach/tiling"
)

// gateway is a server on loopback, on an empty store, with a client.
type gateway struct {
	*client.Client
	server  *Server
	store   *store.Store
	address string
	// rpc is for calls that the client would not make.
	rpc flight.Client
}

func startGateway(t *testing.T, options Options) gateway {
	return serve(t, storetest.Open(t), options)
}

func serve(t *testing.T, st *store.Store, options Options) gateway {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server, served := New(st, query.New(st), options), make(chan error)
	go func() { served <- server.Serve(listener) }()
	dialed, err := client.Dial("grpc://" + listener.Addr().String())
	require.NoError(t, err)
	dialed.Patience = 0
	rpc, err := flight.NewClientWithMiddleware(listener.Addr().String(), nil, nil, grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	t.Cleanup(func() {
		assert.NoError(t, rpc.Close())
		assert.NoError(t, dialed.Close())
		server.Shutdown(context.Background())
		assert.NoError(t, <-served)
	})
	return gateway{dialed, server, st, listener.Addr().String(), rpc}
}

// get sends a ticket as it is.
func (g gateway) get(t *testing.T, ticket []byte) (*flight.Reader, error) {
	call, err := g.rpc.DoGet(t.Context(), &flight.Ticket{Ticket: ticket})
	require.NoError(t, err)
	reader, err := flight.NewRecordReader(call)
	return reader, protocol.FromStatus(err)
}

// act runs an action, and returns the error of its first result.
func (g gateway) act(t *testing.T, name string, body []byte) error {
	results, err := g.rpc.DoAction(t.Context(), &flight.Action{Type: name, Body: body})
	require.NoError(t, err)
	_, err = results.Recv()
	return protocol.FromStatus(err)
}

const (
	rows, cols            = 181, 360   // whole degrees
	firstRun   field.Time = 1798761600 // 2027-01-01
)

func header(run field.Time, hour int) field.Header {
	return field.Header{
		Variable: field.Variable{Name: "t2m", Units: "K", LevelType: "height", SingleLevel: true, Statistic: field.Instant},
		Key:      field.Key{Run: run, Member: field.NoMember, Step: field.Step{Lead: field.Seconds(hour) * field.Hour}},
	}
}

// values returns the fields of the hours from 0, one after another.
func values(hours int) []float32 {
	all := make([]float32, hours*rows*cols)
	for i := range all {
		all[i] = 250 + float32(i*7%997)/16
	}
	return all
}

func encoded(t *testing.T, hour int) *tiling.Encoded {
	tiles, err := tiling.Encode(tiling.NewMap(rows, cols), values(hour + 1)[hour*rows*cols:], tiling.Hint{})
	require.NoError(t, err)
	return tiles
}

// stage sends some hours of a run as one piece.
func stage(t *testing.T, write *client.Write, piece string, run field.Time, hours ...int) {
	writer, err := write.Piece(t.Context(), piece)
	require.NoError(t, err)
	for _, hour := range hours {
		require.NoError(t, writer.Add(t.Context(), header(run, hour), storetest.Grid(t, rows, cols), encoded(t, hour)))
	}
	require.NoError(t, writer.Close(t.Context()))
}

func (g gateway) begin(t *testing.T) *client.Write {
	write, err := g.Begin(t.Context(), "gfs", store.WriteOptions{})
	require.NoError(t, err)
	return write
}

func (g gateway) put(t *testing.T, run field.Time, seal store.Sealing, hours ...int) store.Receipt {
	write := g.begin(t)
	stage(t, write, "only", run, hours...)
	receipt, err := write.Commit(t.Context(), seal)
	require.NoError(t, err)
	return receipt
}

func parsed(t *testing.T, keys string) *query.Request {
	parsed, err := query.ParseRequest([]byte(`{"dataset": "gfs", "variables": "t2m", "shape": "values"` + keys + `}`))
	require.NoError(t, err)
	return parsed
}

func (g gateway) read(t *testing.T, r *query.Request) (all []float32) {
	reader, err := g.Read(t.Context(), r)
	require.NoError(t, err)
	defer reader.Release()
	for reader.Next() {
		all = append(all, reader.RecordBatch().Column(0).(*array.Float32).Float32Values()...)
	}
	require.NoError(t, reader.Err())
	return all
}

func (g gateway) count(t *testing.T, listing catalog.Listing) (count int64) {
	reader, err := g.List(t.Context(), listing)
	require.NoError(t, err)
	defer reader.Release()
	for reader.Next() {
		count += reader.RecordBatch().NumRows()
	}
	require.NoError(t, reader.Err())
	return count
}

func TestReadListAndExplain(t *testing.T) {
	g := startGateway(t, Options{})
	g.put(t, firstRun, store.SealComplete, 0, 1, 2)

	assert.Equal(t, values(3), g.read(t, parsed(t, "")))
	assert.EqualValues(t, 3, g.count(t, catalog.Listing{List: "fields", Dataset: "gfs"}))
	assert.Equal(t, values(1), g.read(t, parsed(t, `, "lead": 0, "variables": {"list": "t2m"}`)), "a column may be called list")

	schema, err := g.Schema(t.Context(), parsed(t, ""))
	require.NoError(t, err)
	assert.Equal(t, "3,181,360", schema.Metadata().ToMap()["isotach:shape"])

	plan, err := query.New(g.store).Plan(t.Context(), parsed(t, ""))
	require.NoError(t, err)
	want, err := plan.Explain(t.Context())
	require.NoError(t, err)
	got, err := g.Explain(t.Context(), parsed(t, ""))
	require.NoError(t, err)
	assert.Equal(t, want.String(), got.String())
}

func TestEndpointsReadOneSnapshot(t *testing.T) {
	g := startGateway(t, Options{PartBytes: 300 << 10})
	g.put(t, firstRun, store.SealComplete, 0, 1, 2, 3)
	parts, err := g.Split(t.Context(), parsed(t, ""))
	require.NoError(t, err)
	require.Greater(t, len(parts), 1)

	g.put(t, firstRun.Add(field.Day), store.SealAll, 5)
	var all []float32
	for _, part := range parts {
		all = append(all, g.read(t, part)...)
	}
	assert.Equal(t, values(4), all)
}

func TestListedFlightsCanBeFetched(t *testing.T) {
	g := startGateway(t, Options{})
	g.put(t, firstRun, store.SealComplete, 0)
	flights, err := g.rpc.ListFlights(t.Context(), &flight.Criteria{})
	require.NoError(t, err)
	info, err := flights.Recv()
	require.NoError(t, err)
	assert.Equal(t, []string{"gfs", "t2m_height"}, info.GetFlightDescriptor().GetPath())
	_, err = flights.Recv()
	require.ErrorIs(t, err, io.EOF)

	reader, err := g.get(t, info.GetEndpoint()[0].GetTicket().GetTicket())
	require.NoError(t, err)
	defer reader.Release()
	assert.True(t, reader.Schema().HasField("t2m_height"))
}

func TestRequestsOfManyPointsAndVerticesFit(t *testing.T) {
	g := startGateway(t, Options{})
	g.put(t, firstRun, store.SealComplete, 0)
	const count = 200_000
	pairs, ring, want, all := make([]string, count), make([]string, count), make([]float32, count), values(1)
	for i := range count {
		row, col := i%rows, i*13%cols
		pairs[i], want[i] = fmt.Sprintf("[%.12f,%.12f]", 90-float64(row), float64(col)), all[row*cols+col]
		sin, cos := math.Sincos(2 * math.Pi * float64(i) / count)
		ring[i] = fmt.Sprintf("%.12f %.12f", 100+0.4*cos, 30+0.4*sin)
	}
	assert.Equal(t, want, g.read(t, parsed(t, `, "points": [`+strings.Join(pairs, ",")+`]`)))
	circle := `, "areas": "POLYGON((` + strings.Join(ring, ",") + "," + ring[0] + `))"`
	assert.InDeltaSlice(t, []float32{all[60*cols+100]}, g.read(t, parsed(t, circle)), 1e-4)
}

func TestErrorsKeepKindAndKey(t *testing.T) {
	g := startGateway(t, Options{})
	g.put(t, firstRun, store.SealComplete, 0)
	_, want := query.New(g.store).Plan(t.Context(), parsed(t, `, "lead": "7h"`))
	_, err := g.Read(t.Context(), parsed(t, `, "lead": "7h"`))
	require.EqualError(t, err, want.Error())
	assert.Equal(t, fault.NotFound, fault.KindOf(err))
	assert.Equal(t, "lead", fault.KeyOf(err))

	_, err = g.List(t.Context(), catalog.Listing{List: strings.Repeat("x", 65<<20)})
	assert.Equal(t, fault.TooLarge, fault.KindOf(err))
	err = g.act(t, "compact", nil)
	assert.Equal(t, fault.Unsupported, fault.KindOf(err))
	assert.ErrorContains(t, err, "explain, save")
}

func TestRemoveNeedsToBeMeant(t *testing.T) {
	g := startGateway(t, Options{})
	g.put(t, firstRun, store.SealComplete, 0)
	g.put(t, firstRun.Add(field.Day), store.SealComplete, 0)
	for _, body := range []string{`{"dataset": "gfs", "run": ["2027-01-01"]}`, `{"dataset": "gfs", "runs": []}`, `{"dataset": "gfs", "runs": [""]}`} {
		err := g.act(t, "remove", []byte(body))
		assert.Equal(t, fault.Invalid, fault.KindOf(err), body)
	}
	require.NoError(t, g.Remove(t.Context(), "gfs", []field.Time{firstRun}))
	assert.EqualValues(t, 1, g.count(t, catalog.Listing{List: "runs", Dataset: "gfs"}))
	require.NoError(t, g.Remove(t.Context(), "gfs", nil))
	assert.Zero(t, g.count(t, catalog.Listing{List: "datasets"}))
}

func TestSaveMakesADataset(t *testing.T) {
	g := startGateway(t, Options{})
	g.put(t, firstRun, store.SealComplete, 0, 1)
	receipt, err := g.Save(t.Context(), parsed(t, `, "variables": {"t2m": "t2m * 2"}, "shape": null`), "double", false)
	require.NoError(t, err)
	assert.Equal(t, 2, receipt.Added)
	want := values(2)
	for i := range want {
		want[i] *= 2
	}
	assert.Equal(t, want, g.read(t, parsed(t, `, "dataset": "double"`)))
}

// recorder keeps the bodies of an action's results.
type recorder struct {
	flight.FlightService_DoActionServer
	bodies chan string
}

func (r recorder) SendMsg(result any) error {
	r.bodies <- string(result.(*flight.Result).GetBody())
	return nil
}

func TestSlowActionBeatsBeforeItsResult(t *testing.T) {
	stream := recorder{bodies: make(chan string, 100)}
	slow := func(_ *service, _ []byte, out flight.FlightService_DoActionServer) error {
		assert.Empty(t, <-stream.bodies)
		return sendResult(out, "done")
	}
	require.NoError(t, beating(slow)(nil, nil, stream))
	assert.Equal(t, `"done"`, <-stream.bodies)
}

func TestPanicIsAnError(t *testing.T) {
	var log strings.Builder
	g := serve(t, nil, Options{Log: slog.New(slog.NewTextHandler(&log, nil))}) // every use of the store panics
	_, err := g.Read(t.Context(), parsed(t, ""))
	assert.ErrorContains(t, err, "defect")
	_, err = g.Schema(t.Context(), parsed(t, ""))
	assert.ErrorContains(t, err, "defect")
	g.server.Shutdown(t.Context())
	assert.Contains(t, log.String(), "nil pointer")
}

func TestShutdownDrainsReadsAndEndsSubscriptions(t *testing.T) {
	g := startGateway(t, Options{})
	receipt := g.put(t, firstRun, store.SealNone, 0)
	g.put(t, firstRun, store.SealNone, 1, 2, 3)
	reader, err := g.Read(t.Context(), wide(t))
	require.NoError(t, err)
	defer reader.Release()

	stopped := make(chan struct{})
	for _, err = range g.Watch(t.Context(), "gfs", receipt.Commit) {
		if err == nil {
			go func() { g.server.Shutdown(context.Background()); close(stopped) }()
		}
	}
	assert.Equal(t, fault.Unavailable, fault.KindOf(err))
	var count int64
	for reader.Next() {
		count += reader.RecordBatch().NumRows()
	}
	require.NoError(t, reader.Err())
	assert.EqualValues(t, 4*rows*cols, count)
	<-stopped

	_, err = g.Read(t.Context(), parsed(t, ""))
	assert.Equal(t, fault.Unavailable, fault.KindOf(err))
	assert.ErrorContains(t, err, "isotach serve")
}

// wide returns a request whose answer is more than the buffers between server and client hold.
func wide(t *testing.T) *query.Request {
	var columns []string
	for i := range 40 {
		columns = append(columns, fmt.Sprintf(`"c%d": "t2m + %d"`, i, i))
	}
	return parsed(t, `, "variables": {`+strings.Join(columns, ",")+`}`)
}

func TestReleasingAReaderStopsTheServersWork(t *testing.T) {
	g := startGateway(t, Options{})
	g.put(t, firstRun, store.SealNone, 0, 1, 2, 3)
	reader, err := g.Read(t.Context(), wide(t))
	require.NoError(t, err)
	reader.Release()

	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	g.server.Shutdown(ctx)
	assert.NoError(t, ctx.Err(), "the handler was still running")
}

func TestShutdownCutsOffAStalledClient(t *testing.T) {
	g := startGateway(t, Options{})
	g.put(t, firstRun, store.SealNone, 0, 1, 2, 3)
	reader, err := g.Read(t.Context(), wide(t))
	require.NoError(t, err)
	defer reader.Release()

	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	g.server.Shutdown(ctx)
	for reader.Next() {
	}
	assert.Equal(t, fault.Unavailable, fault.KindOf(reader.Err()), "a cut stream must not pass for a whole one")
}

func TestWatchReportsGrowthSealAndRemoval(t *testing.T) {
	g := startGateway(t, Options{})
	start := g.put(t, firstRun, store.SealNone, 0)
	g.put(t, firstRun, store.SealNone, 1)
	var kinds []string
	for event, err := range g.Watch(t.Context(), "gfs", start.Commit) {
		require.NoError(t, err)
		assert.Equal(t, firstRun, event.Run)
		kinds = append(kinds, string(event.Kind))
		if event.Kind == store.Removed {
			break
		}
		if event.Kind == store.Grew {
			_, err = g.Seal(t.Context(), "gfs", nil)
		} else {
			err = g.Remove(t.Context(), "gfs", []field.Time{firstRun})
		}
		require.NoError(t, err)
	}
	assert.Equal(t, []string{"grew", "sealed", "removed"}, kinds)
}

func TestDialRefusesWhatIsNoAddress(t *testing.T) {
	for _, url := range []string{"", "localhost", "http://localhost:8080", "grpc://localhost:8815/ens", "localhost:99999"} {
		_, err := client.Dial(url)
		known, ok := errors.AsType[*fault.Error](err)
		require.True(t, ok, url)
		assert.Equal(t, fault.Invalid, known.Kind)
	}
}

func TestAClientSitsOutARestart(t *testing.T) {
	g := startGateway(t, Options{})
	g.put(t, firstRun, store.SealNone, 0)
	g.server.Shutdown(context.Background())
	g.Patience = time.Minute
	again := New(g.store, query.New(g.store), Options{})
	defer again.Shutdown(context.Background())
	time.AfterFunc(300*time.Millisecond, func() {
		if listener, err := net.Listen("tcp", g.address); err == nil {
			_ = again.Serve(listener)
		}
	})
	require.NoError(t, g.Remove(t.Context(), "gfs", nil))
}
