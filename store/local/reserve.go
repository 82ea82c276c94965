package local

import (
	"errors"
	"os"
)

const reserveBytes = 256 << 10

// reserve is the path of a file that holds space back. Removing a dataset takes a commit, and even reading
// takes SQLite's log, so without it a full disk could not be emptied.
type reserve string

func (r reserve) MakeRoom() bool { return os.Remove(string(r)) == nil }

// restore makes the file if it is missing and there is room.
func (r reserve) restore() {
	file, err := os.OpenFile(string(r), os.O_WRONLY|os.O_CREATE|os.O_EXCL, fileMode)
	if err != nil {
		return
	}
	if _, err = file.Write(make([]byte, reserveBytes)); errors.Join(err, file.Close()) != nil {
		r.MakeRoom()
	}
}
