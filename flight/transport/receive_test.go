package transport

import (
	"bytes"
	"context"
	"errors"
	"net"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/flight"
	flightpb "github.com/apache/arrow-go/v18/arrow/flight/gen/flight"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/encoding/gzip"
)

type echo struct{ flight.BaseFlightServer }

func (*echo) GetSchema(_ context.Context, descriptor *flight.FlightDescriptor) (*flight.SchemaResult, error) {
	return &flight.SchemaResult{Schema: descriptor.GetCmd()}, nil
}

// limited is a stream that takes messages of up to 3 MiB.
type limited struct{ grpc.ServerStream }

func (l limited) RecvMsg(message any) error { return Receive(l.ServerStream, message, true, l) }
func (limited) Progress()                   {}

func (limited) Expect(bytes int) error {
	if bytes > 3<<20 {
		return errors.New("the meter refuses it")
	}
	return nil
}

// This also fails if a new version of gRPC no longer lets Receive see a message's size.
func TestAMeterHearsOfEachMessageBeforeItIsRead(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	intercept := func(service any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
		return handle(service, limited{stream})
	}
	server := grpc.NewServer(append(ServerOptions(), grpc.StreamInterceptor(intercept))...)
	flightpb.RegisterFlightServiceServer(Streaming{server, map[string]grpc.StreamDesc{}}, &echo{})
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	client, err := flight.NewClientWithMiddleware(listener.Addr().String(), nil, nil, grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	defer client.Close()

	for _, options := range [][]grpc.CallOption{nil, {grpc.UseCompressor(gzip.Name)}} {
		for _, size := range []int{0, 1, pieceBytes - 4, 5 << 19} {
			sent := bytes.Repeat([]byte("abcdefg"), size)[:size]
			got, err := client.GetSchema(t.Context(), &flight.FlightDescriptor{Cmd: sent}, options...)
			require.NoError(t, err)
			assert.True(t, bytes.Equal(sent, got.GetSchema()), size)
		}
		_, err = client.GetSchema(t.Context(), &flight.FlightDescriptor{Cmd: make([]byte, 16<<20)}, options...)
		assert.ErrorContains(t, err, "the meter refuses it")
	}
}
