package isotach

import (
	"context"
	"time"

	"isotach/ingest"
	"isotach/store"
)

// Write is one commit in the making.
type Write interface {
	ingest.FullSink
	// Commit returns once the fields are durable in every layout. Progress, which may be nil, follows
	// the building of the series layout where this process does it.
	Commit(ctx context.Context, sealing store.Sealing, progress func(done, total int64)) (store.Receipt, error)
	// Abort drops the write. It does nothing after a commit, and works after ctx is cancelled.
	Abort(ctx context.Context) error
}

const (
	pieceName    = "all"
	abortTimeout = 10 * time.Second
)

// piece and staged are what the writes of a store and of a gateway have in common.
type (
	piece interface {
		ingest.FullSink
		Close(context.Context) error
	}
	staged interface {
		Commit(context.Context, store.Sealing) (store.Receipt, error)
		Abort(context.Context) error
	}
)

// singlePiece is a write that one process fills.
type singlePiece struct {
	piece
	staged staged
	// finish builds the series layout. It is nil where a gateway does so itself.
	finish    func(ctx context.Context, progress func(done, total int64)) error
	committed bool
}

func (w *singlePiece) Commit(ctx context.Context, sealing store.Sealing, progress func(done, total int64)) (store.Receipt, error) {
	if err := w.Close(ctx); err != nil {
		return store.Receipt{}, err
	}
	receipt, err := w.staged.Commit(ctx, sealing)
	if w.committed = err == nil; w.committed && w.finish != nil {
		err = w.finish(ctx, progress)
	}
	return receipt, err
}

func (w *singlePiece) Abort(ctx context.Context) error {
	if w.committed {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortTimeout)
	defer cancel()
	return w.staged.Abort(ctx)
}
