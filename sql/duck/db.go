//go:build cgo

package duck

import (
	"context"
	"runtime"
	"strconv"
	"sync"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/duckdb/duckdb-go/v2/mapping"

	"isotach/admission"
	"isotach/fault"
)

// DB is a database in memory that holds nothing, and can reach no file, extension or network.
type DB struct {
	database    mapping.Database
	queries     sync.Map // *Query by the id of its connection
	idle        chan *clerk
	allowed     int64
	stopThreads func()
}

const (
	// overheadBytes is for what DuckDB does not count towards its limit, such as its catalogue and vectors.
	overheadBytes = 64 << 20
	// statementBytes stands for a statement's batches on their way in and out. It also makes it take turns.
	statementBytes = 4 << 20
)

// Open starts a database whose queries share so many bytes of memory.
func Open(memoryBytes int64) (*DB, error) {
	threads := runtime.GOMAXPROCS(0)
	var config mapping.Config
	mapping.CreateConfig(&config)
	defer mapping.DestroyConfig(&config)
	for _, setting := range [][2]string{
		{"temp_directory", ""}, // no spilling
		{"enable_external_access", "false"},
		{"autoinstall_known_extensions", "false"},
		{"autoload_known_extensions", "false"},
		{"allow_community_extensions", "false"},
		{"allow_persistent_secrets", "false"},
		{"disable_database_invalidation", "true"}, // one failed query must not end all later ones
		{"memory_limit", strconv.FormatInt(memoryBytes, 10) + "B"},
		{"threads", strconv.Itoa(threads)},
		{"external_threads", strconv.Itoa(threads)},
	} {
		if mapping.SetConfig(config, setting[0], setting[1]) == mapping.StateError {
			return nil, fault.Internal.Errorf("DuckDB refuses %s=%q", setting[0], setting[1])
		}
	}
	db := &DB{idle: make(chan *clerk, 4)}
	var message string
	if mapping.OpenExt(":memory:", &db.database, config, &message) == mapping.StateError {
		return nil, fault.Internal.Errorf("DuckDB does not start: %s", message)
	}
	db.allowed = memoryBytes + overheadBytes
	allow(db.allowed)
	db.stopThreads = lendThreads(db.database, threads-1) // a query's own thread works too
	if err := db.setUp(); err != nil {
		db.Close()
		return nil, err
	}
	return db, nil
}

func (db *DB) setUp() error {
	connection, err := db.connect()
	if err != nil {
		return err
	}
	defer mapping.Disconnect(&connection)
	var result mapping.Result
	defer mapping.DestroyResult(&result)
	const last = "SET GLOBAL TimeZone = 'UTC'; SET GLOBAL Calendar = 'gregorian'; SET lock_configuration = true"
	if mapping.Query(connection, last, &result) == mapping.StateError {
		return fault.Internal.Errorf("DuckDB does not start: %s", mapping.ResultError(&result))
	}
	return db.registerScan(connection)
}

// Close frees the database. Its queries must be closed first.
func (db *DB) Close() {
	for len(db.idle) > 0 {
		(<-db.idle).close()
	}
	db.stopThreads()
	mapping.Close(&db.database)
	allow(-db.allowed)
}

func (db *DB) connect() (connection mapping.Connection, err error) {
	if mapping.Connect(db.database, &connection) == mapping.StateError {
		err = fault.Internal.Errorf("DuckDB refuses a connection")
	}
	return connection, err
}

// Query is a prepared statement, on a connection of its own.
type Query struct {
	// Schema is nil if it depends on parameters.
	Schema *arrow.Schema
	// Parameters has the types of those for which the statement implies one, by name.
	Parameters map[string]arrow.DataType

	db         *DB
	connection mapping.Connection
	id         mapping.IdxT
	prepared   mapping.PreparedStatement
	tables     []Table

	// While it runs. The first scan to fail gives the cause.
	ctx    context.Context
	cancel context.CancelCauseFunc
	scans  sync.WaitGroup
}

// Prepare binds one SELECT, and reads nothing. The caller closes the query.
func (db *DB) Prepare(ctx context.Context, text string, tables []Table) (*Query, error) {
	release, err := admission.Reserve(ctx, statementBytes)
	if err != nil {
		return nil, err
	}
	defer release()
	connection, err := db.connect()
	if err != nil {
		return nil, err
	}
	var client mapping.ClientContext
	mapping.ConnectionGetClientContext(connection, &client)
	q := &Query{db: db, connection: connection, id: connectionID(client), tables: tables}
	db.queries.Store(q.id, q)
	if err := q.prepare(ctx, text); err != nil {
		q.Close()
		return nil, err
	}
	return q, nil
}

func connectionID(client mapping.ClientContext) mapping.IdxT {
	defer mapping.DestroyClientContext(&client)
	return mapping.ClientContextGetConnectionId(client)
}

func (q *Query) prepare(ctx context.Context, text string) (err error) {
	defer q.interruptWhenDone(ctx)()
	if !prepare(q.connection, text, &q.prepared) {
		return firstOf(context.Cause(ctx), failure(mapping.PrepareError(q.prepared)))
	}
	if mapping.PreparedStatementType(q.prepared) != mapping.StatementTypeSelect {
		return fault.Invalid.Errorf("only SELECT can be run")
	}
	q.Parameters = map[string]arrow.DataType{}
	for i := mapping.IdxT(1); i <= mapping.NParams(q.prepared); i++ {
		id := mapping.ParamType(q.prepared, i)
		if id == mapping.TypeTimestampTZ {
			id = mapping.TypeTimestamp
		}
		if kind, known := arrowTypes[id]; known {
			q.Parameters[mapping.ParameterName(q.prepared, i)] = kind
		}
	}
	q.Schema, err = resultSchema(q.connection, q.prepared)
	return err
}

func firstOf(cause, symptom error) error {
	if cause != nil {
		return cause
	}
	return symptom
}

// interruptWhenDone stops whatever the connection does once ctx ends, until the result is called.
func (q *Query) interruptWhenDone(ctx context.Context) (stop func()) {
	finished, left := make(chan struct{}), make(chan struct{})
	unregister := context.AfterFunc(ctx, func() {
		defer close(left)
		// DuckDB forgets an interrupt that comes just before it starts a step.
		for {
			mapping.Interrupt(q.connection)
			select {
			case <-finished:
				return
			case <-time.After(20 * time.Millisecond):
			}
		}
	})
	return func() {
		if close(finished); !unregister() {
			<-left
		}
	}
}

// Stream runs the query and emits its rows as DuckDB makes them. It must have no parameters.
func (q *Query) Stream(ctx context.Context, emit func(arrow.RecordBatch) error) error {
	release, err := admission.Reserve(ctx, statementBytes)
	if err != nil {
		return err
	}
	defer release()
	q.ctx, q.cancel = context.WithCancelCause(ctx)
	defer q.cancel(nil)
	defer q.interruptWhenDone(q.ctx)()
	var result mapping.Result
	defer mapping.DestroyResult(&result)
	running := executeStreaming(q.prepared, &result)
	for running {
		chunk := fetchChunk(&result)
		if chunk.Ptr == nil {
			break
		}
		batch, err := toArrow(q.connection, q.Schema, chunk)
		mapping.DestroyDataChunk(&chunk)
		if err != nil {
			return err
		}
		err = emit(batch)
		if batch.Release(); err != nil {
			return err
		}
	}
	if message := mapping.ResultError(&result); message != "" || !running {
		return firstOf(context.Cause(q.ctx), failure(message))
	}
	return context.Cause(q.ctx)
}

// Close frees the query. No table is being read once it returns.
func (q *Query) Close() {
	mapping.DestroyPrepare(&q.prepared)
	mapping.Disconnect(&q.connection)
	q.db.queries.Delete(q.id)
	q.scans.Wait()
}
