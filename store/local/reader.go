package local

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync"
	"syscall"

	"isotach/fault"
	"isotach/store"
	"isotach/store/objectfile"
)

const (
	// tailBytes of a file are read first. They have the footer and mostly the index, and are all of a small file.
	tailBytes = 16 << 10
	// Pieces of a file that are at most gapBytes apart are read in one call, if together they fit stretchBytes.
	// Copying that much takes no longer than a call does.
	gapBytes, stretchBytes = 2 << 10, 64 << 10
)

var (
	errIndexDamaged = errors.New("the index is damaged")
	errNoTile       = errors.New("no such tile")
)

// reader reads an object file.
type reader struct {
	file       *os.File
	tailOffset int64
	tail       [tailBytes]byte
	stretch    [stretchBytes]byte
}

var readers = sync.Pool{New: func() any { return new(reader) }}

// piece is a range of a file, and the buffer to read it into.
type piece struct {
	offset int64
	data   []byte
}

func (p piece) end() int64 { return p.offset + int64(len(p.data)) }

func (o *objects) Read(ctx context.Context, dataset string, id store.ObjectID, indexes []int64, into [][]byte) error {
	if err := ctx.Err(); err != nil || len(indexes) == 0 {
		return err
	}
	// Files are not kept open: that costs microseconds, and space comes back as soon as one is deleted.
	// O_NONBLOCK means nothing for a file, and spares the four calls in which package os would set and clear it.
	path := o.path(dataset, id)
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return fault.Corrupt.Errorf("the file %s is missing", path)
	} else if err != nil {
		return classify(err)
	}
	defer file.Close()
	r := readers.Get().(*reader)
	defer readers.Put(r)
	r.file = file
	pieces := make([]piece, len(indexes))
	err = r.locate(id, indexes, pieces, into)
	if errors.Is(err, errIndexDamaged) {
		err = o.locateSalvaged(file, id, indexes, pieces, into)
	}
	if err == nil {
		err = r.readPieces(pieces)
	}
	if errors.Is(err, errNoTile) || errors.Is(err, io.EOF) || errors.Is(err, syscall.EIO) {
		return fault.Corrupt.Errorf("the file %s is cut short or damaged", path)
	}
	return err
}

// room returns the piece that reads a tile into a buffer, which it resizes.
func room(p objectfile.Place, into *[]byte) piece {
	*into = slices.Grow((*into)[:0], int(p.Size))[:p.Size]
	return piece{p.Offset, *into}
}

// locate sets pieces[i] to the tile indexes[i], by the file's index.
func (r *reader) locate(id store.ObjectID, indexes []int64, pieces []piece, into [][]byte) error {
	at, err := r.readTail(id)
	if err != nil {
		return err
	}
	entries := make([]byte, int64(len(indexes))*at.EntryBytes)
	entry := func(i int) []byte { return entries[int64(i)*at.EntryBytes:][:at.EntryBytes] }
	for i, index := range indexes {
		if index < 0 || index >= at.Tiles {
			return errNoTile
		}
		pieces[i] = piece{at.Offset + index*at.EntryBytes, entry(i)}
	}
	if err := r.readPieces(pieces); err != nil {
		return err
	}
	for i, index := range indexes {
		p, sound := objectfile.ParseEntry(id, index, entry(i))
		if !sound {
			return errIndexDamaged
		} else if p.Offset > at.Offset-int64(p.Size) {
			return errNoTile
		}
		pieces[i] = room(p, &into[i])
	}
	return nil
}

// locateSalvaged is locate for a file whose index is damaged.
func (o *objects) locateSalvaged(file *os.File, id store.ObjectID, indexes []int64, pieces []piece, into [][]byte) error {
	places, err := o.salvaged.places(file, id)
	if err != nil {
		return err
	}
	for i, index := range indexes {
		if index < 0 || index >= int64(len(places)) || places[index] == (objectfile.Place{}) {
			return errNoTile
		}
		pieces[i] = room(places[index], &into[i])
	}
	return nil
}

func (r *reader) readTail(id store.ObjectID) (objectfile.Index, error) {
	size, err := r.file.Seek(0, io.SeekEnd)
	if err != nil {
		return objectfile.Index{}, err
	}
	r.tailOffset = max(0, size-tailBytes)
	tail := r.tail[:size-r.tailOffset]
	if _, err := r.file.ReadAt(tail, r.tailOffset); err != nil {
		return objectfile.Index{}, err
	}
	if size >= objectfile.FooterBytes {
		if at, sound := objectfile.ParseFooter(id, tail[len(tail)-objectfile.FooterBytes:], size); sound {
			return at, nil
		}
	}
	return objectfile.Index{}, errIndexDamaged
}

// readPieces sorts pieces and reads them. It asks the kernel to prefetch them all before it waits for the first.
func (r *reader) readPieces(pieces []piece) error {
	slices.SortFunc(pieces, func(a, b piece) int { return cmp.Compare(a.offset, b.offset) })
	for len(pieces) > 0 && pieces[len(pieces)-1].offset >= r.tailOffset {
		last := pieces[len(pieces)-1]
		copy(last.data, r.tail[last.offset-r.tailOffset:])
		pieces = pieces[:len(pieces)-1]
	}
	for rest := pieces; len(rest) > 0; {
		count, bytes := nextStretch(rest)
		if count < len(pieces) {
			startReading(r.file, rest[0].offset, bytes)
		}
		rest = rest[count:]
	}
	for len(pieces) > 0 {
		count, bytes := nextStretch(pieces)
		if err := r.readStretch(pieces[:count], bytes); err != nil {
			return err
		}
		pieces = pieces[count:]
	}
	return nil
}

// nextStretch returns how many of the sorted pieces to read in one call, and the bytes that they span.
func nextStretch(pieces []piece) (count int, bytes int64) {
	start, end := pieces[0].offset, pieces[0].end()
	for count = 1; count < len(pieces); count++ {
		next := pieces[count]
		if next.offset > end+gapBytes || len(next.data) > 2*gapBytes || max(end, next.end()) > start+stretchBytes {
			break
		}
		end = max(end, next.end())
	}
	return count, end - start
}

func (r *reader) readStretch(pieces []piece, bytes int64) error {
	start := pieces[0].offset
	if len(pieces) == 1 {
		_, err := r.file.ReadAt(pieces[0].data, start)
		return err
	}
	_, err := r.file.ReadAt(r.stretch[:bytes], start)
	for _, p := range pieces {
		copy(p.data, r.stretch[p.offset-start:])
	}
	return err
}
