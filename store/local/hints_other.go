//go:build !linux

package local

import "os"

func startWriteback(*os.File, int64, int64) {}

func startReading(*os.File, int64, int64) {}
