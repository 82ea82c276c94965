//go:build !linux

package workers

import "os"

// Here only DuckDB's own settings keep a worker from files, from the network, and within its memory.

func ownProgram() (string, error) { return os.Executable() }

func newShared() (*os.File, []byte, error) { return nil, nil, nil }

func mapShared(int) ([]byte, error) { return nil, nil }

func confine(int64) {}

func (*worker) residentBytes() int64 { return 0 }
