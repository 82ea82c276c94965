package duck

/*
void *duckdb_create_task_state(void *database);
void duckdb_execute_tasks_state(void *state);
*/
import "C"

import (
	"cmp"
	"context"
	"runtime"
	"strconv"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/duckdb/duckdb-go/v2/mapping"

	"isotach/fault"
)

// DB is a database in memory that holds nothing, and can reach no file, extension or network. It lasts as long as
// its process, and does one thing at a time.
type DB struct {
	database mapping.Database
	clerk    clerk
	query    *Query // the newest
}

// Open starts a database that keeps its sorts, joins and groups within so many bytes.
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
	db := &DB{}
	var message string
	if mapping.OpenExt(":memory:", &db.database, config, &message) == mapping.StateError {
		return nil, fault.Internal.Errorf("DuckDB does not start: %s", message)
	}
	// DuckDB's tasks run on threads that Go has made. A worker process never returns from init, and until init is over, a
	// thread that C has made cannot call into Go.
	tasks := C.duckdb_create_task_state(db.database.Ptr)
	for range threads - 1 { // a query's own thread works too
		go func() { C.duckdb_execute_tasks_state(tasks) }()
	}
	return db, db.setUp()
}

func (db *DB) setUp() error {
	connection, err := db.connect()
	if err != nil {
		return err
	}
	db.clerk = clerk{connection, map[string]mapping.PreparedStatement{}}
	if message := run(connection, "SET GLOBAL TimeZone = 'UTC'; SET GLOBAL Calendar = 'gregorian'; SET lock_configuration = true"); message != "" {
		return fault.Internal.Errorf("DuckDB does not start: %s", message)
	}
	return cmp.Or(db.registerScan(connection), registerTimeCasts(connection))
}

// run returns the message of a statement's error, or "".
func run(connection mapping.Connection, text string) string {
	var result mapping.Result
	defer mapping.DestroyResult(&result)
	mapping.Query(connection, text, &result)
	return mapping.ResultError(&result)
}

func (db *DB) connect() (connection mapping.Connection, err error) {
	if mapping.Connect(db.database, &connection) == mapping.StateError {
		err = fault.Internal.Errorf("DuckDB refuses a connection")
	}
	return connection, err
}

// Query is a prepared statement. It has a connection of its own, so that nothing it sets, such as a seed, outlasts it.
type Query struct {
	// Schema is nil if it depends on parameters.
	Schema *arrow.Schema
	// Parameters has the types of those for which the statement implies one, by name.
	Parameters map[string]arrow.DataType

	connection mapping.Connection
	text       string
	prepared   mapping.PreparedStatement
	tables     []Table

	// These are set while the query runs. The first scan to fail cancels ctx with its error.
	ctx    context.Context
	cancel context.CancelCauseFunc
	scans  sync.WaitGroup
}

// Prepare binds one SELECT, and reads nothing. The caller closes the query.
func (db *DB) Prepare(text string, tables []Table) (*Query, error) {
	connection, err := db.connect()
	if err != nil {
		return nil, err
	}
	db.query = &Query{connection: connection, text: text, tables: tables}
	if err := db.query.prepare(); err != nil {
		db.query.Close()
		return nil, err
	}
	return db.query, nil
}

func (q *Query) prepare() (err error) {
	if mapping.Prepare(q.connection, q.text, &q.prepared) == mapping.StateError {
		return failure(mapping.PrepareError(q.prepared))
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

// Stream runs the query and emits its rows as DuckDB makes them. It must have no parameters.
func (q *Query) Stream(emit func(arrow.RecordBatch) error) error {
	q.ctx, q.cancel = context.WithCancelCause(context.Background())
	defer q.cancel(nil)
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
	message := mapping.ResultError(&result)
	if mapping.ResultErrorType(&result) == mapping.ErrorTypeInterrupt {
		message = q.hiddenError()
	}
	if message != "" || !running {
		return cmp.Or(context.Cause(q.ctx), failure(message))
	}
	return context.Cause(q.ctx)
}

// hiddenError finds the error behind an interrupt. Nothing here interrupts a query: a thread that fails does, to stop
// the others. If a fetch sees that first, it reports the interrupt and drops the error. A run that streams no result
// has no fetch, and so always gives the error itself.
func (q *Query) hiddenError() string {
	return cmp.Or(run(q.connection, "EXPLAIN ANALYZE "+q.text), "the statement failed, but not when it was run again to learn why")
}

// Close frees the query. No table is being read once it returns.
func (q *Query) Close() {
	mapping.DestroyPrepare(&q.prepared)
	mapping.Disconnect(&q.connection)
	q.scans.Wait()
}
