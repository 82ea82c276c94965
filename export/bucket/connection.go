package bucket

import (
	"context"
	"net"
	"net/http"
	"time"

	"gocloud.dev/blob"
	"gocloud.dev/blob/s3blob"
)

// stallLimit is how long a server may neither take nor send a byte. The SDK would wait for ever, and its optional
// limit also cuts off an upload that is slow but moving.
var stallLimit = 2 * time.Minute

// opener opens buckets whose connections fail when they stall. The SDK then tries again.
func opener() *blob.URLMux {
	mux := new(blob.URLMux)
	mux.RegisterBucket(s3blob.Scheme, new(s3blob.URLOpener))
	mux.SetOptions(&blob.URLOpenerOptions{ConfigureHTTPTransport: func(_ string, transport *http.Transport) {
		dial, limit := transport.DialContext, stallLimit
		transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
			inner, err := dial(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return impatient{inner, limit}, nil
		}
	}})
	return mux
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
