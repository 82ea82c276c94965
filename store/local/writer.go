package local

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"sync"

	"isotach/store"
)

const (
	bufferBytes = 256 << 10
	// After this many bytes the disk is told to start writing, so that little is left for the final sync.
	writebackBytes = 8 << 20
)

// writer appends to an object file.
type writer struct {
	id   store.ObjectID
	file *os.File

	mutex  sync.Mutex
	buffer *bufio.Writer // keeps its first error
	index  []byte
	size   int64
}

var buffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, bufferBytes) }}

func newWriter(id store.ObjectID, file *os.File) *writer {
	w := &writer{id: id, file: file, buffer: buffers.Get().(*bufio.Writer)}
	w.buffer.Reset(file)
	return w
}

func (w *writer) Put(_ context.Context, index int64, tile []byte) error {
	w.mutex.Lock()
	if short := int(index+1)*indexEntryBytes - len(w.index); short > 0 {
		w.index = append(w.index, make([]byte, short)...)
	}
	start, end := w.size, w.size+int64(len(tile))
	binary.LittleEndian.PutUint64(w.index[index*indexEntryBytes:], uint64(start))
	binary.LittleEndian.PutUint32(w.index[index*indexEntryBytes+8:], uint32(len(tile)))
	_, err := w.buffer.Write(tile)
	w.size = end
	written := end - int64(w.buffer.Buffered())
	w.mutex.Unlock()

	if start/writebackBytes != end/writebackBytes {
		startWriteback(w.file, written)
	}
	return classify(err)
}

func (w *writer) Close(context.Context) error {
	_, err := w.buffer.Write(append(w.index, footer(w.id, int64(len(w.index)/indexEntryBytes), w.size)...))
	if err == nil {
		err = w.buffer.Flush()
	}
	if err == nil {
		err = w.file.Sync()
	}
	if err = errors.Join(err, w.end()); err == nil {
		err = syncFolder(filepath.Dir(w.file.Name()))
	}
	return classify(err)
}

func (w *writer) Abandon() { _ = w.end() }

func (w *writer) end() error {
	buffers.Put(w.buffer)
	w.buffer, w.index = nil, nil
	return w.file.Close()
}
