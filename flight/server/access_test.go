package server

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"io"
	"log/slog"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/tap"

	"isotach/access"
	"isotach/fault"
	client "isotach/flight"
	"isotach/flight/internal/protocol"
	"isotach/internal/admission"
	"isotach/internal/monitor"
	"isotach/store"
)

func TestEveryCallNeedsAToken(t *testing.T) {
	gate, err := access.NewGate(nil)
	require.NoError(t, err)
	to := startGateway(t, Options{Gate: gate})
	ctx, rpc := t.Context(), to.rpc
	first := func(stream interface{ RecvMsg(any) error }, err error) error {
		if err != nil {
			return err
		}
		return stream.RecvMsg(new(flight.Empty))
	}
	_, errSchema := rpc.GetSchema(ctx, &flight.FlightDescriptor{})
	_, errInfo := rpc.GetFlightInfo(ctx, &flight.FlightDescriptor{})
	_, errPoll := rpc.PollFlightInfo(ctx, &flight.FlightDescriptor{})
	for i, err := range []error{
		errSchema, errInfo, errPoll, first(rpc.Handshake(ctx)), first(rpc.DoGet(ctx, &flight.Ticket{})), first(rpc.DoPut(ctx)),
		first(rpc.DoExchange(ctx)), first(rpc.DoAction(ctx, &flight.Action{})), first(rpc.ListActions(ctx, &flight.Empty{})),
		first(rpc.ListFlights(ctx, &flight.Criteria{})),
	} {
		assert.Equal(t, fault.Unauthenticated, fault.KindOf(protocol.FromStatus(err)), i)
	}
}

func TestAStalledReaderMakesRoomAndThenGoesOn(t *testing.T) {
	if testing.Short() {
		t.Skip("a stall takes five seconds to count as one")
	}
	const hours = 64 // far more than gRPC's windows hold
	budget := admission.NewBudget(16 << 20)
	g := startGateway(t, Options{Budget: budget})
	all := make([]int, hours)
	for i := range all {
		all[i] = i
	}
	g.put(t, firstRun, store.SealNone, all...)
	assert.Zero(t, budget.Usage().Used)
	other, err := client.Dial(g.address)
	require.NoError(t, err)
	defer other.Close()
	g.Patience = time.Minute

	stalled, err := g.Read(t.Context(), parsed(t, ""))
	require.NoError(t, err)
	defer stalled.Release()
	readAll := func(reader array.RecordReader) (got []float32) {
		for reader.Next() {
			got = append(got, reader.RecordBatch().Column(0).(*array.Float32).Float32Values()...)
		}
		require.NoError(t, reader.Err())
		return got
	}
	point, err := other.Read(t.Context(), parsed(t, `, "lead": 0, "points": [[0, 0]]`))
	require.NoError(t, err)
	defer point.Release()
	assert.Len(t, readAll(point), 1)
	assert.Zero(t, budget.Usage().HangUps)
	var releases []func()
	for _, bytes := range []int64{12 << 20, 2 << 20, 2 << 20} { // the whole budget
		ctx, _ := budget.Open(t.Context(), nil)
		release, err := admission.Reserve(ctx, bytes)
		require.NoError(t, err)
		releases = append(releases, release)
	}
	for _, release := range releases {
		release()
	}
	assert.Positive(t, budget.Usage().HangUps)
	assert.True(t, bytes.Equal(arrow.GetBytes(values(hours)), arrow.GetBytes(readAll(stalled))))
	assert.Eventually(t, func() bool { return budget.Usage().Used == 0 }, 20*time.Second, time.Millisecond)
}

// inflated changes the size that a compressed batch claims for its values.
type inflated struct {
	flight.FlightService_DoPutClient
	from, to uint64
}

func (i inflated) Send(data *flight.FlightData) error {
	claim := func(size uint64) []byte { return binary.LittleEndian.AppendUint64(nil, size) }
	data.DataBody = bytes.Replace(data.GetDataBody(), claim(i.from), claim(i.to), 1)
	return i.FlightService_DoPutClient.Send(data)
}

func TestUploadsPastALimitAreRefusedUnread(t *testing.T) {
	g := startGateway(t, Options{})
	put := func(send func(flight.FlightService_DoPutClient, *flight.FlightDescriptor)) error {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		stream, err := g.rpc.DoPut(ctx)
		require.NoError(t, err)
		send(stream, &flight.FlightDescriptor{Type: flight.DescriptorPATH, Path: []string{"gfs"}})
		_, err = stream.Recv()
		require.NotErrorIs(t, err, io.EOF)
		err = protocol.FromStatus(err)
		assert.Equal(t, fault.TooLarge, fault.KindOf(err), err)
		return err
	}

	assert.ErrorContains(t, put(func(stream flight.FlightService_DoPutClient, descriptor *flight.FlightDescriptor) {
		const count = 1000
		schema := arrow.NewSchema([]arrow.Field{{Name: protocol.ValuesColumn, Type: arrow.PrimitiveTypes.Float32}}, nil)
		column := array.NewFloat32Data(array.NewData(arrow.PrimitiveTypes.Float32, count, []*memory.Buffer{nil, memory.NewBufferBytes(make([]byte, 4*count))}, nil, 0, 0))
		writer := flight.NewRecordWriter(inflated{stream, 4 * count, 1 << 40}, ipc.WithSchema(schema), ipc.WithZstd())
		writer.SetFlightDescriptor(descriptor)
		_ = writer.Write(array.NewRecordBatch(schema, []arrow.Array{column}, count)) // the refusal comes from Recv
	}), "unpacks to more than the limit of 256 MiB")

	assert.ErrorContains(t, put(func(stream flight.FlightService_DoPutClient, descriptor *flight.FlightDescriptor) {
		var lats, lons []float64
		for i := range 12000 {
			lats, lons = append(lats, 50-float64(i)/256), append(lons, float64(i)/256)
		}
		metadata, err := json.Marshal(map[string]any{"grid": map[string]any{"lat": lats, "lon": lons}})
		require.NoError(t, err)
		_ = stream.Send(&flight.FlightData{FlightDescriptor: descriptor, AppMetadata: metadata})
	}), "cells")
}

// idleStream does nothing at no cost.
type idleStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s *idleStream) Context() context.Context { return s.ctx }
func (*idleStream) SendMsg(any) error          { return nil }
func (*idleStream) RecvMsg(any) error          { return nil }

// BenchmarkGuards is what a token, the budget and the metrics add to a point read.
func BenchmarkGuards(b *testing.B) {
	secret, token := access.NewToken("a", access.Rights{Read: []string{"ens", "gfs"}})
	text, err := access.FormatTokens([]access.Token{token})
	require.NoError(b, err)
	gate, err := access.NewGate(nil)
	require.NoError(b, err)
	require.NoError(b, gate.SetTokens(text))
	budget := admission.NewBudget(admission.DefaultBytes)
	s := &service{Options: Options{Gate: gate, Budget: budget, Monitor: monitor.New(slog.Default(), time.Hour, budget)}}
	headers := &tap.Info{Header: metadata.Pairs(protocol.AuthorizationHeader, "Bearer "+secret)}
	method, ticket := &grpc.StreamServerInfo{FullMethod: "/arrow.flight.protocol.FlightService/DoGet"}, &flight.Ticket{}
	read := func(_ any, stream grpc.ServerStream) error {
		admission.Of(stream.Context()).NoteSmall()
		return cmp.Or(stream.RecvMsg(ticket), access.CheckRead(stream.Context(), "gfs"), stream.SendMsg(nil), stream.SendMsg(nil))
	}
	for stream := new(idleStream); b.Loop(); {
		if stream.ctx, err = s.admit(context.Background(), headers); err == nil {
			err = s.interceptStream(nil, stream, method, read)
		}
		if err != nil {
			b.Fatal(err)
		}
	}
}
