package workers

import (
	"bufio"
	"bytes"
	"encoding/gob"
	"io"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"isotach/fault"
	"isotach/query"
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

	// From either: Size bytes of an Arrow stream follow, of a scan or of the result.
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
	reader  *bufio.Reader
	decoder *gob.Decoder

	sending sync.Mutex
	writer  *bufio.Writer
	encoder *gob.Encoder
}

func newLink(socket io.ReadWriter) *link {
	l := &link{reader: bufio.NewReader(socket), writer: bufio.NewWriter(socket)}
	l.decoder, l.encoder = gob.NewDecoder(l.reader), gob.NewEncoder(l.writer)
	return l
}

func (l *link) send(m message, body ...byte) error {
	l.sending.Lock()
	defer l.sending.Unlock()
	m.Size = len(body)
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
}

// pack returns bytes that are valid until the next call.
func (p *packer) pack(rows arrow.RecordBatch) ([]byte, error) {
	if p.piece.Reset(); p.writer == nil {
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

// unpacker reads what a packer made.
type unpacker struct{ reader *ipc.Reader }

// unpack reads the next piece. The batch is valid until the next call, unless it is retained.
func (u *unpacker) unpack(l *link) (_ arrow.RecordBatch, err error) {
	if u.reader == nil {
		if u.reader, err = ipc.NewReader(l.reader, ipc.WithAllocator(query.Allocator()), ipc.WithBodySizeLimit(maxBatchBytes)); err != nil {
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

// packSchema writes an empty batch, as a front does to show that it is alive. A type for which that fails is thus
// found in the worker.
func packSchema(fields []arrow.Field) ([]byte, error) {
	builder := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema(fields, nil))
	return new(packer).pack(builder.NewRecordBatch())
}

func unpackSchema(packed []byte) (*arrow.Schema, error) {
	reader, err := ipc.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	defer reader.Release()
	return reader.Schema(), nil
}
