// Package transport tunes gRPC for Arrow Flight, and sends record batches without copying them.
package transport

import (
	"runtime"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/keepalive"
)

// MaxMessageBytes bounds one gRPC message: a ticket, an action's body or a batch of a write.
const MaxMessageBytes = 64 << 20

const (
	writeBufferBytes = 512 << 10
	readBufferBytes  = 64 << 10
	// Fixed windows also spare each small call the ping with which gRPC would size them.
	streamWindowBytes     = 4 << 20
	connectionWindowBytes = 16 << 20
)

// ServerOptions returns the options of a gRPC server whose handlers use Stream.
func ServerOptions() []grpc.ServerOption {
	return []grpc.ServerOption{
		grpc.ForceServerCodecV2(newCodec()),
		grpc.MaxRecvMsgSize(MaxMessageBytes),
		grpc.WriteBufferSize(writeBufferBytes),
		grpc.ReadBufferSize(readBufferBytes),
		grpc.StaticStreamWindowSize(streamWindowBytes),
		grpc.StaticConnWindowSize(connectionWindowBytes),
		// Standing workers keep their grown stacks. A call that finds none idle gets a goroutine of its own.
		grpc.NumStreamWorkers(uint32(runtime.GOMAXPROCS(0))),
		// A vanished peer must not hold a write or a subscription for ever.
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: time.Minute, Timeout: time.Minute}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 10 * time.Second}),
	}
}

// DialOptions returns the matching options of a client.
func DialOptions() []grpc.DialOption {
	return []grpc.DialOption{
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(4 * MaxMessageBytes)),
		grpc.WithWriteBufferSize(writeBufferBytes),
		grpc.WithReadBufferSize(readBufferBytes),
		grpc.WithStaticStreamWindowSize(streamWindowBytes),
		grpc.WithStaticConnWindowSize(connectionWindowBytes),
		// By default a client would go on failing for up to two minutes after a server is back.
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second},
			MinConnectTimeout: 20 * time.Second,
		}),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: time.Minute, Timeout: time.Minute}),
	}
}
