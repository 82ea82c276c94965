// Package flight is the Go client of a gateway. docs/flight.md describes the protocol, and package flight/server
// is its other end.
package flight

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"strings"
	"sync/atomic"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"isotach/fault"
	"isotach/field"
	"isotach/flight/internal/protocol"
	"isotach/internal/small"
	"isotach/query/catalog"
	"isotach/query/request"
	"isotach/store"
)

// Client calls one of a store's gateways. It is safe for concurrent use, and its errors have the kinds of
// package fault.
type Client struct {
	// Patience is how long a call goes on trying once no gateway is available, as during a restart. A client
	// that has never had an answer does not wait. Set it before the first call.
	Patience time.Duration

	channels []*channel
	current  atomic.Int32
	answered atomic.Bool
}

// Dial returns a client of the gateway at "grpc://host:port" or "host:port", or of several gateways of one
// store, with commas between them. It stays with one until that fails. The first call connects.
func Dial(urls string) (*Client, error) { return Credentials{}.Dial(urls) }

// Dial is the package's Dial with these credentials. "grpc+tls://host:port" is encrypted.
func (c Credentials) Dial(urls string) (*Client, error) {
	client := &Client{Patience: DefaultPatience}
	for url := range strings.SplitSeq(urls, ",") {
		to, err := dialChannel(c, strings.TrimSpace(url), strings.Contains(urls, ","))
		if err != nil {
			return nil, errors.Join(err, client.Close())
		}
		client.channels = append(client.channels, to)
	}
	return client, nil
}

// Each returns a separate client for each gateway, for a caller that does its own failover. They share this client's
// connections, and their Patience is 0.
func (c *Client) Each() []*Client {
	return small.Collect(c.channels, func(to *channel) *Client { return &Client{channels: []*channel{to}} })
}

// Close ends the connections and any calls on them.
func (c *Client) Close() (err error) {
	for _, to := range c.channels {
		err = errors.Join(err, to.rpc.Close())
	}
	return err
}

// Read streams the result of a request, and goes on at another gateway if one fails. Check the reader's Err,
// and Release it, which also cancels the call.
func (c *Client) Read(ctx context.Context, asked *request.Request) (array.RecordReader, error) {
	return c.get(ctx, asked)
}

// List streams a table of the catalogue, as Read does, but cannot resume at another gateway once rows have come.
func (c *Client) List(ctx context.Context, listing catalog.Listing) (array.RecordReader, error) {
	return c.get(ctx, listing)
}

func commandOf(message any) (*flight.FlightDescriptor, error) {
	command, err := json.Marshal(message)
	return &flight.FlightDescriptor{Type: flight.DescriptorCMD, Cmd: command}, err
}

// Schema returns the schema of a request's result without reading it.
func (c *Client) Schema(ctx context.Context, asked *request.Request) (*arrow.Schema, error) {
	descriptor, err := commandOf(asked)
	if err != nil {
		return nil, err
	}
	var result *flight.SchemaResult
	err = c.persist(ctx, func(to *channel) (err error) {
		result, err = to.rpc.GetSchema(ctx, descriptor)
		return err
	})
	if err != nil {
		return nil, err
	}
	return flight.DeserializeSchema(result.GetSchema(), memory.DefaultAllocator)
}

// Split returns requests on one snapshot whose results, in order, make up the result of this one.
func (c *Client) Split(ctx context.Context, asked *request.Request) ([]*request.Request, error) {
	descriptor, err := commandOf(asked)
	if err != nil {
		return nil, err
	}
	var info *flight.FlightInfo
	err = c.persist(ctx, func(to *channel) (err error) {
		info, err = to.rpc.GetFlightInfo(ctx, descriptor)
		return err
	})
	if err != nil {
		return nil, err
	}
	parts := make([]*request.Request, len(info.GetEndpoint()))
	for i, endpoint := range info.GetEndpoint() {
		if parts[i], err = request.ParseRequest(endpoint.GetTicket().GetTicket()); err != nil {
			return nil, err
		}
	}
	return parts, nil
}

// Explain says what a request would read.
func (c *Client) Explain(ctx context.Context, asked *request.Request) (*request.Explanation, error) {
	answer, err := call[protocol.Explained](ctx, c, "explain", asked)
	return answer.Details, err
}

// Save stores the result of a request as a dataset, in one commit, without it leaving the server.
func (c *Client) Save(ctx context.Context, asked *request.Request, dataset string, replace bool) (store.Receipt, error) {
	ticket, err := json.Marshal(asked)
	if err != nil {
		return store.Receipt{}, err
	}
	return callOnce[store.Receipt](ctx, c, "save", protocol.SaveCommand{Request: ticket, Dataset: dataset, Replace: replace})
}

// Remove deletes runs. No runs means the whole dataset.
func (c *Client) Remove(ctx context.Context, dataset string, runs []field.Time) error {
	_, err := callOnce[struct{}](ctx, c, "remove", protocol.NewRunsCommand(dataset, runs))
	return err
}

// Watch yields what the commits after the given one do to a dataset's runs; 0 means from now on.
// It goes on at another gateway if one fails, and ends only with an error.
func (c *Client) Watch(ctx context.Context, dataset string, after int64) iter.Seq2[store.Event, error] {
	return func(yield func(store.Event, error) bool) {
		command, had := protocol.SubscribeCommand{Dataset: dataset, After: after, Resumable: true}, 0 // events since After
		for wanted := true; wanted; {
			var broken *channel
			err := c.persist(ctx, func(to *channel) error {
				skip, started := had, false
				for event, err := range results[store.Event](ctx, to, protocol.SubscribeAction, command) {
					switch {
					case err != nil && started && fault.KindOf(to.failure(err)) == fault.Unavailable:
						broken = to
						return nil // reconnect through a new persist, with a fresh Patience
					case err != nil:
						return err
					case event.Kind == store.Reached && started:
						command.After, had = event.Commit, 0
					case event.Kind == store.Reached:
						command.After, started = event.Commit, true
					case skip > 0:
						skip--
					default:
						if had, wanted = had+1, yield(event, nil); !wanted {
							return nil
						}
					}
				}
				return fault.Internal.Errorf("the server ended the subscription without a reason")
			})
			if err != nil {
				yield(store.Event{}, err)
				return
			}
			if broken != nil {
				broken.failed.Store(true)
			}
		}
	}
}

// call runs an action that has one result and is safe to repeat.
func call[Result any](ctx context.Context, c *Client, name string, command any) (result Result, err error) {
	err = c.persist(ctx, func(to *channel) (err error) {
		result, err = onlyResult[Result](ctx, to, name, command)
		return err
	})
	return result, err
}

// callOnce is like call, but never retries. It is for an action whose repetition would fail, or undo another's work.
func callOnce[Result any](ctx context.Context, c *Client, name string, command any) (result Result, err error) {
	to, err := c.living(ctx)
	if err != nil {
		return result, err
	}
	result, err = onlyResult[Result](ctx, to, name, command)
	return result, to.failure(err)
}

func onlyResult[Result any](ctx context.Context, to *channel, name string, command any) (result Result, err error) {
	for result, err = range results[Result](ctx, to, name, command) {
		return result, err
	}
	return result, fault.Internal.Errorf("the server gave no answer to %q", name)
}

// results runs an action, and yields its results other than heartbeats.
func results[Result any](ctx context.Context, to *channel, name string, command any) iter.Seq2[Result, error] {
	return func(yield func(Result, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		var stream flight.FlightService_DoActionClient
		body, err := json.Marshal(command)
		if err == nil {
			stream, err = to.rpc.DoAction(ctx, &flight.Action{Type: name, Body: body})
		}
		for err == nil {
			var message *flight.Result
			if message, err = stream.Recv(); err != nil || len(message.GetBody()) == 0 {
				continue
			}
			var result Result
			if err = json.Unmarshal(message.GetBody(), &result); err == nil && !yield(result, nil) {
				return
			}
		}
		if !errors.Is(err, io.EOF) {
			yield(*new(Result), err)
		}
	}
}
