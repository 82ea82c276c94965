package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"runtime"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"golang.org/x/sync/errgroup"

	"isotach/fault"
	"isotach/flight/internal/protocol"
	"isotach/grid"
	"isotach/internal/admission"
	"isotach/store"
	"isotach/tiling"
)

// maxFieldCells bounds what one announced field can make the server allocate.
const maxFieldCells = 1 << 27

// intake cuts the column of a DoPut into the fields that were announced, and stores them on all cores.
type intake struct {
	service *service
	stream  flight.FlightService_DoPutServer
	piece   *store.Piece
	answers bool
	ctx     context.Context
	workers *errgroup.Group
	spare   sync.Pool // of *[]byte

	unread    *flight.FlightData // taken from the stream, but not handled yet
	encoded   bool
	grid      *grid.Grid
	positions positions // of the next grid
	// positionsHold has their memory, until they have become a grid.
	positionsHold *admission.Hold
	awaited       []protocol.AnnouncedField
	data          []byte // the bytes of awaited[0] received so far
	release       func() // hands back the memory of data
	ended         bool
	parcel        parcelPipe
}

// receive closes the piece if the whole stream was good.
func (s *service) receive(ctx context.Context, first *flight.FlightData, stream flight.FlightService_DoPutServer, piece *store.Piece, answers bool) error {
	in := &intake{service: s, stream: stream, piece: piece, answers: answers, unread: first}
	in.workers, in.ctx = errgroup.WithContext(ctx)
	in.positionsHold = admission.NewHold(ctx)
	if answers {
		in.workers.SetLimit(1) // so that they come in order
	} else {
		in.workers.SetLimit(runtime.GOMAXPROCS(0))
	}
	err := s.guard(in.readAll)
	in.parcel.end(cmp.Or(err, errCutShort))
	if in.data != nil {
		in.release()
	}
	if err = cmp.Or(in.workers.Wait(), err); err == nil {
		err = piece.Close(ctx)
	}
	if err != nil {
		return errors.Join(err, piece.Discard(context.WithoutCancel(ctx)))
	}
	return nil
}

func (in *intake) readAll() error {
	batches, err := flight.NewRecordReader(in, ipc.WithAllocator(admission.Unpacker(in.ctx)))
	if err == nil {
		defer batches.Release()
		for err == nil && batches.Next() {
			err = in.take(batches.RecordBatch())
		}
		err = cmp.Or(err, batches.Err())
	}
	if known, ok := errors.AsType[*fault.Error](protocol.FromStatus(err)); ok {
		return known // without the words that Arrow's reader puts around it
	}
	switch {
	case in.ctx.Err() != nil:
		return in.ctx.Err()
	case err != nil && !errors.Is(err, io.EOF):
		return fault.Invalid.Errorf("the stream is not valid Arrow: %w", err)
	case !in.ended:
		return errCutShort
	}
	return nil
}

// Recv gives Arrow's reader the next message that has data, having read the announcements up to it.
func (in *intake) Recv() (*flight.FlightData, error) {
	for {
		message := in.unread
		in.unread = nil
		if message == nil {
			var err error
			if message, err = in.stream.Recv(); err != nil {
				return nil, err
			}
		}
		if len(message.GetAppMetadata()) > 0 {
			if err := in.announce(message.GetAppMetadata()); err != nil {
				return nil, err
			}
		}
		if len(message.GetDataHeader()) > 0 {
			return message, nil
		}
	}
}

func (in *intake) announce(metadata []byte) error {
	news, err := protocol.Decode[protocol.Announcement]("a message's metadata", metadata)
	switch {
	case err != nil:
		return err
	case in.ended:
		return fault.Invalid.Errorf(`metadata follows {"end": true}`)
	case len(in.awaited) > 0:
		return fault.Invalid.Errorf("the values of %s stop short of its grid, %s", in.awaited[0].Header, in.grid)
	case news.End && (len(news.Fields) > 0 || news.ParcelNews != protocol.ParcelNews{}):
		return fault.Invalid.Errorf(`send {"end": true} by itself, after the last values`)
	}
	if err := in.positionsHold.Add(in.ctx, 2*int64(len(news.Positions)+len(news.GridStart))); err != nil {
		return err
	}
	if err := in.positions.add(news.Positions, news.GridStart); err != nil {
		return err
	}
	if news.Grid != nil {
		defer in.positionsHold.Release()
		if in.grid, err = in.positions.grid(news.Grid); err != nil {
			return err
		}
		if in.grid.Rows()*in.grid.Cols() > maxFieldCells {
			return fault.TooLarge.Errorf("the grid (%s) has more than %d cells", in.grid, maxFieldCells)
		}
	}
	if in.grid == nil && len(news.Fields) > 0 {
		return fault.Invalid.Errorf(`fields are announced before any "grid"`)
	}
	in.awaited, in.ended = news.Fields, news.End
	return in.parcel.next(in, news.ParcelNews)
}

// take adds a batch to the awaited fields, and hands on those that it completes.
func (in *intake) take(batch arrow.RecordBatch) error {
	data, err := in.bytesOf(batch)
	if err == nil && in.parcel.PipeWriter != nil {
		_, err = in.parcel.Write(data)
		return err
	}
	for err == nil && len(data) > 0 {
		if len(in.awaited) == 0 {
			return fault.Invalid.Errorf("there are more values than the announced fields have cells")
		}
		next, size := in.awaited[0], in.grid.Rows()*in.grid.Cols()*arrow.Float32SizeBytes
		if in.encoded {
			if next.Bytes <= 0 || next.Bytes > 2*size+1<<20 {
				return fault.Invalid.Errorf("%s cannot be %d bytes long", next.Header, next.Bytes)
			}
			size = next.Bytes
		}
		if in.data == nil {
			// Its values, and about as much again while they are encoded.
			if in.release, err = admission.Reserve(in.ctx, int64(2*in.grid.Rows()*in.grid.Cols()*arrow.Float32SizeBytes)); err != nil {
				return err
			}
			in.data = in.buffer(size)
		}
		count := min(len(data), size-len(in.data))
		in.data, data = append(in.data, data[:count]...), data[count:]
		if len(in.data) == size {
			in.dispatch(next)
			in.awaited, in.data, err = in.awaited[1:], nil, in.ctx.Err()
		}
	}
	return err
}

func (in *intake) bytesOf(batch arrow.RecordBatch) ([]byte, error) {
	if batch.NumCols() == 1 {
		switch column := batch.Column(0).(type) {
		case *array.Float32:
			values := column.Float32Values()
			if column.NullN() > 0 {
				values = slices.Clone(values)
				for i := range values {
					if column.IsNull(i) {
						values[i] = float32(math.NaN())
					}
				}
			}
			return arrow.GetBytes(values), nil
		case *array.Uint8:
			if in.encoded = batch.ColumnName(0) == protocol.EncodedColumn; in.encoded {
				return column.Uint8Values(), nil
			}
		}
	}
	return nil, fault.Invalid.Errorf("a write has one float32 column, %q, but this has the %s", protocol.ValuesColumn, batch.Schema())
}

// buffer returns an empty slice with room for size bytes.
func (in *intake) buffer(size int) []byte {
	if used, ok := in.spare.Get().(*[]byte); ok && cap(*used) >= size {
		return (*used)[:0]
	}
	return arrow.GetBytes(make([]float32, size/arrow.Float32SizeBytes+1))[:0]
}

func (in *intake) dispatch(announced protocol.AnnouncedField) {
	g, data, encoded, release := in.grid, in.data, in.encoded, in.release
	in.workers.Go(func() error {
		defer release()
		defer in.spare.Put(&data)
		return in.settle(in.service.guard(func() (err error) {
			layout := tiling.NewMap(g.Rows(), g.Cols())
			var tiles *tiling.Encoded
			if encoded {
				tiles, err = in.recode(layout, data)
			} else {
				tiles, err = tiling.Encode(layout, arrow.GetData[float32](data), tiling.Hint{})
			}
			if err != nil {
				return fmt.Errorf("%s: %w", announced.Header, err)
			}
			return in.piece.Add(in.ctx, announced.Header, g, tiles)
		}))
	})
}

// recode decodes a client's tiles and encodes the values again, so that the store never holds tiles that it
// has not made itself.
func (in *intake) recode(layout tiling.Map, data []byte) (*tiling.Encoded, error) {
	size := layout.Rows * layout.Cols * arrow.Float32SizeBytes
	scratch := in.buffer(size)
	defer in.spare.Put(&scratch)
	values := arrow.GetData[float32](scratch[:size])

	var theirs tiling.Encoded
	err := theirs.UnmarshalBinary(data)
	if err == nil {
		err = tiling.Decode(layout, &theirs, values)
	}
	if err != nil {
		return nil, fault.Invalid.Errorf("its tiles do not decode: %w", err)
	}
	ours, err := tiling.Encode(layout, values, theirs.Coding.Hint())
	if err == nil && ours.Digest != theirs.Digest {
		return nil, fault.Invalid.Errorf("its tiles do not hold the values that its digest stands for")
	}
	return ours, err
}
