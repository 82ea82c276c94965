package flight

import (
	"cmp"
	"context"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"isotach/fault"
	"isotach/field"
	"isotach/internal/admission"
	"isotach/station"
	"isotach/store"
)

// parcelNews announces that the bytes of a DoPut, up to the next announcement, are reports or a file.
type parcelNews struct {
	// Reports are an Arrow IPC stream.
	Reports *announcedReports `json:"reports,omitempty"`
	File    *announcedFile    `json:"file,omitempty"`
}

type announcedReports struct {
	Origin string `json:"origin,omitempty"`
}

type announcedFile struct {
	Path string `json:"path"`
	Time string `json:"time"`
	Name string `json:"name,omitempty"`
}

// maxReportBatch bounds what one batch of reports can make the server allocate.
const maxReportBatch = 256 << 20

var errCutShort = fault.Invalid.Errorf(`the stream stopped without the metadata {"end": true}, so none of it is stored`)

// parcelPipe leads the bytes of an intake to the worker that stores them. It is nil while none are announced.
type parcelPipe struct{ *io.PipeWriter }

// end says that the bytes are whole or, given an error, that they are not.
func (p *parcelPipe) end(err error) {
	if p.PipeWriter != nil {
		p.CloseWithError(err)
		p.PipeWriter = nil
	}
}

// next ends the parcel under way, and starts the one that is announced, if any.
func (p *parcelPipe) next(in *intake, news parcelNews) error {
	p.end(nil)
	if news == (parcelNews{}) {
		return nil
	} else if news.Reports != nil && news.File != nil {
		return fault.Invalid.Errorf(`announce "reports" or a "file", not both`)
	}
	var content *io.PipeReader
	content, p.PipeWriter = io.Pipe()
	in.workers.Go(func() error {
		err := in.service.guard(func() error { return news.store(in.ctx, in.piece, content) })
		if in.answers && fault.IsRefusal(err) {
			// The stream goes on behind the rest of a refused parcel.
			if _, broken := io.Copy(io.Discard, content); broken != nil {
				return broken
			}
		}
		content.CloseWithError(err)
		return in.settle(err)
	})
	return nil
}

func (n parcelNews) store(ctx context.Context, piece *store.Piece, content io.Reader) error {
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

// AddReports sends station reports. A refusal comes as it does for Add.
func (w *Writer) AddReports(ctx context.Context, reports *station.Table) error {
	tidy, err := reports.Tidy()
	if err != nil {
		return err
	}
	schema := arrow.NewSchema(tidy.Schema().Fields(), nil)
	return w.sendParcel(ctx, parcelNews{Reports: &announcedReports{reports.Origin}}, func(to io.Writer) error {
		stream := ipc.NewWriter(to, ipc.WithSchema(schema))
		batcher := station.NewBatcher(schema, stream.Write)
		return cmp.Or(batcher.Add(tidy), batcher.Flush(), stream.Close())
	})
}

// AddFile sends a file. If reading it fails, the piece is dropped.
func (w *Writer) AddFile(ctx context.Context, f store.File, content io.Reader) error {
	if err := f.Check(); err != nil {
		return err
	}
	return w.sendParcel(ctx, parcelNews{File: &announcedFile{f.Path, f.Time.String(), f.Name}}, func(to io.Writer) error {
		_, err := io.Copy(to, content)
		return err
	})
}

func (w *Writer) sendParcel(ctx context.Context, news parcelNews, write func(io.Writer) error) error {
	var own error
	err := w.submit(ctx, func() error {
		if err := w.announce(announcement{parcelNews: news}); err != nil {
			return err
		}
		out := &byteBatches{to: w}
		if own = write(out); out.err != nil {
			own = nil
		}
		return cmp.Or(own, out.flush())
	})
	return cmp.Or(own, err)
}

// byteBatches gathers bytes into the batches of a piece.
type byteBatches struct {
	to      *Writer
	pending []byte
	err     error // of the stream
}

func (b *byteBatches) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0 && b.err == nil; {
		count := min(len(rest), uploadBatchBytes-len(b.pending))
		if b.pending, rest = append(b.pending, rest[:count]...), rest[count:]; len(b.pending) == uploadBatchBytes {
			b.err = b.flush()
		}
	}
	return len(data), b.err
}

func (b *byteBatches) flush() error {
	if b.err != nil || len(b.pending) == 0 {
		return b.err
	}
	defer func() { b.pending = b.pending[:0] }()
	return b.to.sendBytes(b.pending)
}
