// Package scratch makes the temporary files through which a store in a bucket is written.
package scratch

import (
	"errors"
	"os"
	"syscall"

	"isotach/fault"
)

// File returns a file without a name, so that not even a crash leaves it behind.
func File() (*os.File, error) {
	file, err := os.CreateTemp("", "isotach-")
	if err != nil {
		return nil, Failure(err)
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, Failure(errors.Join(err, file.Close()))
	}
	return file, nil
}

// Failure says what can be done about an error of such a file.
func Failure(err error) error {
	kind := fault.Unavailable
	if err == nil {
		return nil
	} else if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		kind = fault.NoSpace
	}
	return kind.Errorf("writing to a bucket takes temporary files, for which TMPDIR can name another folder: %w", err)
}
