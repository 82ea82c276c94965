package objectfile

import (
	"crypto/sha256"
	"encoding/hex"
	"strconv"
	"strings"

	"isotach/store"
)

// Folder has a folder for each dataset, named by its Digest, and in it the files of its objects.
const Folder = "data"

const extension = ".tiles"

// Digest stands for a name in a path, so that no name reaches a file system, which may also ignore case.
func Digest(name string) string {
	digest := sha256.Sum256([]byte(name))
	return hex.EncodeToString(digest[:12])
}

// Name returns the name of an object's file.
func Name(id store.ObjectID) string { return id.String() + extension }

// ParseName undoes Name, and returns false for somebody else's file.
func ParseName(name string) (id store.ObjectID, ok bool) {
	write, serial, _ := strings.Cut(strings.TrimSuffix(name, extension), "-")
	id.Write, _ = strconv.ParseUint(write, 16, 64)
	id.Serial, _ = strconv.ParseUint(serial, 16, 64)
	return id, name == Name(id)
}
