package local

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"

	"isotach/store"
	"isotach/store/objectfile"
)

const (
	// chunkBytes is the size and alignment of writes, which lets the kernel use large pages.
	chunkBytes = 512 << 10
	// After this many bytes the disk is told to start writing, so that little is left for the final sync.
	writebackBytes = 8 << 20
)

var buffers = sync.Pool{New: func() any { return new([chunkBytes]byte) }}

// writer appends to an object file. Whoever fills a chunk writes it, while others go on filling the next.
type writer struct {
	id   store.ObjectID
	file *os.File

	mutex   sync.Mutex
	filling chunk
	places  []objectfile.Place
	failure error
}

// chunk is a part of the file that is still in memory.
type chunk struct {
	offset int64
	size   int
	buffer *[chunkBytes]byte
}

func (w *writer) Put(_ context.Context, index int64, tile []byte) error {
	w.mutex.Lock()
	at := objectfile.Place{Offset: w.size(), Size: uint32(len(tile))}
	w.places = objectfile.WithPlace(w.places, index, at)
	trailer := at.Trailer(w.id, index)
	full := append(w.append(tile), w.append(trailer[:])...)
	w.mutex.Unlock()
	return w.write(full)
}

func (w *writer) size() int64 { return w.filling.offset + int64(w.filling.size) }

// append adds to the file, and returns the chunks that this filled.
func (w *writer) append(data []byte) (full []chunk) {
	for c := &w.filling; len(data) > 0; {
		if c.buffer == nil {
			c.buffer = buffers.Get().(*[chunkBytes]byte)
		}
		copied := copy(c.buffer[c.size:], data)
		if data, c.size = data[copied:], c.size+copied; c.size == chunkBytes {
			full, *c = append(full, *c), chunk{offset: w.size()}
		}
	}
	return full
}

func (w *writer) write(chunks []chunk) error {
	for _, c := range chunks {
		if c.size == 0 {
			continue
		}
		_, err := w.file.WriteAt(c.buffer[:c.size], c.offset)
		if buffers.Put(c.buffer); err != nil {
			w.mutex.Lock()
			w.failure = err // the chunk held the tiles of other calls too
			w.mutex.Unlock()
			return classify(err)
		}
		if end := c.offset + int64(c.size); end%writebackBytes == 0 {
			startWriteback(w.file, end-writebackBytes, writebackBytes)
		}
	}
	return nil
}

func (w *writer) Close(context.Context) error {
	err := w.failure
	if err == nil {
		full := w.append(objectfile.IndexAndFooter(w.id, w.places, w.size()))
		err = w.write(append(full, w.filling))
	}
	if err == nil {
		err = w.file.Sync()
	}
	if err = errors.Join(err, w.file.Close()); err == nil {
		err = syncFolder(filepath.Dir(w.file.Name()))
	}
	return classify(err)
}

func (w *writer) Abandon() { _ = w.file.Close() }
