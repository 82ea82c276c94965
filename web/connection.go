package web

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/gofiber/fiber/v2"

	"isotach/internal/admission"
	"isotach/internal/monitor"
)

const (
	// watchAfter is how long a request runs before its connection is watched for a hang-up. Quick requests avoid that cost.
	watchAfter = 20 * time.Millisecond
	// stallLimit is how long one write may wait for a client that does not read.
	stallLimit = time.Minute
)

// listener hands out connections that notice when their client goes away, which Fiber's do only when they write.
type listener struct {
	net.Listener
	Options
	ctx    context.Context
	cancel context.CancelFunc
	close  func() error
	open   sync.WaitGroup
}

func newListener(inner net.Listener, opts Options) *listener {
	ctx, cancel := context.WithCancel(context.Background())
	return &listener{Listener: inner, Options: opts, ctx: ctx, cancel: cancel, close: sync.OnceValue(inner.Close)}
}

func (l *listener) Close() error { return l.close() }

// hangUp ends every connection, and waits for its handler.
func (l *listener) hangUp() {
	l.cancel()
	l.open.Wait()
}

func (l *listener) Accept() (net.Conn, error) {
	inner, err := l.Listener.Accept()
	// There are no file descriptors left. If it got this error, Fiber would stop serving.
	for errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) {
		time.Sleep(50 * time.Millisecond)
		inner, err = l.Listener.Accept()
	}
	if err != nil {
		return nil, err
	}
	l.open.Add(1)
	c := &connection{Conn: inner, socket: inner, closed: sync.OnceFunc(l.open.Done), monitor: l.Monitor}
	c.ctx, c.cancel = context.WithCancel(l.ctx)
	c.ctx, c.account = l.Budget.Open(c.ctx, c.cancel)
	c.timer = time.AfterFunc(watchAfter, c.readAhead)
	context.AfterFunc(c.ctx, func() { inner.Close() })
	if l.TLS == nil {
		return c, nil
	}
	secured := tls.Server(inner, l.TLS)
	c.Conn = secured
	return secureConnection{c, secured}, nil
}

// secureConnection has the methods by which Fiber knows that its links start with https.
type secureConnection struct {
	*connection
	handshaker
}

type handshaker interface {
	Handshake() error
	ConnectionState() tls.ConnectionState
}

func connectionOf(c *fiber.Ctx) *connection { return ownConnection(c.Context().Conn()) }

func ownConnection(accepted net.Conn) *connection {
	if secure, ok := accepted.(secureConnection); ok {
		return secure.connection
	}
	return accepted.(*connection)
}

// connection reads one byte ahead while a slow request is being answered. That read fails when the client hangs up.
type connection struct {
	net.Conn
	// socket is the connection below TLS, if TLS is used.
	socket net.Conn
	ctx    context.Context
	cancel context.CancelFunc
	closed func()
	timer  *time.Timer

	account *admission.Account
	// movedBytes counts the bytes sent and received since the account was last told of progress.
	movedBytes atomic.Int64
	monitor    *monitor.Monitor
	call       call // Only the goroutine that serves the connection may use it.

	mutex     sync.Mutex
	answering bool
	// ahead is set from the start of a read ahead until Read takes the outcome.
	ahead chan byteRead
}

type byteRead struct {
	data []byte
	err  error
}

// watch starts to look out for a hang-up. Call it once the whole request has been read.
func (c *connection) watch() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.answering = true
	c.timer.Reset(watchAfter)
}

func (c *connection) readAhead() {
	c.mutex.Lock()
	if c.answering {
		// The request has been read, so its deadline no longer applies. If this fails, so does the read.
		_ = c.Conn.SetReadDeadline(time.Time{})
	}
	if !c.answering || c.ahead != nil {
		c.mutex.Unlock()
		return
	}
	outcome := make(chan byteRead, 1)
	c.ahead = outcome
	c.mutex.Unlock()

	data := make([]byte, 1)
	n, err := c.Conn.Read(data)
	if err != nil {
		c.cancel()
	}
	outcome <- byteRead{data[:n], err}
}

// SetReadDeadline also ends the watch, because fasthttp calls it when it starts to wait for the next request.
func (c *connection) SetReadDeadline(t time.Time) error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.answering = false
	c.timer.Stop()
	_ = c.Conn.SetReadDeadline(t) // This fails only on a closed connection, which the next read reports.
	return nil
}

func (c *connection) Read(into []byte) (int, error) {
	c.mutex.Lock()
	ahead := c.ahead
	c.answering, c.ahead = false, nil
	c.mutex.Unlock()
	if ahead == nil {
		return c.Conn.Read(into)
	}
	read := <-ahead
	return copy(into, read.data), read.err
}

func (c *connection) Write(data []byte) (int, error) {
	if err := c.SetWriteDeadline(time.Now().Add(stallLimit)); err != nil {
		return 0, err
	}
	c.account.Away()
	n, err := c.Conn.Write(data)
	c.account.Back()
	c.moved(n)
	return n, err
}

func (c *connection) Close() error {
	defer c.closed()
	c.cancel()
	return nil
}
