// Package child runs the engine as a child process of Python. A Go library loaded into Python would hang after a fork.
// docs/child.md describes the messages.
package child

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync"

	"golang.org/x/sys/unix"
	"google.golang.org/grpc"

	"isotach/flight"
)

// Protocol numbers the messages, so that a client and a command of different releases refuse each other.
const Protocol = 1

// Service is what a child does for its parent.
type Service struct {
	// ReadArray answers a ticket. A child that is the client of several gateways is told which to ask.
	ReadArray func(ctx context.Context, gateway int, ticket []byte, into *flight.Array) error
	// Answer, unless nil, takes a call of Flight. Closing the stream cuts its caller off.
	Answer func(method string, stream interface {
		grpc.ServerStream
		io.Closer
	}) error
	// View, unless nil, starts the viewer and returns its URL.
	View func() (string, error)
}

// Serve receives sockets for calls ("lines") over the control socket, and serves each. It returns once the parent has
// closed the control socket and all lines, as also happens when the parent dies.
func Serve(ctx context.Context, control *net.UnixConn, service Service) error {
	defer context.AfterFunc(ctx, func() { control.Close() })()
	buffers := newPool()
	defer buffers.close()
	var lines sync.WaitGroup
	defer lines.Wait()
	for {
		socket, err := receiveSocket(control)
		if errors.Is(err, io.EOF) || ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
		l := &line{Service: service, socket: socket, fd: int(socket.Fd()), buffers: buffers}
		l.in, l.out = bufio.NewReader(socket), bufio.NewWriterSize(socket, 64<<10)
		lines.Go(func() { l.serve(ctx) })
	}
}

// receiveSocket returns a socket that blocks: a thread that waits in read wakes sooner than one that the poller starts.
func receiveSocket(control *net.UnixConn) (*os.File, error) {
	rights := make([]byte, unix.CmsgSpace(4))
	n, rightsBytes, _, _, err := control.ReadMsgUnix(make([]byte, 1), rights)
	if n <= 0 {
		return nil, errors.Join(io.EOF, err)
	}
	messages, err := unix.ParseSocketControlMessage(rights[:rightsBytes])
	if err != nil || len(messages) != 1 {
		return nil, errors.Join(errors.New("a message on the control socket holds no socket"), err)
	}
	sockets, err := unix.ParseUnixRights(&messages[0])
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(sockets[0]), "line"), nil
}
