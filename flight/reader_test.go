package flight

import (
	"cmp"
	"encoding/json"
	"net"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"isotach/fault"
	"isotach/flight/internal/protocol"
	"isotach/query/request"
	"isotach/store"
)

// scripted sends the numbers below count in batches of a size of its own, and may then break off.
// python/tests kills real gateways under this client.
type scripted struct {
	flight.BaseFlightServer
	size, count int64
	breaks      bool
	snapshot    string
	ticket      atomic.Value
}

func (s *scripted) DoGet(ticket *flight.Ticket, stream flight.FlightService_DoGetServer) error {
	s.ticket.Store(string(ticket.GetTicket()))
	schema := arrow.NewSchema([]arrow.Field{{Name: "v", Type: arrow.PrimitiveTypes.Int64}}, new(arrow.MetadataFrom(map[string]string{request.SnapshotKey: s.snapshot})))
	writer, builder := flight.NewRecordWriter(stream, ipc.WithSchema(schema)), array.NewRecordBuilder(memory.DefaultAllocator, schema)
	for n := range s.count {
		if builder.Field(0).(*array.Int64Builder).Append(n); (n+1)%s.size == 0 || n+1 == s.count {
			if err := writer.Write(builder.NewRecordBatch()); err != nil {
				return err
			}
		}
	}
	if s.breaks {
		return status.Error(codes.Unavailable, "gone")
	}
	return writer.Close()
}

// DoAction follows commits of three events each, and breaks off after count events.
func (s *scripted) DoAction(action *flight.Action, stream flight.FlightService_DoActionServer) error {
	command, err := protocol.Decode[protocol.SubscribeCommand]("the body", action.GetBody())
	first := 3 * max(command.After, 1)
	for n := first; err == nil && n < first+s.count; n++ {
		if n%3 == 0 {
			err = sendResult(stream, store.Event{Commit: n / 3, Kind: store.Reached})
		}
		err = cmp.Or(err, sendResult(stream, store.Event{Commit: n/3 + 1, Kind: store.Grew, Fields: int(n)}))
	}
	return cmp.Or(err, status.Error(codes.Unavailable, "gone"))
}

func (s *scripted) start(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := grpc.NewServer()
	flight.RegisterFlightServiceServer(server, s)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return listener.Addr().String()
}

func readScripts(t *testing.T, first, second *scripted) (numbers []int64, err error) {
	client, err := Dial(first.start(t) + ", grpc://" + second.start(t))
	require.NoError(t, err)
	defer client.Close()
	client.Patience = 0
	reader, err := client.Read(t.Context(), &request.Request{})
	require.NoError(t, err)
	defer reader.Release()
	for reader.Next() {
		numbers = append(numbers, reader.RecordBatch().Column(0).(*array.Int64).Int64Values()...)
	}
	require.False(t, reader.Next())
	return numbers, reader.Err()
}

func TestAStreamGoesOnWhereItBroke(t *testing.T) {
	for had := range int64(8) {
		second := &scripted{size: 4, count: 7, snapshot: "3,4"}
		numbers, err := readScripts(t, &scripted{size: 3, count: had, breaks: true, snapshot: "3,4"}, second)
		require.NoError(t, err)
		require.Equal(t, []int64{0, 1, 2, 3, 4, 5, 6}, numbers)
		if had > 0 {
			require.Equal(t, `{"snapshot":[3,4]}`, second.ticket.Load())
		}
	}
}

func TestAStreamThatCannotGoOnFails(t *testing.T) {
	for second, kind := range map[*scripted]fault.Kind{
		{size: 4, count: 2, snapshot: "3"}:               fault.Conflict,
		{size: 4, count: 7, snapshot: "5"}:               fault.Conflict,
		{size: 4, count: 3, snapshot: "3", breaks: true}: fault.Unavailable,
	} {
		numbers, err := readScripts(t, &scripted{size: 3, count: 3, breaks: true, snapshot: "3"}, second)
		require.Equal(t, kind, fault.KindOf(err))
		require.Equal(t, []int64{0, 1, 2}, numbers)
	}
}

func TestAWatchMayBreakWithinACommit(t *testing.T) {
	client, err := Dial((&scripted{count: 5}).start(t))
	require.NoError(t, err)
	defer client.Close()
	want := 3
	for event, err := range client.Watch(t.Context(), "gfs", 0) {
		require.NoError(t, err)
		require.Equal(t, want, event.Fields)
		if want++; want == 23 {
			break
		}
	}
}

func sendResult(stream flight.FlightService_DoActionServer, event store.Event) error {
	body, err := json.Marshal(event)
	return cmp.Or(err, stream.Send(&flight.Result{Body: body}))
}
