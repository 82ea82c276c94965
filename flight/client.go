package flight

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"net"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"isotach/fault"
	"isotach/field"
	"isotach/flight/transport"
	"isotach/query"
	"isotach/query/catalog"
	"isotach/store"
)

// Client calls a gateway. It is safe for concurrent use, and its errors have the kinds of package fault.
type Client struct {
	address string
	rpc     flight.Client
}

// Dial returns a client of the gateway at "grpc://host:port" or "host:port". The first call connects.
func Dial(url string) (*Client, error) {
	address := strings.TrimSuffix(strings.TrimPrefix(strings.TrimPrefix(url, "grpc://"), "grpc+tcp://"), "/")
	_, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return nil, fault.Invalid.Errorf("%q is not the address of a gateway: write it like grpc://%s", url, DefaultAddress)
	}
	options := append(transport.DialOptions(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	connection, err := grpc.NewClient("passthrough:///"+address, options...)
	if err != nil {
		return nil, fault.Invalid.Errorf("%q: %w", url, err)
	}
	return &Client{address: address, rpc: flight.NewClientFromConn(connection, nil)}, nil
}

// Close ends the connection and any calls on it.
func (c *Client) Close() error { return c.rpc.Close() }

// failure gives the error of a call its kind.
func (c *Client) failure(err error) error {
	known := fromStatus(err)
	if fault.KindOf(known) == fault.Unavailable && !statusTag.MatchString(status.Convert(err).Message()) {
		return fault.Unavailable.Errorf("no answer from a gateway at grpc://%s; is `isotach serve` running there? (%w)", c.address, known)
	}
	return known
}

// Read streams the result of a request. Check the reader's Err, and Release it, which also cancels the call.
func (c *Client) Read(ctx context.Context, request *query.Request) (array.RecordReader, error) {
	return c.get(ctx, request)
}

// List streams a table of the catalogue, as Read does.
func (c *Client) List(ctx context.Context, listing catalog.Listing) (array.RecordReader, error) {
	return c.get(ctx, listing)
}

func (c *Client) get(ctx context.Context, message any) (array.RecordReader, error) {
	ticket, err := json.Marshal(message)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	result := &reader{client: c, cancel: cancel}
	result.references.Store(1)
	stream, err := c.rpc.DoGet(ctx, &flight.Ticket{Ticket: ticket})
	if err == nil {
		result.RecordReader, err = flight.NewRecordReader(stream)
	}
	if err != nil {
		cancel()
		return nil, c.failure(err)
	}
	return result, nil
}

// reader ends its call when it is released.
type reader struct {
	array.RecordReader
	client     *Client
	cancel     context.CancelFunc
	references atomic.Int64
}

func (r *reader) Err() error { return r.client.failure(r.RecordReader.Err()) }

func (r *reader) Retain() { r.references.Add(1) }

func (r *reader) Release() {
	if r.references.Add(-1) == 0 {
		r.cancel()
		r.RecordReader.Release()
	}
}

func commandOf(message any) (*flight.FlightDescriptor, error) {
	command, err := json.Marshal(message)
	return &flight.FlightDescriptor{Type: flight.DescriptorCMD, Cmd: command}, err
}

// Schema returns the schema of a request's result without reading it.
func (c *Client) Schema(ctx context.Context, request *query.Request) (*arrow.Schema, error) {
	descriptor, err := commandOf(request)
	if err != nil {
		return nil, err
	}
	result, err := c.rpc.GetSchema(ctx, descriptor)
	if err != nil {
		return nil, c.failure(err)
	}
	return flight.DeserializeSchema(result.GetSchema(), memory.DefaultAllocator)
}

// Split returns requests on one snapshot whose results, in order, make up the result of this one.
func (c *Client) Split(ctx context.Context, request *query.Request) ([]*query.Request, error) {
	descriptor, err := commandOf(request)
	if err != nil {
		return nil, err
	}
	info, err := c.rpc.GetFlightInfo(ctx, descriptor)
	if err != nil {
		return nil, c.failure(err)
	}
	parts := make([]*query.Request, len(info.GetEndpoint()))
	for i, endpoint := range info.GetEndpoint() {
		if parts[i], err = query.ParseRequest(endpoint.GetTicket().GetTicket()); err != nil {
			return nil, err
		}
	}
	return parts, nil
}

// Explain says what a request would read.
func (c *Client) Explain(ctx context.Context, request *query.Request) (*query.Explanation, error) {
	answer, err := call[explained](ctx, c, "explain", request)
	return answer.Details, err
}

// Save stores the result of a request as a dataset, in one commit, without it leaving the server.
func (c *Client) Save(ctx context.Context, request *query.Request, dataset string, replace bool) (store.Receipt, error) {
	ticket, err := json.Marshal(request)
	if err != nil {
		return store.Receipt{}, err
	}
	return call[store.Receipt](ctx, c, "save", saveCommand{Request: ticket, Dataset: dataset, Replace: replace})
}

// Seal returns once the runs are in every layout. No runs means every open one.
func (c *Client) Seal(ctx context.Context, dataset string, runs []field.Time) (store.Receipt, error) {
	return call[store.Receipt](ctx, c, "seal", newRunsCommand(dataset, runs))
}

// Remove deletes runs. No runs means the whole dataset.
func (c *Client) Remove(ctx context.Context, dataset string, runs []field.Time) error {
	_, err := call[struct{}](ctx, c, "remove", newRunsCommand(dataset, runs))
	return err
}

// Watch yields what the commits after the given one do to a dataset's runs; 0 means from now on.
// It ends with an error when ctx or the server does.
func (c *Client) Watch(ctx context.Context, dataset string, after int64) iter.Seq2[store.Event, error] {
	return results[store.Event](ctx, c, "subscribe", subscribeCommand{Dataset: dataset, After: after})
}

// call runs an action that has one result.
func call[Result any](ctx context.Context, c *Client, name string, command any) (result Result, err error) {
	for result, err = range results[Result](ctx, c, name, command) {
		return result, err
	}
	return result, fault.Internal.Errorf("the server gave no answer to %q", name)
}

// results runs an action, and yields its results other than heartbeats.
func results[Result any](ctx context.Context, c *Client, name string, command any) iter.Seq2[Result, error] {
	return func(yield func(Result, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		var stream flight.FlightService_DoActionClient
		body, err := json.Marshal(command)
		if err == nil {
			stream, err = c.rpc.DoAction(ctx, &flight.Action{Type: name, Body: body})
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
			yield(*new(Result), c.failure(err))
		}
	}
}
