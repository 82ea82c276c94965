//go:build cgo && !linux

package duck

// allow does nothing here: only DuckDB's own limit holds.
func allow(int64) {}
