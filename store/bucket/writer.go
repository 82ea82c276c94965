package bucket

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"sync"

	"gocloud.dev/blob"

	"isotach/internal/buckets"
	"isotach/store"
	"isotach/store/internal/scratch"
	"isotach/store/objectfile"
)

const (
	// A large object is sent in parts, each of which is a request.
	partBytes, partsAtOnce = 16 << 20, 3
	// maxUploadBytes bounds the parts that are in memory.
	maxUploadBytes = 2 * (partsAtOnce + 1) * partBytes
)

// file is an object's tiles in a temporary file, in the order in which they were put.
type file struct {
	*os.File
	mutex sync.Mutex
	// spooled is where each tile would lie in the object if that kept this order. The file leaves room for the trailers.
	spooled []objectfile.Place
	size    int64
	// keepsOrder is set once promise has returned a place. The tiles can then no longer be sorted.
	keepsOrder bool
	closed     bool
}

// writer sends its object when that is closed. It can then put the tiles in order, so that neighbours are one range, and
// can send them again after a failure.
type writer struct {
	*Driver
	object
	*file
}

// Create implements store.Driver.
func (d *Driver) Create(ctx context.Context, dataset string, id store.ObjectID) (store.ObjectWriter, error) {
	if err := d.prepareWrite(ctx); err != nil {
		return nil, err
	}
	temporary, err := scratch.File()
	if err != nil {
		return nil, err
	}
	w := writer{d, object{dataset, id}, &file{File: temporary}}
	d.written.open(w.object, w.file)
	return w, nil
}

func (w writer) Put(_ context.Context, index int64, tile []byte) error {
	w.mutex.Lock()
	at := objectfile.Place{Offset: w.size, Size: uint32(len(tile))}
	w.spooled, w.size = objectfile.WithPlace(w.spooled, index, at), at.End()+objectfile.TrailerBytes
	w.mutex.Unlock()
	_, err := w.WriteAt(tile, at.Offset)
	return scratch.Failure(err)
}

// arrange returns where the tiles go in the object, and their numbers in that order.
func (f *file) arrange() (places []objectfile.Place, order []int64) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	places, order = slices.Clone(f.spooled), make([]int64, len(f.spooled))
	for i := range order {
		order[i] = int64(i)
	}
	if f.keepsOrder {
		slices.SortFunc(order, func(a, b int64) int { return cmp.Compare(places[a].Offset, places[b].Offset) })
	}
	var offset int64
	for _, index := range order {
		places[index].Offset = offset
		offset = places[index].End() + objectfile.TrailerBytes
	}
	// From now on the file is only read, and places come from the driver's cache.
	f.closed = true
	return places, order
}

func (w writer) Close(ctx context.Context) error {
	places, order := w.arrange()
	var end int64
	if len(order) > 0 {
		end = places[order[len(order)-1]].End() + objectfile.TrailerBytes
	}
	index := objectfile.IndexAndFooter(w.id, places, end)
	size := end + int64(len(index))
	held := min(size, (partsAtOnce+1)*partBytes)
	err := w.sending.Acquire(ctx, held)
	if err == nil {
		err = buckets.Retry(ctx, func() error {
			content := &objectReader{writer: w, places: places, order: order, index: index}
			// No service takes more than 10,000 parts.
			return w.bucket.Upload(ctx, w.keyOf(w.object), content, blob.WriterOptions{
				BufferSize: int(max(min(partBytes, size+1), 5<<20, size/9000)), MaxConcurrency: partsAtOnce,
			})
		})
		w.sending.Release(held)
	}
	if err != nil {
		w.Abandon()
		return err
	}
	w.places.put(w.object, 0, places)
	w.written.keep(w.object, size)
	return nil
}

func (w writer) Abandon() { w.written.drop(w.object) }

// objectReader makes an object's bytes from the temporary file.
type objectReader struct {
	writer
	places []objectfile.Place
	// Still to come, in order: the rest of a tile with its trailer, the other tiles, and the index.
	rest   []byte
	order  []int64
	index  []byte
	buffer []byte
}

func (r *objectReader) Read(into []byte) (int, error) {
	switch {
	case len(r.rest) > 0:
	case len(r.order) > 0:
		index := r.order[0]
		if err := r.readTile(index, &r.buffer); err != nil {
			return 0, err
		}
		trailer := r.places[index].Trailer(r.id, index)
		r.buffer = append(r.buffer, trailer[:]...)
		r.rest, r.order = r.buffer, r.order[1:]
	case len(r.index) > 0:
		r.rest, r.index = r.index, nil
	default:
		return 0, io.EOF
	}
	n := copy(into, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}

// readTile reads a tile from the temporary file. It takes no lock, so the file must be taking no more tiles.
func (f *file) readTile(index int64, into *[]byte) error {
	if index < 0 || index >= int64(len(f.spooled)) {
		return errors.New("no such tile")
	}
	at := f.spooled[index]
	*into = slices.Grow((*into)[:0], int(at.Size))[:at.Size]
	_, err := f.ReadAt(*into, at.Offset)
	return err
}
