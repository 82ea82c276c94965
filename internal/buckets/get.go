package buckets

import (
	"context"
	"io"
	"sync/atomic"
	"time"
)

// All is the length with which Get reads a whole object.
const All = -1

// Content is some or all of an object.
type Content struct {
	Data []byte
	// Size is that of the whole object.
	Size int64
	// Version is what PutIf takes.
	Version string
}

// download is an answer whose body is still to come.
type download struct {
	Content
	body io.ReadCloser
}

// Get reads some bytes of an object, or fewer if it ends before. It tries again after a failure, also one halfway.
func (b *Bucket) Get(ctx context.Context, key string, offset, length int64) (content Content, err error) {
	err = Retry(ctx, func() error {
		found, err := b.openHedged(ctx, key, offset, length)
		if err == nil {
			content, err = found.read(offset, length)
		}
		return b.Failure(ctx, err)
	})
	return content, err
}

func (d *download) read(offset, length int64) (_ Content, err error) {
	defer d.body.Close()
	if length == All {
		d.Data, err = io.ReadAll(d.body)
		return d.Content, err
	}
	d.Data = make([]byte, max(0, min(length, d.Size-offset)))
	if _, err = io.ReadFull(d.body, d.Data); err == nil {
		_, _ = d.body.Read(make([]byte, 1)) // a connection is only used again once its end has been seen
	}
	return d.Content, err
}

func (b *Bucket) open(ctx context.Context, key string, offset, length int64) (*download, error) {
	if b.web != nil {
		return b.web.open(ctx, key, offset, length)
	}
	reader, err := b.Blob.NewRangeReader(ctx, key, offset, length, nil)
	if err != nil {
		return nil, err
	}
	return &download{Content{Size: reader.Size(), Version: b.service.Version(reader)}, reader}, nil
}

// A request is sent a second time if its answer has not begun after several times the usual wait. A slow body
// is left alone: it mostly means a full link, which a second request would only fill further.
const (
	hedgeAfterUsual = 4
	leastHedgeDelay = 100 * time.Millisecond
	firstHedgeDelay = time.Second
	maxHedges       = 8
)

// pace tracks recent latency, to decide when to send a request a second time.
type pace struct {
	usual  atomic.Int64 // a moving mean of the wait for an answer's first byte
	hedges atomic.Int64 // under way
}

func (p *pace) hedgeDelay() time.Duration {
	if usual := time.Duration(p.usual.Load()); usual > 0 {
		return max(leastHedgeDelay, hedgeAfterUsual*usual)
	}
	return firstHedgeDelay
}

func (p *pace) answered(after time.Duration) {
	if !p.usual.CompareAndSwap(0, int64(after)) {
		p.usual.Add((int64(after) - p.usual.Load()) / 16)
	}
}

// openHedged returns the outcome that comes first.
func (b *Bucket) openHedged(ctx context.Context, key string, offset, length int64) (*download, error) {
	type outcome struct {
		*download
		err error
	}
	decided, decide := context.WithCancel(ctx)
	defer decide()
	var won atomic.Bool
	first := make(chan outcome, 1)
	attempt := func() {
		own, cancel := context.WithCancel(ctx)
		keep := context.AfterFunc(decided, cancel)
		began := time.Now()
		found, err := b.open(own, key, offset, length)
		keep()
		if err == nil {
			found.body = cancelling{found.body, cancel}
		} else {
			cancel()
		}
		if won.CompareAndSwap(false, true) {
			b.pace.answered(time.Since(began))
			first <- outcome{found, err}
		} else if err == nil {
			_ = found.body.Close()
		}
	}
	go attempt()
	defer time.AfterFunc(b.pace.hedgeDelay(), func() {
		if b.pace.hedges.Add(1) <= maxHedges {
			attempt()
		}
		b.pace.hedges.Add(-1)
	}).Stop()
	o := <-first
	return o.download, o.err
}

// cancelling is a body that frees its request's context.
type cancelling struct {
	io.ReadCloser
	cancel context.CancelFunc
}

func (c cancelling) Close() error {
	defer c.cancel()
	return c.ReadCloser.Close()
}
