package transport

import (
	"context"
	"net"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/proto"
)

type emitter = func(arrow.RecordBatch) error

type producer struct {
	flight.BaseFlightServer
	schema  *arrow.Schema
	produce func(ctx context.Context, emit emitter) error
}

func (p *producer) DoGet(_ *flight.Ticket, stream flight.FlightService_DoGetServer) error {
	return Stream(stream, p.schema, func(emit emitter) error { return p.produce(stream.Context(), emit) })
}

// get serves the producer on loopback, and reads it with Arrow's own client.
func get(ctx context.Context, t *testing.T, p *producer) *flight.Reader {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := grpc.NewServer(ServerOptions()...)
	flight.RegisterFlightServiceServer(server, p)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)

	client, err := flight.NewClientWithMiddleware(listener.Addr().String(), nil, nil, grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	t.Cleanup(func() { _ = client.Close() })
	stream, err := client.DoGet(ctx, &flight.Ticket{})
	require.NoError(t, err)
	reader, err := flight.NewRecordReader(stream)
	require.NoError(t, err)
	return reader
}

// scribbler spoils what is freed, as a pool does when it hands a buffer to the next batch.
type scribbler struct {
	memory.GoAllocator
	live atomic.Int64
}

func (s *scribbler) Allocate(size int) []byte {
	s.live.Add(1)
	return make([]byte, size)
}

func (s *scribbler) Free(buffer []byte) {
	clear(buffer)
	s.live.Add(-1)
}

var numbers = arrow.NewSchema([]arrow.Field{{Name: "n", Type: arrow.PrimitiveTypes.Int32}}, nil)

func (s *scribbler) batch(rows int, value int32) arrow.RecordBatch {
	buffer := memory.NewResizableBuffer(s)
	defer buffer.Release()
	buffer.Resize(4 * rows)
	for i, cells := 0, arrow.GetData[int32](buffer.Bytes()); i < rows; i++ {
		cells[i] = value
	}
	data := array.NewData(arrow.PrimitiveTypes.Int32, rows, []*memory.Buffer{nil, buffer}, nil, 0, 0)
	defer data.Release()
	column := array.NewInt32Data(data)
	defer column.Release()
	return array.NewRecordBatch(numbers, []arrow.Array{column}, int64(rows))
}

func TestBatchesLiveUntilWrittenAndNoLonger(t *testing.T) {
	sizes := []int{1, 255, 256, 257, 4097, 65536}
	for _, abandon := range []bool{false, true} {
		var allocator scribbler
		ctx, cancel := context.WithCancel(t.Context())
		reader := get(ctx, t, &producer{schema: numbers, produce: func(_ context.Context, emit emitter) error {
			for i := 0; i < 300 || abandon; i++ {
				batch := allocator.batch(sizes[i%len(sizes)], int32(i+1))
				err := emit(batch)
				batch.Release()
				if err != nil {
					return err
				}
			}
			return nil
		}})
		for i := 0; i < 300; {
			require.True(t, reader.Next(), reader.Err())
			if values := reader.RecordBatch().Column(0).(*array.Int32).Int32Values(); len(values) > 0 {
				require.Len(t, values, sizes[i%len(sizes)])
				i++
				require.NotContains(t, values, int32(0), "batch %d was recycled before it was sent", i)
				require.Equal(t, int32(i), values[0])
			}
		}
		cancel()
		assert.Eventually(t, func() bool { return allocator.live.Load() == 0 }, 10*time.Second, time.Millisecond)
	}
}

func TestBatchesAreFreedWhenTheirConnectionDies(t *testing.T) {
	var allocator scribbler
	t.Run("unread", func(t *testing.T) {
		// The stream is never cancelled, and its client's window has room for less than a batch.
		get(context.WithoutCancel(t.Context()), t, &producer{schema: numbers, produce: func(_ context.Context, emit emitter) (err error) {
			for err == nil {
				batch := allocator.batch(1<<18, 1)
				err = emit(batch)
				batch.Release()
			}
			return err
		}})
		require.Eventually(t, func() bool { return allocator.live.Load() > 1 }, time.Minute, time.Millisecond)
	})
	assert.Eventually(t, func() bool {
		runtime.GC()
		return allocator.live.Load() == 0
	}, time.Minute, 10*time.Millisecond)
}

func TestSlicesNullsTextAndDictionariesArrive(t *testing.T) {
	schema := arrow.NewSchema([]arrow.Field{
		{Name: "value", Type: arrow.PrimitiveTypes.Float32, Nullable: true},
		{Name: "text", Type: arrow.BinaryTypes.String},
		{Name: "code", Type: &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: arrow.BinaryTypes.String}},
	}, nil)
	rows := strings.Repeat(`{"value": 1.5, "text": "Wuhan", "code": "a"}, {"value": null, "text": "", "code": "b"},`, 999)
	whole, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader("["+strings.TrimSuffix(rows, ",")+"]"))
	require.NoError(t, err)
	sent := []arrow.RecordBatch{whole, whole.NewSlice(3, 1500), whole.NewSlice(7, 8)}
	reader := get(t.Context(), t, &producer{schema: schema, produce: func(_ context.Context, emit emitter) error {
		for _, batch := range sent {
			if err := emit(batch); err != nil {
				return err
			}
		}
		return nil
	}})
	for _, want := range sent {
		require.True(t, reader.Next(), reader.Err())
		assert.True(t, array.RecordEqual(want, reader.RecordBatch()))
	}
	assert.False(t, reader.Next())
	assert.NoError(t, reader.Err())
}

func TestQuietStreamBeatsUntilItIsCancelled(t *testing.T) {
	stopped := make(chan struct{})
	ctx, cancel := context.WithCancel(t.Context())
	reader := get(ctx, t, &producer{schema: numbers, produce: func(ctx context.Context, _ emitter) error {
		<-ctx.Done()
		close(stopped)
		return ctx.Err()
	}})
	for range 2 {
		require.True(t, reader.Next())
		assert.Zero(t, reader.RecordBatch().NumRows())
	}
	cancel()
	<-stopped
}

func TestHeadIsProtobufAndAlignsTheBody(t *testing.T) {
	for headerBytes := 1; headerBytes < 300; headerBytes++ {
		for _, bodyBytes := range []int{8, 127, 128, 16384} {
			header, body := []byte(strings.Repeat("h", headerBytes)), []byte(strings.Repeat("b", bodyBytes))
			start := head(header, bodyBytes)
			require.Zero(t, len(start)%bodyAlignment)
			var message flight.FlightData
			require.NoError(t, proto.Unmarshal(append(start, body...), &message))
			require.Equal(t, string(header), strings.TrimRight(string(message.GetDataHeader()), "\x00"))
			require.Equal(t, body, message.GetDataBody())
		}
	}
}
