package remote

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"

	"isotach/fault"
)

// End is the To of a Span that reaches to the end of its file.
const End = math.MaxInt64

// Span is the bytes of a file from From up to, but not including, To.
type Span struct{ From, To int64 }

// Info describes a whole file.
type Info struct {
	// Size is -1, and Modified zero, if the server does not say.
	Size     int64
	Modified time.Time
}

// Options limit what is asked of each server. Their zero values are defaults.
type Options struct {
	// Connections is the most requests at once: by default DefaultConnections.
	Connections int
	// RequestsPerMinute is not limited by default.
	RequestsPerMinute int
	// Patience is how long a request may go on failing, or bring no byte: by default two minutes.
	Patience time.Duration
}

// DefaultConnections fills a quick link to a bucket. A server that allows fewer says so, and gets fewer.
const DefaultConnections = 16

// transport sends one request. Errors of the kind Unavailable are worth another.
type transport interface {
	open(ctx context.Context, u *url.URL, span Span) (response, error)
	io.Closer
}

type response struct {
	io.ReadCloser
	Info
	// isWhole is set if the server sends the whole file in place of the span.
	isWhole bool
}

// throttled is the error of a server that asks for fewer requests, as with HTTP 429 or 503.
type throttled struct {
	error
	pause time.Duration
}

func (t *throttled) Unwrap() error { return t.error }

var (
	errNoRanges = fault.Unsupported.Errorf("the server does not send parts of files")
	errChanged  = fault.Unavailable.Errorf("it changed on the server while it was being fetched")
)

// IsLacking reports whether an error says that a source does not give a file. Buckets that may not be listed say
// "forbidden" of a file that they lack.
func IsLacking(err error) bool {
	kind := fault.KindOf(err)
	return kind == fault.NotFound || kind == fault.Forbidden
}

// Client fetches from any number of servers. It is safe for concurrent use.
type Client struct {
	opts Options

	mu    sync.Mutex
	hosts map[string]*host
}

// NewClient makes no connection yet.
func NewClient(opts Options) *Client {
	opts.Connections, opts.Patience = cmp.Or(opts.Connections, DefaultConnections), cmp.Or(opts.Patience, 2*time.Minute)
	return &Client{opts: opts, hosts: map[string]*host{}}
}

// Close drops the connections.
func (c *Client) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, h := range c.hosts {
		_ = h.Close() // it was only read from
	}
}

// File is a file on a server. All that is read through one File is of one version of it.
type File struct {
	client *Client
	host   *host
	url    *url.URL
	info   atomic.Pointer[Info]
}

// File makes no request yet.
func (c *Client) File(ctx context.Context, address string) (*File, error) {
	u, err := parse(address)
	if err != nil {
		return nil, err
	}
	place, isWeb := url.URL{Scheme: u.Scheme, Host: u.Host}, u.Scheme == "http" || u.Scheme == "https"
	if !isWeb {
		place.User, place.RawQuery = u.User, u.RawQuery
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	h := c.hosts[place.String()]
	if h == nil {
		var t transport = newWeb(c.opts.Connections)
		if !isWeb {
			if t, err = openBucket(ctx, place.String()); err != nil {
				return nil, err
			}
		}
		h = newHost(t, c.opts)
		c.hosts[place.String()] = h
	}
	return &File{client: c, host: h, url: u}, nil
}

// Host names the file's server or bucket.
func (f *File) Host() string { return f.url.Host }

// Info is known once any of the file has been read, and is zero before.
func (f *File) Info() Info { return *cmp.Or(f.info.Load(), &Info{}) }

// Stat asks whether the file exists.
func (f *File) Stat(ctx context.Context) (Info, error) {
	err := f.copy(ctx, io.Discard, Span{0, 1})
	if errors.Is(err, errNoRanges) || errors.Is(err, errPastEnd) { // an empty file has no first byte
		err = nil
	}
	return f.Info(), err
}

// Read returns a span, or as much of it as the file has.
func (f *File) Read(ctx context.Context, span Span, most int64) ([]byte, error) {
	var data bytes.Buffer
	err := f.copy(ctx, &limited{&data, most}, span)
	return data.Bytes(), err
}

type limited struct {
	io.Writer
	left int64
}

func (l *limited) Write(p []byte) (int, error) {
	if l.left -= int64(len(p)); l.left < 0 {
		return 0, fault.TooLarge.Errorf("it is too large")
	}
	return l.Writer.Write(p)
}

// copy writes a span to a writer. After a failure it resumes where it stopped, and gives up once Patience has passed
// without a new byte.
func (f *File) copy(ctx context.Context, to io.Writer, span Span) error {
	// A server that has never answered is more likely mistyped than down.
	const triesOfUnknownHost = 3
	patience, isWhole := f.client.opts.Patience, span == Span{0, End}
	delays := backoff.ExponentialBackOff{InitialInterval: 50 * time.Millisecond, RandomizationFactor: 0.5, Multiplier: 2, MaxInterval: patience / 8}
	for tries, waited := 1, time.Duration(0); ; tries++ {
		if err := f.host.enter(ctx); err != nil {
			return err
		}
		started := time.Now()
		copied, err := f.try(ctx, to, span, isWhole)
		plea, _ := errors.AsType[*throttled](err)
		f.host.leave(plea)
		if span.From, waited = span.From+copied, waited+time.Since(started); copied > 0 {
			waited = 0
			delays.Reset()
		}
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case fault.KindOf(err) != fault.Unavailable || errors.Is(err, errChanged):
			return err
		case span.From == span.To:
			return nil
		case waited > patience || tries >= triesOfUnknownHost && !f.host.hasAnswered.Load():
			return fault.Unavailable.Errorf("%w (tried %d times)", err, tries)
		}
		delay := delays.NextBackOff()
		if plea != nil {
			delay = max(delay, plea.pause)
		}
		if err := sleep(ctx, delay); err != nil {
			return err
		}
		waited += min(delay, patience/8) // a server that asks for long pauses gets several
	}
}

// try sends one request. A whole file can also be had from a server that ignores ranges.
func (f *File) try(ctx context.Context, to io.Writer, span Span, isWhole bool) (copied int64, _ error) {
	patience := f.client.opts.Patience
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watchdog := time.AfterFunc(patience/2, cancel)
	defer watchdog.Stop()
	explain := func(err error) error {
		if ctx.Err() != nil {
			return fault.Unavailable.Errorf("the server sent nothing for %s", patience/2)
		}
		return err
	}

	r, err := f.host.open(ctx, f.url, span)
	if _, isSilence := errors.AsType[*url.Error](err); !isSilence {
		f.host.hasAnswered.Store(true)
	}
	if err != nil {
		return 0, explain(err)
	}
	defer r.Close()
	f.info.CompareAndSwap(nil, &r.Info)
	if first := f.Info(); first.Size != r.Size && min(first.Size, r.Size) >= 0 || !first.Modified.Equal(r.Modified) {
		return 0, errChanged
	}
	skip := int64(0)
	if r.isWhole && (span.From > 0 || span.To < r.Size || r.Size < 0 && !isWhole) {
		if f.host.ignoresRanges.Store(true); !isWhole {
			return 0, errNoRanges
		}
		skip = span.From
	}
	buffer := make([]byte, min(span.To-span.From+skip, 128<<10))
	for span.From+copied < span.To {
		n, err := r.Read(buffer[:min(int64(len(buffer)), span.To-span.From-copied)])
		watchdog.Reset(patience / 2)
		skipped := min(skip, int64(n))
		if _, err := to.Write(buffer[skipped:n]); err != nil {
			return copied, err
		}
		switch skip, copied = skip-skipped, copied+int64(n)-skipped; {
		case err == nil:
		case !errors.Is(err, io.EOF):
			return copied, explain(fault.Unavailable.Errorf("the transfer broke off: %w", err))
		case span.From+copied < min(span.To, r.Size):
			return copied, fault.Unavailable.Errorf("the transfer ended early")
		default:
			return copied, nil
		}
	}
	return copied, nil
}
