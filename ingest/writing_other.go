//go:build !linux

package ingest

func isBeingWritten(string) bool { return false }
