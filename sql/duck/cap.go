package duck

/*
void *duckdb_create_task_state(void *database);
void duckdb_execute_tasks_state(void *state);
void duckdb_finish_execution(void *state);
void duckdb_destroy_task_state(void *state);
*/
import "C"

import (
	"runtime"
	"sync"

	"github.com/duckdb/duckdb-go/v2/mapping"
)

// capped makes a call in which the cap on memory holds. It must be one that catches exceptions: most of DuckDB's
// C API lets them out, which ends the process.
func capped(call func()) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	settle()
	setRefusable(true)
	defer setRefusable(false)
	call()
}

// uncapped suspends the cap until the result is called, for a callback that uses the C API within a capped call.
func uncapped() (resume func()) {
	setRefusable(false)
	return func() { setRefusable(true) }
}

// lendThreads does the database's work in the background, in place of threads of its own, which would not be capped.
func lendThreads(database mapping.Database, count int) (stop func()) {
	state := C.duckdb_create_task_state(database.Ptr)
	var threads sync.WaitGroup
	for range count {
		threads.Go(func() { capped(func() { C.duckdb_execute_tasks_state(state) }) })
	}
	return func() {
		C.duckdb_finish_execution(state)
		threads.Wait()
		C.duckdb_destroy_task_state(state)
	}
}
