//go:build !linux

package ingest

import "os"

var newPipe = os.Pipe
