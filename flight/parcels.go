package flight

import (
	"cmp"
	"context"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"isotach/flight/internal/protocol"
	"isotach/station"
	"isotach/store"
)

// AddReports sends station reports. A refusal comes as it does for Add.
func (w *Writer) AddReports(ctx context.Context, reports *station.Table) error {
	tidy, err := reports.Tidy()
	if err != nil {
		return err
	}
	schema := arrow.NewSchema(tidy.Schema().Fields(), nil)
	return w.sendParcel(ctx, protocol.ParcelNews{Reports: &protocol.AnnouncedReports{Origin: reports.Origin}}, func(to io.Writer) error {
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
	return w.sendParcel(ctx, protocol.ParcelNews{File: &protocol.AnnouncedFile{Path: f.Path, Time: f.Time.String(), Name: f.Name}}, func(to io.Writer) error {
		_, err := io.Copy(to, content)
		return err
	})
}

func (w *Writer) sendParcel(ctx context.Context, news protocol.ParcelNews, write func(io.Writer) error) error {
	var own error
	err := w.submit(ctx, func() error {
		if err := w.announce(protocol.Announcement{ParcelNews: news}); err != nil {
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
