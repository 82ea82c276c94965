package server

import (
	"context"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"isotach/fault"
	"isotach/field"
	"isotach/flight/internal/protocol"
	"isotach/internal/admission"
	"isotach/station"
	"isotach/store"
)

// maxReportBatch bounds what one batch of reports can make the server allocate.
const maxReportBatch = 256 << 20

var errCutShort = fault.Invalid.Errorf(`the stream stopped without the metadata {"end": true}, so none of it is stored`)

// parcelPipe carries the bytes of a file or of reports from the intake to the worker that stores them. Its writer is nil
// while neither is announced.
type parcelPipe struct{ *io.PipeWriter }

// end says that the bytes are whole or, given an error, that they are not.
func (p *parcelPipe) end(err error) {
	if p.PipeWriter != nil {
		p.CloseWithError(err)
		p.PipeWriter = nil
	}
}

// next ends the parcel under way, and starts the one that is announced, if any.
func (p *parcelPipe) next(in *intake, news protocol.ParcelNews) error {
	p.end(nil)
	if news == (protocol.ParcelNews{}) {
		return nil
	} else if news.Reports != nil && news.File != nil {
		return fault.Invalid.Errorf(`announce "reports" or a "file", not both`)
	}
	var content *io.PipeReader
	content, p.PipeWriter = io.Pipe()
	in.workers.Go(func() error {
		err := in.service.guard(func() error { return storeParcel(in.ctx, news, in.piece, content) })
		if in.answers && fault.IsRefusal(err) {
			// Skip the rest of a refused file or table, so that the stream can go on.
			if _, broken := io.Copy(io.Discard, content); broken != nil {
				return broken
			}
		}
		content.CloseWithError(err)
		return in.settle(err)
	})
	return nil
}

func storeParcel(ctx context.Context, n protocol.ParcelNews, piece *store.Piece, content io.Reader) error {
	if n.File != nil {
		at, err := field.ParseTime(n.File.Time)
		if err != nil {
			return fault.Invalid.Keyf("time", "%w", err)
		}
		return piece.AddFile(ctx, store.File{Path: n.File.Path, Time: field.TimeOf(at), Name: n.File.Name}, content)
	}
	batches, err := ipc.NewReader(content, ipc.WithBodySizeLimit(maxReportBatch), ipc.WithAllocator(admission.Unpacker(ctx)))
	if err == nil {
		defer batches.Release()
		for batches.Next() {
			reports, err := tableOf(batches.RecordBatch())
			if err != nil {
				return err
			}
			reports.Origin = n.Reports.Origin
			if err := piece.AddReports(ctx, reports); err != nil {
				return err
			}
		}
		err = batches.Err()
	}
	if err != nil {
		return fault.Invalid.Errorf("the reports are not an Arrow IPC stream: %w", err)
	}
	if more, _ := io.Copy(io.Discard, content); more > 0 {
		return fault.Invalid.Errorf("%d bytes follow the end of the reports", more)
	}
	return nil
}

func tableOf(batch arrow.RecordBatch) (*station.Table, error) {
	if err := array.ValidateRecordFull(batch); err != nil {
		return nil, fault.Invalid.Errorf("the reports are not valid Arrow: %w", err)
	}
	return station.FromArrow(batch)
}
