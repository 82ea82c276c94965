package web

import (
	"context"
	"net"
	"sync"
	"time"
)

const (
	// watchAfter spares quick requests the cost of being watched.
	watchAfter = 20 * time.Millisecond
	// stallLimit is how long a client may take nothing of its answer.
	stallLimit = 5 * time.Minute
)

// listener hands out connections that notice when their client goes away, which Fiber's do only when they write.
type listener struct {
	net.Listener
	ctx    context.Context
	cancel context.CancelFunc
	close  func() error
	open   sync.WaitGroup
}

func newListener(inner net.Listener) *listener {
	ctx, cancel := context.WithCancel(context.Background())
	return &listener{Listener: inner, ctx: ctx, cancel: cancel, close: sync.OnceValue(inner.Close)}
}

func (l *listener) Close() error { return l.close() }

// hangUp ends every connection, and waits for its handler.
func (l *listener) hangUp() {
	l.cancel()
	l.open.Wait()
}

func (l *listener) Accept() (net.Conn, error) {
	inner, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	l.open.Add(1)
	c := &connection{Conn: inner, closed: sync.OnceFunc(l.open.Done)}
	c.ctx, c.cancel = context.WithCancel(l.ctx)
	c.timer = time.AfterFunc(watchAfter, c.readAhead)
	context.AfterFunc(c.ctx, func() { inner.Close() })
	return c, nil
}

// connection reads one byte ahead while a slow request is being answered. That read fails when the client hangs up.
type connection struct {
	net.Conn
	ctx    context.Context
	cancel context.CancelFunc
	closed func()
	timer  *time.Timer

	mutex     sync.Mutex
	answering bool
	ahead     chan byteRead // set from the start of a read ahead until Read takes its outcome
}

type byteRead struct {
	data []byte
	err  error
}

// watch is called once a request has been read. It returns a context that ends with the connection.
func (c *connection) watch() context.Context {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.answering = true
	c.timer.Reset(watchAfter)
	return c.ctx
}

func (c *connection) readAhead() {
	c.mutex.Lock()
	if c.answering {
		_ = c.Conn.SetReadDeadline(time.Time{}) // the request's own has no more meaning; on a closed connection the read fails too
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

// SetReadDeadline is how the server starts to wait for the next request.
func (c *connection) SetReadDeadline(t time.Time) error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.answering = false
	c.timer.Stop()
	return c.Conn.SetReadDeadline(t)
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
	return c.Conn.Write(data)
}

func (c *connection) Close() error {
	defer c.closed()
	c.cancel()
	return nil
}
