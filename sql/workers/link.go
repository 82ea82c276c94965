package workers

import (
	"bufio"
	"bytes"
	"encoding/gob"
	"errors"
	"io"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"isotach/fault"
	"isotach/internal/buffer"
)

// verb says what a message is. The gateway makes one request at a time, and the worker ends each with done.
type verb uint8

const (
	// From the gateway.
	askText verb = iota // run Text with Arguments, and give one string
	prepare             // bind Text over Tables
	execute             // run what is prepared
	forget              // drop what is prepared; this has no answer
	scanEnd             // a scan has no more rows

	// From either: Size bytes of the Arrow stream of a scan, or of the result, are in Slot or else follow.
	batch

	// From the worker.
	scanStart // send Columns of Table, up to scanWindow batches ahead
	scanMore  // a batch has been used
	scanStop  // no more rows are wanted
	done
)

const (
	// scanWindow lets the gateway make a batch while DuckDB works on another.
	scanWindow = 2
	// maxBatchBytes bounds a batch. They are far smaller, unless single rows are large.
	maxBatchBytes = 256 << 20
	// maxAnswerBytes bounds the text or the schema with which a worker answers.
	maxAnswerBytes = 16 << 20
)

type message struct {
	Verb      verb
	Text      string
	Arguments []string
	Tables    []tableHeader
	// Scan numbers the scans of a worker's whole life, so that a late batch is never taken for another statement's.
	Scan, Table, Size int
	Slot              slot
	Columns           []int
	// These answer prepare. A schema that depends on parameters is left out.
	Schema, Parameters []byte
	// Failure, unless empty, makes Text the message of an error.
	Failure fault.Kind
}

type tableHeader struct {
	Schema []byte
	Rows   int64
}

// link is one end of the socket between the gateway and a worker. Any goroutine may send, and one receives.
type link struct {
	in, out slots

	reader  *bufio.Reader
	decoder *gob.Decoder

	sending sync.Mutex
	writer  *bufio.Writer
	encoder *gob.Encoder
}

func newLink(socket io.ReadWriter, in, out slots) *link {
	l := &link{in: in, out: out, reader: bufio.NewReader(socket), writer: bufio.NewWriter(socket)}
	l.decoder, l.encoder = gob.NewDecoder(l.reader), gob.NewEncoder(l.writer)
	return l
}

func (l *link) send(m message, body ...byte) error {
	l.sending.Lock()
	defer l.sending.Unlock()
	if err := l.encoder.Encode(m); err != nil {
		return err
	}
	_, _ = l.writer.Write(body) // Flush repeats the error
	return l.writer.Flush()
}

func (l *link) receive() (m message, err error) {
	err = l.decoder.Decode(&m)
	return m, err
}

// packer turns the batches of one scan or result into the pieces of an Arrow stream.
type packer struct {
	piece  bytes.Buffer
	writer *ipc.Writer
	// spare is for the pieces that have no slot.
	spare []byte
}

// pack writes a piece into some room, or into new memory if that is too small.
func (p *packer) pack(room []byte, rows arrow.RecordBatch) ([]byte, error) {
	if p.piece = *bytes.NewBuffer(room[:0]); p.writer == nil {
		p.writer = ipc.NewWriter(&p.piece, ipc.WithSchema(rows.Schema()))
	}
	if err := p.writer.Write(rows); err != nil {
		return nil, fault.Unsupported.Errorf("the rows cannot be sent as Arrow: %w", err)
	}
	if p.piece.Len() > maxBatchBytes {
		return nil, fault.TooLarge.Errorf("a few rows take more than the limit of %d MiB", maxBatchBytes>>20)
	}
	return p.piece.Bytes(), nil
}

// errBroken means that the other end of a link is gone.
var errBroken = errors.New("the link is broken")

// sendBatch sends rows of a scan, or with 0, of the result.
func (l *link) sendBatch(p *packer, scan int, rows arrow.RecordBatch) error {
	taken, room := l.out.take()
	if taken == 0 {
		room = p.spare
	}
	piece, err := p.pack(room, rows)
	m := message{Verb: batch, Scan: scan, Size: len(piece)}
	if err == nil && taken != 0 && len(piece) <= len(room) {
		m.Slot, piece = taken, nil
	} else {
		l.out.free(taken)
		p.spare = piece
	}
	if err == nil && l.send(m, piece...) != nil {
		return errBroken
	}
	return err
}

// skipBatch drops the rows that a message announces.
func (l *link) skipBatch(m message) (err error) {
	if l.in.free(m.Slot); m.Slot == 0 {
		_, err = l.reader.Discard(m.Size)
	}
	return err
}

// unpacker reads what a packer made.
type unpacker struct {
	piece  struct{ io.Reader }
	reader *ipc.Reader
}

// receiveBatch copies out the rows that a message announces. They are valid until the next call, unless they are retained.
func (l *link) receiveBatch(u *unpacker, m message) (_ arrow.RecordBatch, err error) {
	if u.piece.Reader = l.reader; m.Slot != 0 {
		_, room := l.in.at(m.Slot)
		u.piece.Reader = bytes.NewReader(room[:m.Size])
		defer l.in.free(m.Slot)
	}
	if u.reader == nil {
		if u.reader, err = ipc.NewReader(&u.piece, ipc.WithAllocator(buffer.Allocator()), ipc.WithBodySizeLimit(maxBatchBytes)); err != nil {
			return nil, err
		}
	}
	return u.reader.Read()
}

func (u *unpacker) release() {
	if u.reader != nil {
		u.reader.Release()
	}
}

// packSchema encodes a schema as a stream with one empty batch. Fronts send such batches as heartbeats, so a type that
// cannot be sent fails here in the worker, and not in the gateway.
func packSchema(fields []arrow.Field) ([]byte, error) {
	builder := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema(fields, nil))
	return new(packer).pack(nil, builder.NewRecordBatch())
}

func unpackSchema(packed []byte) (*arrow.Schema, error) {
	reader, err := ipc.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	defer reader.Release()
	return reader.Schema(), nil
}
