package workers

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"sync"
	"syscall"

	"github.com/apache/arrow-go/v18/arrow"

	"isotach/fault"
	"isotach/sql/batches"
	"isotach/sql/duck"
)

// This file is what runs in a worker.

const (
	// workerVariable makes a process a worker, and holds its limit of memory.
	workerVariable = "ISOTACH_SQL_WORKER"
	workerName     = "sql-worker"
	// The files that a worker is given.
	socketFile, sharedFile = 3, 4
)

// A worker is the gateway's own program, started again. It takes over here, so that any program which holds a Pool
// can be its worker with no help from its main function.
func init() {
	if memoryBytes, err := strconv.ParseInt(os.Getenv(workerVariable), 10, 64); err == nil {
		serve(memoryBytes)
	}
}

type server struct {
	*link
	db       *duck.DB
	prepared *duck.Query

	mutex    sync.Mutex
	scans    map[int]*arrivals
	lastScan int
}

// arrivals is the batches of one scan. nil ends them.
type arrivals struct {
	unpacker
	batches chan arrow.RecordBatch
}

func serve(memoryBytes int64) {
	exitOn(syscall.SetNonblock(socketFile, true)) // so that Go's scheduler does the waiting
	shared, err := mapShared(sharedFile)
	exitOn(err)
	half := len(shared) / 2
	s := &server{link: newLink(os.NewFile(socketFile, "gateway"), shared[half:], shared[:half]), scans: map[int]*arrivals{}}
	var unfit error
	s.db, unfit = duck.Open(memoryBytes)
	confine(memoryBytes)
	requests := make(chan message, 2) // forget, and the request after it
	go func() {
		for request := range requests {
			answer, err := message{}, unfit
			if err == nil {
				answer, err = s.answer(request)
			}
			if request.Verb != forget {
				s.reply(answer, err)
			}
		}
	}()
	// This waits for nothing but the socket. So the worker ends with the gateway, whatever DuckDB is doing.
	for {
		m, err := s.receive()
		exitOn(err)
		if m.Verb == batch || m.Verb == scanEnd {
			exitOn(s.deliver(m))
		} else {
			requests <- m
		}
	}
}

func exitOn(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		syscall.Exit(1)
	}
}

func (s *server) reply(answer message, err error) {
	const mostErrorBytes = 4 << 10
	if len(answer.Text)+len(answer.Schema)+len(answer.Parameters) > maxAnswerBytes {
		err = fault.TooLarge.Errorf("the statement has too many terms or columns; give many places to read")
	}
	if err != nil {
		answer = message{Failure: fault.KindOf(err), Text: fault.Excerpt(err.Error(), mostErrorBytes)}
	}
	answer.Verb = done
	exitOn(s.send(answer))
}

func (s *server) answer(request message) (answer message, err error) {
	switch request.Verb {
	case askText:
		answer.Text, err = s.db.Text(request.Text, request.Arguments...)
		return answer, err
	case prepare:
		return s.prepare(request)
	case execute:
		err = s.execute()
	}
	s.prepared.Close()
	return answer, err
}

func (s *server) prepare(request message) (answer message, err error) {
	tables := make([]duck.Table, len(request.Tables))
	for i, header := range request.Tables {
		schema, err := unpackSchema(header.Schema)
		if err != nil {
			return answer, err
		}
		tables[i] = &remoteTable{s, i, schema.Fields(), header.Rows}
	}
	if s.prepared, err = s.db.Prepare(request.Text, tables); err != nil {
		return answer, err
	}
	if schema := s.prepared.Schema; schema != nil {
		answer.Schema, err = packSchema(schema.Fields())
	}
	var parameters []arrow.Field
	for name, kind := range s.prepared.Parameters {
		parameters = append(parameters, arrow.Field{Name: name, Type: kind})
	}
	if err == nil && parameters != nil {
		answer.Parameters, err = packSchema(parameters)
	}
	if err != nil {
		s.prepared.Close()
	}
	return answer, err
}

func (s *server) execute() error {
	var result packer
	return batches.Even(s.prepared.Stream, func(rows arrow.RecordBatch) error { return s.sendBatch(&result, 0, rows) })
}

// deliver hands a batch, or the end of them, to its scan.
func (s *server) deliver(m message) error {
	s.mutex.Lock()
	scan := s.scans[m.Scan]
	s.mutex.Unlock()
	switch {
	case scan == nil: // it has stopped
		return s.skipBatch(m)
	case m.Verb == scanEnd:
		scan.release()
		scan.batches <- nil
		return nil
	}
	rows, err := s.receiveBatch(&scan.unpacker, m)
	if err == nil {
		rows.Retain()
		scan.batches <- rows
	}
	return err
}

// remoteTable is a table whose rows the gateway reads, with the rights and the snapshots of the statement.
type remoteTable struct {
	server *server
	index  int
	fields []arrow.Field
	rows   int64
}

func (t *remoteTable) Fields() []arrow.Field { return t.fields }
func (t *remoteTable) Rows() int64           { return t.rows }

func (t *remoteTable) Stream(ctx context.Context, columns []int, emit batches.Emit) error {
	s, scan := t.server, &arrivals{batches: make(chan arrow.RecordBatch, scanWindow+1)}
	s.mutex.Lock()
	s.lastScan++
	id := s.lastScan
	s.scans[id] = scan
	s.mutex.Unlock()
	defer func() {
		s.mutex.Lock()
		delete(s.scans, id)
		s.mutex.Unlock()
		exitOn(s.send(message{Verb: scanStop, Scan: id}))
	}()
	exitOn(s.send(message{Verb: scanStart, Scan: id, Table: t.index, Columns: columns}))
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case rows := <-scan.batches:
			if rows == nil {
				return nil
			}
			err := emit(rows)
			if rows.Release(); err != nil {
				return err
			}
			exitOn(s.send(message{Verb: scanMore, Scan: id}))
		}
	}
}
