package flight

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"math"
	"runtime"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"golang.org/x/sync/errgroup"

	"isotach/fault"
	"isotach/flight/internal/protocol"
	"isotach/flight/transport"
	"isotach/internal/small"
	"isotach/query/request"
	"isotach/query/stats"
	"isotach/tiling"
)

// Array is a result's values in row-major order, with NaN for missing. Several columns lie along a first axis.
type Array struct {
	Shape  []int
	Values []float32
	// Schema describes the axes and the columns, if the request's shape is "array". Otherwise it is nil.
	Schema *arrow.Schema
	// Allocate, unless nil, gives the memory for Values. It is called again if a read starts again.
	Allocate func(count int) ([]float32, error)
}

// ReadArray reads a whole result into an array, whose memory it reuses. Maps and regions travel compressed
// and are decoded here, which makes it quicker than Read.
func (c *Client) ReadArray(ctx context.Context, asked *request.Request, into *Array) error {
	ticket, err := json.Marshal(asked)
	if err != nil {
		return err
	}
	return c.ReadTicket(ctx, ticket, into)
}

// ReadTicket is ReadArray for a request in JSON.
func (c *Client) ReadTicket(ctx context.Context, ticket []byte, into *Array) error {
	return c.persist(ctx, func(to *channel) error { return into.receive(ctx, to, ticket) })
}

// Fit gives the array the shape of a result.
func (a *Array) Fit(schema *arrow.Schema) error {
	if a.Schema = nil; protocol.HasAxes(schema) {
		a.Schema = schema
	}
	return a.reshape(bytes.TrimSpace(protocol.ShapeLine(schema)))
}

func (a *Array) reshape(line []byte) (err error) {
	a.Shape = a.Shape[:0]
	count := 1
	for text := range strings.FieldsFuncSeq(string(line), func(r rune) bool { return r == ',' }) {
		length, err := strconv.Atoi(text)
		if err != nil || length < 0 || length > math.MaxInt/arrow.Float32SizeBytes/max(1, count) {
			return fault.Internal.Errorf("the server announced an array of shape %q", line)
		}
		a.Shape, count = append(a.Shape, length), count*length
	}
	if a.Allocate == nil {
		small.Resize(&a.Values, count)
	} else {
		a.Values, err = a.Allocate(count)
	}
	return err
}

// assembly puts the pieces of an array in their places.
type assembly struct {
	*Array
	begun    bool
	filled   int
	decoders errgroup.Group
}

func (a *Array) receive(ctx context.Context, to *channel, ticket []byte) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := to.rpc.DoAction(ctx, &flight.Action{Type: protocol.ArrayAction, Body: ticket}, transport.Results)
	whole := &assembly{Array: a}
	whole.decoders.SetLimit(runtime.GOMAXPROCS(0))
	take := transport.ResultTo(func(body []byte, free func()) { err = whole.take(body, free) })
	for err == nil {
		if ended := stream.RecvMsg(take); ended != nil {
			err = ended
		}
	}
	if undecoded := whole.decoders.Wait(); undecoded != nil || !errors.Is(err, io.EOF) {
		return cmp.Or(undecoded, err)
	}
	if !whole.begun || whole.filled != len(a.Values) {
		return fault.Internal.Errorf("the server announced %d values and sent %d", len(a.Values), whole.filled)
	}
	return nil
}

var errPiece = fault.Internal.Errorf("the server sent a piece that does not fit the array")

// take calls free once it has no more use for the message.
func (a *assembly) take(message []byte, free func()) error {
	defer func() { free() }()
	switch {
	case len(message) == 0:
		return nil
	case !a.begun:
		return a.begin(message)
	case len(message) < protocol.PieceBytes:
		return errPiece
	}
	piece, content := protocol.ParsePiece(message), message[protocol.PieceBytes:]
	if max(piece.At, piece.Stride) > uint64(len(a.Values)) {
		return errPiece
	}
	dst := a.Values[piece.At:]
	if piece.Stride == 0 {
		a.filled += len(content) / arrow.Float32SizeBytes
		if copy(arrow.GetBytes(dst), content) < len(content) {
			return errPiece
		}
		return nil
	}
	var cutout tiling.Cutout
	if err := cutout.Borrow(content); err != nil {
		return err
	}
	a.filled += cutout.Cells()
	decoded := free
	free = func() {}
	a.decoders.Go(func() error {
		defer decoded()
		return decodePiece(piece, &cutout, dst)
	})
	return nil
}

func (a *assembly) begin(head []byte) (err error) {
	line, schema, _ := bytes.Cut(head, []byte("\n"))
	if a.begun, a.Schema = true, nil; len(schema) > 0 {
		if a.Schema, err = flight.DeserializeSchema(schema, memory.DefaultAllocator); err != nil {
			return err
		}
	}
	return a.reshape(line)
}

func decodePiece(piece protocol.Piece, cutout *tiling.Cutout, dst []float32) error {
	stride := int(piece.Stride)
	if err := cutout.Decode(dst, stride); err != nil || piece.Factor == 0 {
		return err
	}
	terms, factors := make([][]float32, 1), []float64{piece.Factor}
	for row := range cutout.Rows.Len() {
		terms[0] = dst[row*stride:][:cutout.Cols.Len()]
		stats.Combine(terms[0], terms, factors, piece.Offset)
	}
	return nil
}
