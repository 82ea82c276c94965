package export

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"isotach/export/parquetfile"
)

// The keys that an export adds to the metadata of a file.
const (
	exportKey   = "isotach:export"
	manifestKey = "isotach:manifest"
	firstRowKey = "isotach:first_row" // within the partition
)

// fileName names a data file. A partition's folder is empty, or ends in a slash.
func fileName(folder string, number int, id string) string {
	return fmt.Sprintf("%spart-%05d-%s.parquet", folder, number, id)
}

func parseFileName(name, id string) (folder string, number int, ok bool) {
	folder, base := path.Split(name)
	digits, _, _ := strings.Cut(strings.TrimPrefix(base, "part-"), "-")
	number, err := strconv.Atoi(digits)
	return folder, number, err == nil && name == fileName(folder, number, id)
}

// contents is what earlier attempts at an export have written.
type contents struct {
	finished           bool
	rows, files, bytes int64
	partitions         map[string]*written // by folder
}

// written is the files of one partition.
type written struct {
	files      int
	rows       int64
	last       File
	lastNumber int
}

// checkEmpty refuses a destination that has files, since readers would take them for part of the export.
func checkEmpty(ctx context.Context, to Destination) error {
	for file, err := range to.List(ctx) {
		if err != nil {
			return err
		}
		if !strings.HasPrefix(path.Base(file.Name), ".") {
			return taken(to, "is not empty: it has %q", file.Name)
		}
	}
	return nil
}

func survey(ctx context.Context, to Destination, id string) (*contents, error) {
	found := &contents{partitions: map[string]*written{}}
	for file, err := range to.List(ctx) {
		if err != nil {
			return nil, err
		}
		found.finished = found.finished || file.Name == successName
		folder, number, ours := parseFileName(file.Name, id)
		if !ours {
			continue
		}
		if found.partitions[folder] == nil {
			found.partitions[folder] = &written{}
		}
		w := found.partitions[folder]
		if w.files++; number >= w.lastNumber {
			w.last, w.lastNumber = file, number
		}
		found.files, found.bytes = found.files+1, found.bytes+file.Bytes
	}

	const readsAtOnce = 16
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(readsAtOnce)
	for _, w := range found.partitions {
		reads.Go(func() error { return w.countRows(ctx, to, id) })
	}
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	for _, w := range found.partitions {
		found.rows += w.rows
	}
	return found, nil
}

// countRows learns from the last file how many rows the partition has.
func (w *written) countRows(ctx context.Context, to Destination, id string) error {
	if w.files != w.lastNumber+1 {
		return taken(to, "holds an export that has lost files from before %q", w.last.Name)
	}
	rows, metadata, err := readFooter(ctx, to, w.last)
	if err != nil {
		return err
	}
	first, err := strconv.ParseInt(metadata[firstRowKey], 10, 64)
	if err != nil || metadata[exportKey] != id {
		return taken(to, "holds an export whose file %q has been changed", w.last.Name)
	}
	w.rows = first + rows
	return nil
}

// readFooter finds no metadata in what is not a whole Parquet file.
func readFooter(ctx context.Context, to Destination, file File) (rows int64, metadata map[string]string, err error) {
	rows, metadata, err = parquetfile.ReadFooter(file.Bytes, func(offset, length int64) ([]byte, error) {
		return to.Read(ctx, file.Name, offset, length)
	})
	if errors.Is(err, parquetfile.ErrNoFooter) {
		err = nil
	}
	return rows, metadata, err
}
