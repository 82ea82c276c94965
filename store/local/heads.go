package local

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Beside each dataset's folder lies a file with its name and a copy of its head.
const headExtension = ".head"

// standIn is the prefix of the placeholder name for a folder whose dataset's name is lost. The folder's digest follows it.
const standIn = "\x00"

var digestName = regexp.MustCompile(`^[0-9a-f]{24}$`)

// KeepHead implements store.HeadKeeper. The file is not synced: the records are, and the objects can replace both.
func (o *objects) KeepHead(dataset string, head []byte) {
	if o.refusal != nil {
		return
	}
	file, err := os.OpenFile(o.datasetFolder(dataset)+headExtension, os.O_WRONLY|os.O_CREATE, fileMode)
	if err != nil {
		return
	}
	defer file.Close()
	if size, err := file.Write(append([]byte(dataset+"\n"), head...)); err == nil {
		_ = file.Truncate(int64(size)) // a head with bytes after it counts as damaged
	}
}

// KeptHead implements store.HeadKeeper.
func (o *objects) KeptHead(dataset string) []byte {
	content, _ := os.ReadFile(o.datasetFolder(dataset) + headExtension)
	if head, ok := bytes.CutPrefix(content, []byte(dataset+"\n")); ok {
		return head
	}
	return nil
}

// OtherDatasets implements store.HeadKeeper.
func (o *objects) OtherDatasets(known []string) (names []string, err error) {
	entries, err := os.ReadDir(o.folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, classify(err)
	}
	unnamed := map[string]bool{}
	for _, entry := range entries {
		if digest := strings.TrimSuffix(entry.Name(), headExtension); digestName.MatchString(digest) {
			unnamed[digest] = true
		}
	}
	for _, name := range known {
		delete(unnamed, digestOf(name))
	}
	try := func(name string) {
		if unnamed[digestOf(name)] {
			delete(unnamed, digestOf(name))
			names = append(names, name)
		}
	}
	for digest := range unnamed {
		content, _ := os.ReadFile(filepath.Join(o.folder, digest+headExtension))
		name, _, _ := bytes.Cut(content, []byte("\n"))
		try(string(name))
	}
	if len(unnamed) > 0 {
		for _, name := range namesInWreck(o.wreck) {
			try(name)
		}
	}
	for _, digest := range slices.Sorted(maps.Keys(unnamed)) {
		names = append(names, standIn+digest)
	}
	return names, nil
}

// headRow matches a head's record in the raw bytes of the database, where table, key and value lie one after another.
var headRow = regexp.MustCompile(`heads([\pL\pM\pN_.-]+)J\{"commit"`)

// namesInWreck returns what look like the names of datasets in a database that SQLite cannot read. In format 1 they
// are nowhere else.
func namesInWreck(database string) (names []string) {
	for _, path := range []string{database, database + logSuffix} {
		content, _ := os.ReadFile(path)
		for _, row := range headRow.FindAllSubmatch(content, -1) {
			names = append(names, string(row[1]))
		}
	}
	return names
}

// hasDatasets tells a store that has lost its database from a folder that is none.
func hasDatasets(folder string) bool {
	entries, _ := os.ReadDir(filepath.Join(folder, objectsName))
	return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.IsDir() && digestName.MatchString(e.Name()) })
}
