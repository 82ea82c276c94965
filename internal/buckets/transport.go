package buckets

import (
	"context"
	"net"
	"net/http"
	"time"
)

// StallLimit is how long a server may neither take nor send a byte. The libraries would wait for ever, and their optional
// limits also cut off an upload that is slow but moving.
var StallLimit = time.Minute

// keptConnections lets the next burst of requests use the connections of the last.
const keptConnections = 256

// NewTransport returns Go's usual transport, set up for buckets.
func NewTransport() *http.Transport {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	configure(transport)
	return transport
}

func configure(transport *http.Transport) {
	transport.MaxIdleConns, transport.MaxIdleConnsPerHost = keptConnections, keptConnections
	dial, limit := transport.DialContext, StallLimit
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		inner, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return impatient{inner, limit}, nil
	}
}

// impatient is a connection whose deadline moves on with each read and write.
type impatient struct {
	net.Conn
	limit time.Duration
}

// extend leaves it to the read or write to report a closed connection.
func (c impatient) extend() { _ = c.SetDeadline(time.Now().Add(c.limit)) }

func (c impatient) Read(into []byte) (int, error) {
	c.extend()
	return c.Conn.Read(into)
}

func (c impatient) Write(data []byte) (int, error) {
	c.extend()
	return c.Conn.Write(data)
}
