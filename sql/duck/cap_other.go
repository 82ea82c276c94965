//go:build cgo && !linux

package duck

// Here only DuckDB's own limit holds.

func allow(int64)       {}
func setRefusable(bool) {}
func settle()           {}
