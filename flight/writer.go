package flight

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"isotach/fault"
	"isotach/field"
	"isotach/flight/internal/protocol"
	"isotach/grid"
	"isotach/store"
	"isotach/tiling"
)

// Write is one commit in the making on a gateway. Any process that knows its ID can add pieces to it.
type Write struct {
	client *Client
	handle protocol.WriteHandle
}

// Begin starts a write. Nothing of it is visible before Commit.
func (c *Client) Begin(ctx context.Context, dataset string, options store.WriteOptions) (*Write, error) {
	handle, err := call[protocol.WriteHandle](ctx, c, "begin", protocol.BeginCommand{Dataset: dataset, Options: protocol.NewWriteOptions(options)})
	if err != nil {
		return nil, err
	}
	return &Write{client: c, handle: handle}, nil
}

// Join returns a write that was begun elsewhere.
func (c *Client) Join(dataset, id string) *Write {
	return &Write{client: c, handle: protocol.WriteHandle{Dataset: dataset, Write: id}}
}

// ID names the write for Join.
func (w *Write) ID() string { return w.handle.Write }

// Commit makes the closed pieces visible, and returns once they are in every layout.
func (w *Write) Commit(ctx context.Context, seal store.Sealing) (store.Receipt, error) {
	return call[store.Receipt](ctx, w.client, "commit", protocol.CommitCommand{WriteHandle: w.handle, Seal: protocol.Sealing(seal)})
}

// Abort drops the write.
func (w *Write) Abort(ctx context.Context) error {
	_, err := call[struct{}](ctx, w.client, "abort", w.handle)
	return err
}

// Writer streams one piece of a write. It is an ingest.Sink, and safe for concurrent use.
type Writer struct {
	to      *channel
	stream  flight.FlightService_DoPutClient
	cancel  context.CancelFunc
	answers bool

	mutex   sync.Mutex
	batches *flight.Writer
	grid    *grid.Grid // the last one announced
	err     error      // why nothing more can be sent
}

var encodedSchema = arrow.NewSchema([]arrow.Field{{Name: protocol.EncodedColumn, Type: arrow.PrimitiveTypes.Uint8}}, nil)

const uploadBatchBytes = 1 << 20

// Piece opens a piece, which counts once it is closed; a piece sent again under its name counts once.
// Ending ctx drops a piece that is still open.
func (w *Write) Piece(ctx context.Context, name string) (*Writer, error) {
	return w.open(ctx, protocol.PutCommand{Piece: name})
}

func (w *Write) open(ctx context.Context, command protocol.PutCommand) (*Writer, error) {
	command.WriteHandle = w.handle
	descriptor, err := commandOf(command)
	if err != nil {
		return nil, err
	}
	to, err := w.client.living(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	stream, err := to.rpc.DoPut(ctx)
	if err != nil {
		cancel()
		return nil, to.failure(err)
	}
	writer := &Writer{
		to: to, stream: stream, cancel: cancel, answers: command.Answers,
		batches: flight.NewRecordWriter(stream, ipc.WithSchema(encodedSchema)),
	}
	if err := writer.attempt(ctx, func() error { return stream.Send(&flight.FlightData{FlightDescriptor: descriptor}) }); err != nil {
		return nil, err
	}
	return writer, nil
}

// Add sends a field. Unless the piece is answered, a refusal comes from a later Add or from Close.
func (w *Writer) Add(ctx context.Context, header field.Header, g *grid.Grid, encoded *tiling.Encoded) error {
	data, err := encoded.MarshalBinary()
	if err != nil {
		return err
	}
	return w.submit(ctx, func() error {
		news := protocol.Announcement{Fields: []protocol.AnnouncedField{{Header: header, Bytes: len(data)}}}
		if w.grid == nil || w.grid.ID() != g.ID() {
			binary, err := g.MarshalBinary()
			for ; err == nil && len(binary) > uploadBatchBytes; binary = binary[uploadBatchBytes:] {
				err = w.announce(protocol.Announcement{GridStart: binary[:uploadBatchBytes]})
			}
			if err != nil {
				return err
			}
			w.grid, news.Grid = g, &protocol.GridMessage{Binary: binary}
		}
		if err := w.announce(news); err != nil {
			return err
		}
		return w.sendBytes(data)
	})
}

func (w *Writer) sendBytes(data []byte) error {
	for part := range slices.Chunk(data, uploadBatchBytes) {
		column := array.NewUint8Data(array.NewData(arrow.PrimitiveTypes.Uint8, len(part), []*memory.Buffer{nil, memory.NewBufferBytes(part)}, nil, 0, 0))
		if err := w.batches.Write(array.NewRecordBatch(encodedSchema, []arrow.Array{column}, int64(len(part)))); err != nil {
			return err
		}
	}
	return nil
}

// Close returns once the piece is durable and part of the write.
func (w *Writer) Close(ctx context.Context) error {
	defer w.cancel()
	return w.attempt(ctx, func() error {
		if err := w.announce(protocol.Announcement{End: true}); err != nil {
			return err
		}
		if err := w.stream.CloseSend(); err != nil {
			return err
		}
		if _, err := w.stream.Recv(); !errors.Is(err, io.EOF) {
			return err
		}
		w.err = fault.Invalid.Errorf("the piece is closed")
		return nil
	})
}

func (w *Writer) announce(news protocol.Announcement) error {
	metadata, err := json.Marshal(news)
	if err != nil {
		return err
	}
	return w.batches.WriteMetadata(metadata)
}

// attempt calls send with the stream locked. A failure is final: it drops the piece, and every later call returns it.
func (w *Writer) attempt(ctx context.Context, send func() error) error {
	defer context.AfterFunc(ctx, w.cancel)()
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.err != nil {
		return w.err
	}
	err := send()
	if errors.Is(err, io.EOF) { // the server has ended the call, and only Recv tells why
		_, err = w.stream.Recv()
	}
	if err != nil {
		w.err = w.to.failure(err)
		w.cancel()
		return w.err
	}
	return nil
}
