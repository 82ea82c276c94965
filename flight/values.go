package flight

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/flight"

	"isotach/fault"
	"isotach/flight/internal/protocol"
	"isotach/flight/transport"
	"isotach/query/request"
	"isotach/tiling"
)

// Array is a result's values in row-major order, with NaN for missing. Several columns lie along a first axis.
type Array struct {
	Shape  []int
	Values []float32
}

// ReadArray reads a whole result into an array, whose memory it reuses. Whole fields travel compressed
// and are decoded here, which makes it quicker than Read.
func (c *Client) ReadArray(ctx context.Context, asked *request.Request, into *Array) error {
	asArray := *asked
	asArray.Shape = request.Values
	body, err := json.Marshal(&asArray)
	if err != nil {
		return err
	}
	var answered bool
	err = c.persist(ctx, func(to *channel) (err error) {
		answered, err = into.askFor(ctx, to, body)
		return err
	})
	if err != nil || answered {
		return err
	}
	batches, err := c.Read(ctx, &asArray)
	if err != nil {
		return err
	}
	defer batches.Release()
	if err := into.Fit(batches.Schema()); err != nil {
		return err
	}
	filled := 0
	for batches.Next() {
		filled = into.copyColumns(batches.RecordBatch(), filled)
	}
	if err := batches.Err(); err != nil {
		return err
	}
	return into.expect(filled * batches.Schema().NumFields())
}

// copyColumns puts a batch after the rows that are filled, and returns how many are then.
func (a *Array) copyColumns(batch arrow.RecordBatch, filled int) int {
	rows := len(a.Values) / int(batch.NumCols())
	for i, column := range batch.Columns() {
		copy(a.Values[i*rows:][min(filled, rows):rows], column.(*array.Float32).Float32Values())
	}
	return filled + int(batch.NumRows())
}

func (a *Array) askFor(ctx context.Context, to *channel, asked []byte) (answered bool, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	filled := 0
	take := transport.ResultTo(func(body []byte) {
		switch {
		case len(body) == 0:
		case answered:
			filled, err = a.decodeMap(body, filled)
		default:
			body, err = a.reshape(body)
			answered, filled = true, copy(arrow.GetBytes(a.Values), body)/arrow.Float32SizeBytes
		}
	})
	stream, err := to.rpc.DoAction(ctx, &flight.Action{Type: "maps", Body: asked}, transport.Results)
	for err == nil {
		if ended := stream.RecvMsg(take); ended != nil {
			err = ended
		}
	}
	if !errors.Is(err, io.EOF) {
		return false, err
	}
	if !answered {
		return false, nil
	}
	return true, a.expect(filled)
}

// Fit gives the array the shape of a result.
func (a *Array) Fit(schema *arrow.Schema) error {
	_, err := a.reshape(protocol.ShapeLine(schema))
	return err
}

// reshape makes room for the shape with which a message begins, and returns the rest of that.
func (a *Array) reshape(message []byte) ([]byte, error) {
	line, rest, _ := bytes.Cut(message, []byte("\n"))
	a.Shape = a.Shape[:0]
	count := 1
	for text := range strings.FieldsFuncSeq(string(line), func(r rune) bool { return r == ',' }) {
		length, err := strconv.Atoi(text)
		if err != nil || length < 0 {
			return nil, fault.Internal.Errorf("the server announced an array of shape %q", line)
		}
		a.Shape, count = append(a.Shape, length), count*length
	}
	a.Values = slices.Grow(a.Values[:0], count)[:count]
	return rest, nil
}

func (a *Array) decodeMap(message []byte, filled int) (int, error) {
	if len(a.Shape) < 2 {
		return 0, fault.Internal.Errorf("the server sent a map for an array of shape %v", a.Shape)
	}
	layout := tiling.NewMap(a.Shape[len(a.Shape)-2], a.Shape[len(a.Shape)-1])
	end := filled + layout.Rows*layout.Cols
	if end > len(a.Values) {
		return 0, a.expect(end)
	}
	var plane tiling.Encoded
	if err := plane.Borrow(message); err != nil {
		return 0, err
	}
	return end, tiling.Decode(layout, &plane, a.Values[filled:end])
}

func (a *Array) expect(sent int) error {
	if sent != len(a.Values) {
		return fault.Internal.Errorf("the server announced %d values and sent %d", len(a.Values), sent)
	}
	return nil
}
