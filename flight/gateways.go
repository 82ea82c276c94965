package flight

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync/atomic"
	"time"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"

	"isotach/fault"
	"isotach/flight/internal/protocol"
	"isotach/flight/transport"
)

// DefaultAddress is where a gateway listens unless told otherwise.
const DefaultAddress = "127.0.0.1:8815"

// DefaultPatience is a new Client's Patience.
const DefaultPatience = 10 * time.Second

const pauseBetweenRounds = 200 * time.Millisecond

// channel is a client's connection to one gateway.
type channel struct {
	url     string
	address string
	rpc     flight.Client
	// failed is set when the gateway is found unavailable, until a call to it succeeds.
	failed atomic.Bool
}

func dialChannel(with Credentials, url string, several bool) (*channel, error) {
	address, options, err := with.Target(url)
	if err != nil {
		return nil, err
	}
	options = append(transport.DialOptions(), options...)
	if several { // a gateway that has gone silent is not worth a long wait
		options = append(options, grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 15 * time.Second, Timeout: 10 * time.Second}))
	}
	connection, err := grpc.NewClient("passthrough:///"+address, options...)
	if err != nil {
		return nil, fault.Invalid.Errorf("%q: %w", url, err)
	}
	if !strings.Contains(url, "://") {
		url = "grpc://" + url
	}
	return &channel{url: url, address: address, rpc: flight.NewClientFromConn(connection, nil)}, nil
}

// failure gives the error of a call its kind.
func (c *channel) failure(err error) error {
	known := protocol.FromStatus(err)
	if fault.KindOf(known) != fault.Unavailable {
		return known
	}
	if c.failed.Store(true); !protocol.IsTagged(err) {
		return fault.Unavailable.Errorf("no answer from a gateway at %s; %s (%w)", c.url, c.advice(known), known)
	}
	return known
}

// advice says what to try when a connection fails. gRPC passes the cause on only as text.
func (c *channel) advice(cause error) string {
	switch {
	case strings.Contains(cause.Error(), "x509:"):
		return "its certificate must name that host, and come from an authority of the system's or of --tls-ca"
	case strings.HasPrefix(c.url, "grpc+tls:"):
		return "is `isotach serve` running there, with TLS?"
	}
	return "is `isotach serve` running there? One with TLS is at grpc+tls://"
}

// persist makes a call that is safe to repeat, on one gateway after another until one is available.
func (c *Client) persist(ctx context.Context, call func(*channel) error) error {
	var deadline time.Time
	for {
		var failures []error
		first := int(c.current.Load())
		if c.channels[first].failed.Load() { // try it last: a frozen gateway would cost another timeout
			first++
		}
		for i := range c.channels {
			index := (first + i) % len(c.channels)
			err := c.channels[index].failure(call(c.channels[index]))
			if fault.KindOf(err) == fault.Unavailable {
				failures = append(failures, err)
				continue
			}
			if fault.KindOf(err) != fault.Canceled {
				c.current.Store(int32(index))
				c.answered.Store(true)
				c.channels[index].failed.Store(false)
			}
			return err
		}
		if deadline.IsZero() {
			deadline = time.Now().Add(c.Patience)
		}
		if !c.answered.Load() || time.Until(deadline) <= 0 {
			return errors.Join(failures...)
		}
		select {
		case <-time.After(pauseBetweenRounds):
		case <-ctx.Done():
			return errors.Join(failures...)
		}
	}
}

// living returns a gateway that answers a harmless call, for the sake of a call that must not be repeated.
func (c *Client) living(ctx context.Context) (found *channel, err error) {
	err = c.persist(ctx, func(to *channel) error {
		found = to
		stream, err := to.rpc.ListActions(ctx, &flight.Empty{})
		for err == nil {
			_, err = stream.Recv()
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		return err
	})
	return found, err
}
