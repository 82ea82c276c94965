package store

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"isotach/field"
)

// An object is the unit in which space comes back, so it should hold one run. It also costs a file and a
// sync, so many small runs should share one.
const (
	privateRuns    = 8         // this many runs of a packer get their own objects, however small
	sharedRunBytes = 256 << 10 // later ones get theirs once they are this large
	maxObjectBytes = 256 << 20
	maxObjectTiles = 1 << 20
	maxOpenObjects = 16
	// An object goes to a bucket once it is full, so smaller ones let the upload start sooner.
	maxBucketObjectBytes = 64 << 20
)

// sharedRun is the openObject.run of the object that small runs share.
const sharedRun = field.MinTime

// packer lays blobs out in objects. It is safe for concurrent use.
type packer struct {
	dataset
	write uint64
	// closing syncs finished objects while the work goes on.
	closing errgroup.Group

	mutex   sync.Mutex
	open    []*openObject // least recently used first
	small   map[field.Time]int64
	objects []*openObject
}

type openObject struct {
	id           ObjectID
	writer       ObjectWriter // nil once it is being closed
	run          field.Time
	tiles, bytes int64
	// users counts the blobs being filled, and one for being in packer.open.
	users int
}

// slot is the range of an open object's tiles that is reserved for one blob.
type slot struct {
	Blob
	object *openObject
}

func (w *Write) newPacker() *packer {
	p := &packer{dataset: w.dataset, write: w.id, small: map[field.Time]int64{}}
	p.closing.SetLimit(maxOpenObjects)
	return p
}

func newObjectID(write uint64) ObjectID { return ObjectID{Write: write, Serial: rand.Uint64()} }

// reserve finds room for a blob of about the given size. The caller puts all its tiles, then releases it.
func (p *packer) reserve(ctx context.Context, run field.Time, tiles int, bytes int64) (slot, error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	object := p.takeOpen(run)
	if object == nil && len(p.objects) >= privateRuns {
		if p.small[run] += bytes; p.small[run] < sharedRunBytes {
			run = sharedRun
			object = p.takeOpen(run)
		}
	}
	if object == nil {
		delete(p.small, run)
		object = &openObject{id: newObjectID(p.write), run: run, users: 1}
		p.objects = append(p.objects, object)
		var err error
		if object.writer, err = p.store.driver.Create(ctx, p.name, object.id); err != nil {
			return slot{}, err
		}
	}
	s := slot{Blob{Object: object.id, First: object.tiles}, object}
	object.tiles, object.bytes, object.users = object.tiles+int64(tiles), object.bytes+bytes, object.users+1
	if object.bytes >= maxObjectBytes || p.store.bucket != nil && object.bytes >= maxBucketObjectBytes || object.tiles >= maxObjectTiles {
		p.leave(ctx, object)
	} else if p.open = append(p.open, object); len(p.open) > maxOpenObjects {
		p.leave(ctx, p.takeOpen(p.open[0].run))
	}
	return s, nil
}

func (p *packer) takeOpen(run field.Time) *openObject {
	for i, object := range p.open {
		if object.run == run {
			p.open = slices.Delete(p.open, i, i+1)
			return object
		}
	}
	return nil
}

func (s slot) put(ctx context.Context, index int, tile []byte) error {
	return s.object.writer.Put(ctx, s.First+int64(index), tile)
}

func (s slot) putAll(ctx context.Context, tiles [][]byte) (err error) {
	for i := 0; err == nil && i < len(tiles); i++ {
		err = s.put(ctx, i, tiles[i])
	}
	return err
}

// adopt makes a closed object one of the packer's.
func (p *packer) adopt(id ObjectID) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.objects = append(p.objects, &openObject{id: id})
}

func (p *packer) release(ctx context.Context, s slot) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.leave(ctx, s.object)
}

func (p *packer) leave(ctx context.Context, object *openObject) {
	if object.users--; object.users == 0 {
		writer := object.writer
		object.writer = nil
		p.closing.Go(func() error { return writer.Close(context.WithoutCancel(ctx)) })
	}
}

// close makes all objects durable, and returns them. All slots must have been released.
func (p *packer) close(ctx context.Context) ([]ObjectID, error) {
	for _, object := range p.open {
		p.leave(ctx, object)
	}
	p.open = nil
	return p.ids(), p.closing.Wait()
}

// discard deletes all objects. Nobody may be filling a slot any more.
func (p *packer) discard(ctx context.Context) error {
	_ = p.closing.Wait() // whether they were closed no longer matters
	for _, object := range p.objects {
		if object.writer != nil {
			object.writer.Abandon()
		}
	}
	_, err := p.deleteObjects(ctx, p.ids())
	p.open, p.objects = nil, nil
	return err
}

func (p *packer) ids() []ObjectID {
	ids := make([]ObjectID, len(p.objects))
	for i, object := range p.objects {
		ids[i] = object.id
	}
	return ids
}

// deleteObjects is used to clean up, so it goes on after a failure, and even if ctx is cancelled.
func (d dataset) deleteObjects(ctx context.Context, ids []ObjectID) (freed int64, err error) {
	for _, id := range ids {
		bytes, failure := d.store.driver.Delete(context.WithoutCancel(ctx), d.name, id)
		if freed += bytes; err == nil {
			err = failure
		}
	}
	return freed, err
}
