package cassandra

import (
	"cmp"
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"isotach/fault"
	"isotach/store"
)

const (
	// batchBytes is how much a writer gathers before it sends, with one request for each partition.
	batchBytes = 1 << 20
	// maxTileBytes keeps a batch below the 16 MiB that Cassandra takes by default.
	maxTileBytes = 14 << 20
	maxTiles     = math.MaxInt32
	// A request counts as at least requestBytes, which bounds their number.
	requestBytes = 128 << 10
	// rowBytes is about what a tile takes in a batch besides its data.
	rowBytes = 128
)

// writer sends an object's tiles in the background.
type writer struct {
	*Driver
	object object
	// sends counts the background sends, which go on after the Put that started them has returned.
	sends   sync.WaitGroup
	failure atomic.Pointer[error]

	mutex    sync.Mutex
	waiting  map[int][]tileRow
	gathered int
	// used and written count the parts and the bytes that have been put.
	used     int
	written  int64
	revision int64
}

// Create implements store.Driver. The object is listed, and its row bounds its parts, before any tile is
// sent: so whatever a crash leaves can be found and deleted.
func (d *Driver) Create(ctx context.Context, dataset string, id store.ObjectID) (store.ObjectWriter, error) {
	w := &writer{Driver: d, waiting: map[int][]tileRow{}}
	w.object = object{dataset: dataset, id: id, created: time.Now().UnixMicro()}
	if err := w.describe(ctx, 1, unclosed); err != nil {
		return nil, err
	}
	if err := d.enlist(ctx, objectList(dataset), w.object.entry()); err != nil {
		return nil, err
	}
	return w, nil
}

// describe writes the object's row.
func (w *writer) describe(ctx context.Context, parts int, bytes int64) error {
	o := &w.object
	w.revision++
	err := w.exec(ctx, w.cql.putObject, o.key(o.created+w.revision, o.created, parts, bytes)...)
	if err == nil {
		o.parts, o.bytes = parts, bytes
	}
	return err
}

func (w *writer) Put(ctx context.Context, index int64, tile []byte) error {
	if len(tile) > maxTileBytes || index >= maxTiles {
		return fault.TooLarge.Errorf("tile %d has %d bytes, and a store on Cassandra takes %d tiles of %d bytes in an object", index, len(tile), maxTiles, maxTileBytes)
	}
	part, row := int(index/tilesInPart), tileRow{int8(index % tilesInPart), withChecksum(tile)}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.waiting[part] = append(w.waiting[part], row)
	w.used, w.written = max(w.used, part+1), w.written+int64(len(tile))
	if w.gathered += len(tile) + rowBytes; w.gathered >= batchBytes {
		w.fail(w.flush(ctx))
	}
	return w.failed()
}

func (w *writer) fail(err error) {
	if err != nil {
		w.failure.CompareAndSwap(nil, &err)
	}
}

func (w *writer) failed() error {
	if err := w.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// flush starts to send what has gathered. It waits while too much is in flight.
func (w *writer) flush(ctx context.Context) error {
	waiting := w.waiting
	w.waiting, w.gathered = map[int][]tileRow{}, 0
	if err := w.failed(); err != nil {
		return err
	}
	if w.used > w.object.parts {
		if err := w.describe(ctx, 2*w.used, unclosed); err != nil {
			return err
		}
	}
	for part, rows := range waiting {
		size := 0
		for _, row := range rows {
			size += len(row.data) + rowBytes
		}
		weight := int64(max(size, requestBytes))
		if err := w.sending.Acquire(ctx, weight); err != nil {
			return err
		}
		w.sends.Go(func() {
			defer w.sending.Release(weight)
			w.fail(w.send(context.WithoutCancel(ctx), part, rows))
		})
	}
	return nil
}

// send writes tiles of one partition, which Cassandra applies as a single mutation.
func (w *writer) send(ctx context.Context, part int, rows []tileRow) error {
	_, err := ask(ctx, w.connection, &w.writes, func(ctx context.Context) (struct{}, error) {
		batch := w.session.Load().Batch(gocql.UnloggedBatch)
		for _, row := range rows {
			batch.Query(w.cql.putTile, append(w.object.key(w.object.created, len(row.data), []byte(row.data)), part, row.tile)...)
		}
		return struct{}{}, batch.ExecContext(ctx)
	})
	return err
}

func (w *writer) Close(ctx context.Context) error {
	w.fail(w.flush(ctx))
	w.sends.Wait()
	if err := cmp.Or(w.dropIfDeleted(ctx), w.failed()); err != nil {
		return err
	}
	return w.describe(ctx, w.used, w.written)
}

func (w *writer) Abandon() {
	w.waiting = nil
	w.sends.Wait()
	_ = w.dropIfDeleted(context.Background()) // there is nobody to tell
}

// dropIfDeleted covers an object that was deleted while it grew, as when another process aborts the write.
// That deletion knew nothing of the later parts.
func (w *writer) dropIfDeleted(ctx context.Context) error {
	if w.object.parts == 1 {
		return nil
	}
	if found, err := w.findObject(ctx, w.object.dataset, w.object.id); found != nil || err != nil {
		return err
	}
	return cmp.Or(w.deleteTiles(ctx, &w.object), fault.Expired.Errorf("object %s was deleted while it was written: its write has been aborted", w.object.id))
}
