//go:build !linux

package child

import "os"

// memoryFile returns a file without a name, which stays in the system's cache.
func memoryFile() (*os.File, error) {
	file, err := os.CreateTemp("", "isotach")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}
