package spark

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"slices"
	"time"
)

// greetingTimeout is how long a new connection may stay silent.
const greetingTimeout = 2 * time.Minute

// SharePort sorts the connections of a listener into those of gRPC, which speaks HTTP/2, and those of the connector.
// Closing the first closes the port.
func SharePort(port net.Listener, isEncrypted bool) (grpc, connector net.Listener) {
	open, closeAll := context.WithCancel(context.Background())
	connectorOpen, closeConnector := context.WithCancel(open)
	toGRPC := &branch{port.Addr(), make(chan accepted), open.Done(), port.Close}
	toConnector := &branch{port.Addr(), make(chan accepted), connectorOpen.Done(), func() error { closeConnector(); return nil }}
	go func() {
		defer closeAll()
		for {
			connection, err := port.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			} else if err != nil {
				select { // gRPC decides whether the error is temporary
				case toGRPC.queue <- accepted{nil, err}:
				case <-time.After(time.Second):
				}
				continue
			}
			go func() {
				if replayed, isConnector := greet(connection, isEncrypted); isConnector {
					toConnector.hand(replayed)
				} else {
					toGRPC.hand(replayed)
				}
			}()
		}
	}()
	return toGRPC, toConnector
}

type accepted struct {
	connection net.Conn
	err        error
}

// branch is a listener for some of the connections of a port.
type branch struct {
	address net.Addr
	queue   chan accepted
	closed  <-chan struct{}
	close   func() error
}

func (b *branch) Addr() net.Addr { return b.address }
func (b *branch) Close() error   { return b.close() }

func (b *branch) Accept() (net.Conn, error) {
	select {
	case next := <-b.queue:
		return next.connection, next.err
	case <-b.closed:
		return nil, net.ErrClosed
	}
}

func (b *branch) hand(connection net.Conn) {
	select {
	case b.queue <- accepted{connection, nil}:
	case <-b.closed:
		connection.Close()
	}
}

var errSeenEnough = errors.New("the greeting has been read")

// greet reads just enough of a connection to tell its protocol, and returns a connection that replays those bytes.
// Anything that is not clearly HTTP/1 goes to gRPC, which refuses what it does not know.
func greet(connection net.Conn, isEncrypted bool) (_ net.Conn, isConnector bool) {
	var seen bytes.Buffer
	recorded := io.TeeReader(connection, &seen)
	_ = connection.SetReadDeadline(time.Now().Add(greetingTimeout)) // on a closed connection the read fails too
	if isEncrypted {
		_ = tls.Server(rerouted{connection, recorded, io.Discard}, &tls.Config{
			GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
				isConnector = !slices.Contains(hello.SupportedProtos, "h2")
				return nil, errSeenEnough
			},
		}).Handshake()
	} else {
		var method [4]byte
		_, err := io.ReadFull(recorded, method[:])
		isConnector = err == nil && (string(method[:]) == "POST" || string(method[:]) == "GET ")
	}
	_ = connection.SetReadDeadline(time.Time{})
	return rerouted{connection, io.MultiReader(&seen, connection), connection}, isConnector
}

// rerouted is a connection that reads and writes elsewhere.
type rerouted struct {
	net.Conn
	from io.Reader
	to   io.Writer
}

func (r rerouted) Read(into []byte) (int, error)  { return r.from.Read(into) }
func (r rerouted) Write(data []byte) (int, error) { return r.to.Write(data) }
