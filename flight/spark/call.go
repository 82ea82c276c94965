package spark

import (
	"bufio"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"isotach/fault"
	"isotach/flight/transport"
	"isotach/internal/admission"
)

// The kinds of frame. An answer is whole only if it ends with a result.
const (
	heartbeatFrame = 'H'
	batchFrame     = 'B'
	resultFrame    = 'R'
	errorFrame     = 'E'
)

// heartbeatInterval lets a client tell a busy gateway from a dead one.
const heartbeatInterval = 2 * time.Second

var order = binary.LittleEndian

// call is one POST and its answer. Reading it gives what follows its command.
type call struct {
	command []byte
	body    io.Reader
	account *admission.Account
	control *http.ResponseController
	moved   int // bytes, since the account last heard of progress

	mutex     sync.Mutex
	answer    *bufio.Writer
	heartbeat *time.Timer // nil once the call has ended
}

func (s *server) open(w http.ResponseWriter, r *http.Request) (context.Context, *call) {
	c := &call{body: r.Body, control: http.NewResponseController(w), answer: bufio.NewWriterSize(w, 64<<10)}
	_ = c.control.EnableFullDuplex() // HTTP/1 always can
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Transfer-Encoding", "identity") // Java is slow to take chunks apart
	w.Header().Set("Connection", "close")
	ctx, account := s.Budget.Open(r.Context(), c.hangUp)
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.account, c.heartbeat = account, time.AfterFunc(heartbeatInterval, c.beat)
	return ctx, c
}

func (c *call) hangUp() {
	_ = errors.Join(c.control.SetReadDeadline(time.Now()), c.control.SetWriteDeadline(time.Now())) // it may have ended
}

func (c *call) Read(into []byte) (int, error) {
	c.account.Away()
	defer c.account.Back()
	n, err := c.body.Read(into)
	c.progress(n)
	return n, err
}

func (c *call) progress(bytes int) {
	if c.moved += bytes; c.moved >= admission.ProgressBytes {
		c.moved = 0
		c.account.Progress()
	}
}

func readCount(from io.Reader) (int, error) {
	var count [4]byte
	err := readAll(from, count[:])
	return int(order.Uint32(count[:])), err
}

func readAll(from io.Reader, into []byte) error {
	if _, err := io.ReadFull(from, into); err != nil {
		return fault.Canceled.Errorf("the call broke off: %w", err)
	}
	return nil
}

func (c *call) receiveCommand(ctx context.Context) error {
	length, err := readCount(c)
	if err != nil {
		return err
	} else if length > transport.MaxMessageBytes {
		return fault.TooLarge.Errorf("the options and filters of a call may take %d MiB", transport.MaxMessageBytes>>20)
	}
	if err := c.account.Expect(ctx, length); err != nil {
		return err
	}
	c.command = make([]byte, length)
	if err := readAll(c, c.command); err != nil {
		return err
	}
	return c.account.Received(ctx, c.command)
}

// send writes a frame whose contents come in parts.
func (c *call) send(kind byte, parts ...[]byte) error {
	c.account.Away()
	defer c.account.Back()
	c.mutex.Lock()
	defer c.mutex.Unlock()
	length := 0
	for _, part := range parts {
		length += len(part)
	}
	_, err := c.answer.Write(order.AppendUint32([]byte{kind}, uint32(length)))
	for _, part := range parts {
		_, err = c.answer.Write(part) // it keeps its first error
	}
	if c.progress(length); err != nil {
		return fault.Canceled.Errorf("the client has gone: %w", err)
	}
	return nil
}

func (c *call) beat() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.heartbeat == nil {
		return
	}
	if _, err := c.answer.Write([]byte{heartbeatFrame, 0, 0, 0, 0}); err == nil && c.answer.Flush() == nil && c.control.Flush() == nil {
		c.heartbeat.Reset(heartbeatInterval)
	}
}

// finish sends the last frame. Nobody is left to hear if that fails.
func (c *call) finish(result any, failure error) {
	c.mutex.Lock()
	c.heartbeat.Stop()
	c.heartbeat = nil
	c.mutex.Unlock()
	kind := byte(resultFrame)
	if failure != nil {
		kind, result = errorFrame, map[string]any{"error": failure.Error(), "kind": fault.KindOf(failure), "key": fault.KeyOf(failure)}
	}
	if text, err := json.Marshal(result); err == nil && c.send(kind, text) == nil {
		_ = c.answer.Flush()
	}
}
