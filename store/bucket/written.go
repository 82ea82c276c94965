package bucket

import (
	"slices"
	"sync"
	"time"

	"isotach/store"
)

// The temporary file of an object stays for a while after it has been sent, as the series layout is about to be built from it.
const (
	maxKeptBytes = 2 << 30
	maxKeptFiles = 128
	keptFor      = 5 * time.Minute
)

// writtenFiles has the files of the objects that are being written, or lately were.
type writtenFiles struct {
	mutex sync.Mutex
	files map[object]*file
	kept  []keptFile // oldest first
	bytes int64
}

type keptFile struct {
	object
	bytes  int64
	expiry *time.Timer
}

func (w *writtenFiles) open(o object, f *file) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.files == nil {
		w.files = map[object]*file{}
	}
	w.files[o] = f
}

func (w *writtenFiles) get(o object) *file {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return w.files[o]
}

func (w *writtenFiles) keep(o object, bytes int64) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.kept, w.bytes = append(w.kept, keptFile{o, bytes, time.AfterFunc(keptFor, func() { w.drop(o) })}), w.bytes+bytes
	for w.bytes > maxKeptBytes || len(w.kept) > maxKeptFiles {
		w.dropLocked(w.kept[0].object)
	}
}

func (w *writtenFiles) drop(o object) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.dropLocked(o)
}

func (w *writtenFiles) dropLocked(o object) {
	if f := w.files[o]; f != nil {
		_ = f.Close() // whoever is reading it turns to the bucket
		delete(w.files, o)
	}
	if i := slices.IndexFunc(w.kept, func(k keptFile) bool { return k.object == o }); i >= 0 {
		w.kept[i].expiry.Stop()
		w.bytes -= w.kept[i].bytes
		w.kept = slices.Delete(w.kept, i, i+1)
	}
}

func (w *writtenFiles) clear() {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for o := range w.files {
		w.dropLocked(o)
	}
}

// ReadWritten implements store.BucketDriver.
func (d *Driver) ReadWritten(dataset string, id store.ObjectID, indexes []int64, into [][]byte) bool {
	f := d.written.get(object{dataset, id})
	if f == nil {
		return false
	}
	f.mutex.Lock()
	whole := f.closed
	f.mutex.Unlock()
	for i := 0; whole && i < len(indexes); i++ {
		whole = f.readTile(indexes[i], &into[i]) == nil
	}
	return whole
}
