package web

import (
	"context"
	"io"
)

// pipe is the output of a producer that runs beside its reader. A failure ends it with that error, never with io.EOF.
type pipe struct {
	*io.PipeReader
	cancel context.CancelFunc
	done   chan struct{}
}

func startPipe(ctx context.Context, produce producer) *pipe {
	ctx, cancel := context.WithCancel(ctx)
	reader, writer := io.Pipe()
	p := &pipe{reader, cancel, make(chan struct{})}
	go func() {
		var err error
		defer close(p.done)
		defer func() { writer.CloseWithError(err) }()
		defer recoverInto(&err)
		err = produce(ctx, writer)
	}()
	return p
}

// Close stops the producer, and waits for it.
func (p *pipe) Close() error {
	p.cancel()
	p.CloseWithError(context.Canceled)
	<-p.done
	return nil
}
