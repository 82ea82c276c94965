package server

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/flight"

	"isotach/flight/internal/protocol"
	"isotach/flight/transport"
	"isotach/internal/small"
	"isotach/query"
	"isotach/tiling"
)

const (
	// Pieces are small enough for a client to decode one on each core while the next travels.
	pieceBlocks = 256
	pieceValues = 64 << 10
)

// array answers with a whole array, whose stored maps stay compressed.
func (s *service) array(body []byte, stream flight.FlightService_DoActionServer) error {
	ctx := stream.Context()
	plan, err := s.engine.PlanArray(ctx, body)
	if err != nil {
		return err
	}
	maps, err := plan.StoredMaps(ctx)
	if err != nil {
		return err
	}
	pieces := &pieceSender{stream: stream, head: protocol.ArrayHead(plan.Schema())}
	if maps != nil {
		err = pieces.sendCutouts(ctx, maps)
	} else {
		err = pieces.sendValues(ctx, plan)
	}
	if err != nil {
		return err
	}
	return pieces.sendHead()
}

// pieceSender keeps an array's head back, so that it shares a packet with the first piece.
type pieceSender struct {
	stream flight.FlightService_DoActionServer
	head   []byte
}

func (p *pieceSender) sendHead() error {
	head := p.head
	if p.head = nil; head == nil {
		return nil
	}
	return p.stream.Send(&flight.Result{Body: head})
}

func (p *pieceSender) send(piece transport.ResultFrom) error {
	if err := p.sendHead(); err != nil {
		return err
	}
	return p.stream.SendMsg(piece)
}

func (p *pieceSender) sendValues(ctx context.Context, plan *query.Plan) error {
	rows, sent := int(plan.Rows()), 0
	return plan.Stream(ctx, func(batch arrow.RecordBatch) error {
		for i, column := range batch.Columns() {
			values := column.(*array.Float32).Float32Values()
			for first := 0; first < len(values); first += pieceValues {
				piece, part := protocol.Piece{At: uint64(i*rows + sent + first)}, values[first:min(first+pieceValues, len(values))]
				if err := p.send(func(dst []byte) ([]byte, error) { return append(piece.Append(dst), arrow.GetBytes(part)...), nil }); err != nil {
					return err
				}
			}
		}
		sent += int(batch.NumRows())
		return nil
	})
}

func (p *pieceSender) sendCutouts(ctx context.Context, maps *query.StoredMaps) error {
	width, height, planeAt := 0, maps.Rectangles[0].Rows.Len(), 0
	for _, r := range maps.Rectangles {
		width += r.Cols.Len()
	}
	return maps.Each(ctx, func(plane *query.StoredPlane) error {
		left := 0
		for _, whole := range maps.Rectangles {
			for _, band := range bandsOf(whole) {
				at := planeAt + (band.Rows.From-whole.Rows.From)*width + left
				piece := protocol.Piece{At: uint64(at), Stride: uint64(width), Factor: plane.Factor, Offset: plane.Offset}
				if err := p.send(func(dst []byte) ([]byte, error) {
					return maps.Layout.AppendCutout(piece.Append(dst), &plane.Encoded, band)
				}); err != nil {
					return err
				}
			}
			left += whole.Cols.Len()
		}
		planeAt += width * height
		return nil
	})
}

// bandsOf cuts a rectangle between rows of blocks.
func bandsOf(r tiling.Rectangle) (bands []tiling.Rectangle) {
	step := max(1, pieceBlocks/small.CeilDiv(r.Cols.Len(), tiling.BlockSize)) * tiling.BlockSize
	for top := r.Rows.From - r.Rows.From%tiling.BlockSize; top < r.Rows.To; top += step {
		bands = append(bands, tiling.Rectangle{Rows: small.Interval{From: max(top, r.Rows.From), To: min(top+step, r.Rows.To)}, Cols: r.Cols})
	}
	return bands
}
