package local

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"isotach/fault"
	"isotach/store"
)

// An object file is its tiles in any order, an index with an offset and a size for each, and a footer
// with their number and a checksum.
const (
	indexEntryBytes = 8 + 4
	footerBytes     = 8 + 4
	extension       = ".tiles"
)

type objects struct {
	folder string
	// synced has the folders of datasets whose own entries this process knows to be durable.
	synced sync.Map
}

// datasetFolder is named by a digest, so that no name reaches the file system, which may also ignore case.
func (o *objects) datasetFolder(dataset string) string {
	digest := sha256.Sum256([]byte(dataset))
	return filepath.Join(o.folder, hex.EncodeToString(digest[:12]))
}

func (o *objects) path(dataset string, id store.ObjectID) string {
	return filepath.Join(o.datasetFolder(dataset), id.String()+extension)
}

// footer also covers the file's id and size, so that a file that was cut or misnamed does not pass.
func footer(id store.ObjectID, tiles, indexOffset int64) []byte {
	var covered []byte
	for _, word := range []uint64{id.Write, id.Serial, uint64(indexOffset), uint64(tiles)} {
		covered = binary.LittleEndian.AppendUint64(covered, word)
	}
	return binary.LittleEndian.AppendUint32(covered, crc32.ChecksumIEEE(covered))[24:]
}

func (o *objects) Create(ctx context.Context, dataset string, id store.ObjectID) (store.ObjectWriter, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if err := o.prepare(o.datasetFolder(dataset)); err != nil {
		return nil, classify(err)
	}
	file, err := os.OpenFile(o.path(dataset, id), os.O_WRONLY|os.O_CREATE|os.O_EXCL, fileMode)
	if err != nil {
		return nil, classify(err)
	}
	return &writer{id: id, file: file}, nil
}

// prepare makes a dataset's folder. It syncs the parents even if it is there, as whoever made it may not have yet.
func (o *objects) prepare(folder string) error {
	if err := os.MkdirAll(folder, folderMode); err != nil {
		return err
	}
	if _, ok := o.synced.Load(folder); ok {
		return nil
	}
	if err := errors.Join(syncFolder(o.folder), syncFolder(filepath.Dir(o.folder))); err != nil {
		return err
	}
	o.synced.Store(folder, true)
	return nil
}

func (o *objects) Read(ctx context.Context, dataset string, id store.ObjectID, indexes []int64, into [][]byte) error {
	if err := ctx.Err(); err != nil || len(indexes) == 0 {
		return err
	}
	// Files are not kept open: that costs microseconds, and space comes back as soon as one is deleted.
	path := o.path(dataset, id)
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return fault.Corrupt.Errorf("the file %s is missing", path)
	} else if err != nil {
		return classify(err)
	}
	defer file.Close()
	err = readTiles(file, id, indexes, into)
	if errors.Is(err, errDamaged) || errors.Is(err, io.EOF) {
		return fault.Corrupt.Errorf("the file %s is cut short, or its index is damaged", path)
	}
	return err
}

var errDamaged = errors.New("damaged object file")

func readTiles(file *os.File, id store.ObjectID, indexes []int64, into [][]byte) error {
	tiles, indexOffset, err := readFooter(file, id)
	if err != nil {
		return err
	}
	first, last := slices.Min(indexes), slices.Max(indexes)
	if first < 0 || last >= tiles {
		return errDamaged
	}
	// One read of the index serves the batch, unless it is spread so thinly that a read for each tile is less work.
	const entriesPerRead = 256
	together := last-first < entriesPerRead*int64(len(indexes))
	entries := make([]byte, indexEntryBytes)
	if together {
		entries = make([]byte, (last-first+1)*indexEntryBytes)
		if _, err := file.ReadAt(entries, indexOffset+first*indexEntryBytes); err != nil {
			return err
		}
	}
	for i, index := range indexes {
		entry := entries
		if together {
			entry = entries[(index-first)*indexEntryBytes:]
		} else if _, err := file.ReadAt(entry, indexOffset+index*indexEntryBytes); err != nil {
			return err
		}
		offset, size := int64(binary.LittleEndian.Uint64(entry)), int(binary.LittleEndian.Uint32(entry[8:]))
		if offset < 0 || offset > indexOffset-int64(size) {
			return errDamaged
		}
		into[i] = slices.Grow(into[i][:0], size)[:size]
		if _, err := file.ReadAt(into[i], offset); err != nil {
			return err
		}
	}
	return nil
}

func readFooter(file *os.File, id store.ObjectID) (tiles, indexOffset int64, err error) {
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return 0, 0, err
	}
	if size < footerBytes {
		return 0, 0, errDamaged
	}
	var found [footerBytes]byte
	if _, err := file.ReadAt(found[:], size-footerBytes); err != nil {
		return 0, 0, err
	}
	tiles = int64(binary.LittleEndian.Uint64(found[:]))
	indexOffset = size - footerBytes - tiles*indexEntryBytes
	if !slices.Equal(found[:], footer(id, tiles, indexOffset)) {
		return 0, 0, errDamaged
	}
	return tiles, indexOffset, nil
}

func (o *objects) Objects(ctx context.Context, dataset string) ([]store.ObjectID, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(o.datasetFolder(dataset))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, classify(err)
	}
	var ids []store.ObjectID
	for _, entry := range entries {
		write, serial, _ := strings.Cut(strings.TrimSuffix(entry.Name(), extension), "-")
		var id store.ObjectID
		id.Write, _ = strconv.ParseUint(write, 16, 64)
		id.Serial, _ = strconv.ParseUint(serial, 16, 64)
		// Any other name is somebody else's file.
		if entry.Name() == id.String()+extension {
			ids = append(ids, id)
		}
	}
	return ids, nil
}

func (o *objects) delete(dataset string, id store.ObjectID) (int64, error) {
	path := o.path(dataset, id)
	info, err := os.Stat(path)
	if err == nil {
		err = os.Remove(path)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, classify(err)
	}
	return info.Size(), nil
}
