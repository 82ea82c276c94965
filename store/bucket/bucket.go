// Package bucket keeps a store in a bucket of S3, Google Cloud Storage or Azure, and reads one from a web server.
// Objects are files as in a local folder, and records are small objects that change by conditional writes.
// docs/buckets.md is the manual, and docs/format.md describes the keys.
package bucket

import (
	"cmp"
	"context"
	"errors"
	"io"
	"path"
	"strconv"
	"strings"
	"sync/atomic"

	"gocloud.dev/blob"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"isotach/fault"
	"isotach/internal/buckets"
	_ "isotach/internal/buckets/azure" // azblob://
	_ "isotach/internal/buckets/gcs"   // gs://
	"isotach/internal/inflight"
	"isotach/store"
	"isotach/store/internal/cache"
	"isotach/store/objectfile"
)

// Driver is a store.Driver.
type Driver struct {
	bucket    *buckets.Bucket
	mustExist bool
	refusal   error // set if nothing is to be written

	epoch atomic.Uint64
	// isStore is set once the record of the format has been read, and honest once the service has passed CheckConditions.
	isStore, honest atomic.Bool
	checking        inflight.Group[struct{}, struct{}]
	seen            seenRecords

	places           placeCache
	indexes          inflight.Group[object, *objectIndex]
	reading, sending *semaphore.Weighted
	written          writtenFiles
}

var _ interface {
	store.BucketDriver
	store.ReadOnlyDriver
} = (*Driver)(nil)

// IsURL reports whether a store's name is that of a bucket or a web server.
func IsURL(location string) bool { return buckets.IsURL(location) }

// Open returns the store at a URL such as s3://bucket/prefix, which its first write creates. It asks the bucket nothing yet.
func Open(ctx context.Context, location string) (*Driver, error) { return open(ctx, location, false) }

// OpenExisting is Open, except that a missing store is fault.NotFound once that shows.
func OpenExisting(ctx context.Context, location string) (*Driver, error) {
	return open(ctx, location, true)
}

func open(ctx context.Context, location string, mustExist bool) (*Driver, error) {
	location, text := buckets.CutParameter(location, "read_only")
	readOnly, err := strconv.ParseBool(cmp.Or(text, "false"))
	if err != nil {
		return nil, fault.Invalid.Errorf("read_only is true or false, not %.40q", text)
	}
	b, err := buckets.Open(ctx, location)
	if err != nil {
		return nil, err
	}
	d := &Driver{
		bucket: b, mustExist: mustExist, places: placeCache{pages: cache.NewClock[pageKey, *page](placeCacheBytes)},
		reading: semaphore.NewWeighted(maxBytesInFlight), sending: semaphore.NewWeighted(maxUploadBytes),
	}
	if readOnly || b.Anonymous {
		d.mustExist = true
		d.refusal = fault.Unavailable.Errorf("%s is open for reading alone: to write, name it as a bucket, without anonymous or read_only", b)
	}
	return d, nil
}

// Remote implements store.RemoteDriver.
func (d *Driver) Remote() {}

// ReadOnly implements store.ReadOnlyDriver.
func (d *Driver) ReadOnly() error { return d.refusal }

// Epoch knows only of this driver's swaps.
func (d *Driver) Epoch() uint64 { return d.epoch.Load() }

// MakeRoom has nothing to give up.
func (d *Driver) MakeRoom() bool { return false }

// Close drops the connections and the local copies.
func (d *Driver) Close() error {
	d.indexes.Wait()
	d.checking.Wait()
	d.written.clear()
	return d.bucket.Close()
}

func (d *Driver) key(parts ...string) string { return path.Join(d.bucket.Path, path.Join(parts...)) }

// object names an object within the store.
type object struct {
	dataset string
	id      store.ObjectID
}

func (d *Driver) datasetFolder(dataset string) string {
	return d.key(objectfile.Folder, objectfile.Digest(dataset))
}

func (d *Driver) keyOf(o object) string {
	return d.datasetFolder(o.dataset) + "/" + objectfile.Name(o.id)
}

// prepareWrite refuses a store that is read-only, and a service on which commits would not be safe.
func (d *Driver) prepareWrite(ctx context.Context) error {
	if err := cmp.Or(ctx.Err(), d.refusal); err != nil || d.honest.Load() {
		return err
	}
	_, err := d.checking.Do(ctx, struct{}{}, func(ctx context.Context) (struct{}, error) {
		err := d.bucket.CheckConditions(ctx, d.key(recordsFolder, "conditions"))
		d.honest.Store(err == nil)
		return struct{}{}, err
	})
	return err
}

// isMissing reports whether a read has failed because there is no such object. To those who may get objects but not list
// them, a service says that access is denied. That is told from a real refusal by reading what every store has.
func (d *Driver) isMissing(ctx context.Context, err error) bool {
	if !errors.Is(err, buckets.ErrDenied) {
		return errors.Is(err, buckets.ErrMissing)
	}
	return d.findStore(ctx) == nil
}

func (d *Driver) findStore(ctx context.Context) error {
	if d.isStore.Load() {
		return nil
	}
	_, err := d.bucket.Get(ctx, d.recordKey(store.FormatTable, store.FormatKey), 0, buckets.All)
	d.isStore.Store(err == nil)
	return err
}

// list returns the objects directly in a folder. Only upkeep calls it.
func (d *Driver) list(ctx context.Context, folder string) (found []*blob.ListObject, err error) {
	if d.bucket.Blob == nil {
		return nil, fault.Unsupported.Errorf("%s is a web server, which cannot list the store's files: name the store as a bucket", d.bucket)
	}
	err = buckets.Retry(ctx, func() error {
		found = nil
		for listing := d.bucket.Blob.List(&blob.ListOptions{Prefix: folder + "/", Delimiter: "/"}); ; {
			next, err := listing.Next(ctx)
			if errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return d.bucket.Failure(ctx, err)
			}
			if !next.IsDir && !strings.HasSuffix(next.Key, "/") {
				found = append(found, next)
			}
		}
	})
	return found, err
}

// remove deletes an object. It is no error if the object is already gone.
func (d *Driver) remove(ctx context.Context, key string) error {
	err := buckets.Retry(ctx, func() error { return d.bucket.Failure(ctx, d.bucket.Blob.Delete(ctx, key)) })
	if errors.Is(err, buckets.ErrMissing) {
		return nil
	}
	return err
}

// Objects implements store.Driver. An object that was never closed has not reached the bucket.
func (d *Driver) Objects(ctx context.Context, dataset string) (ids []store.ObjectID, err error) {
	found, err := d.list(ctx, d.datasetFolder(dataset))
	for _, file := range found {
		if id, ours := objectfile.ParseName(path.Base(file.Key)); ours {
			ids = append(ids, id)
		}
	}
	return ids, err
}

// Delete implements store.Driver.
func (d *Driver) Delete(ctx context.Context, dataset string, id store.ObjectID) (int64, error) {
	if d.refusal != nil {
		return 0, d.refusal
	}
	o := object{dataset, id}
	d.written.drop(o)
	first, err := d.bucket.Get(ctx, d.keyOf(o), 0, 1)
	if d.isMissing(ctx, err) {
		return 0, nil
	} else if err != nil && !errors.Is(err, buckets.ErrBeyondEnd) {
		return 0, err
	}
	if err := d.remove(ctx, d.keyOf(o)); err != nil {
		return 0, err
	}
	return first.Size, nil
}

// maxRequests is how many requests one call has under way.
const maxRequests = 128

// each does some requests at once, and stops at the first that fails.
func each(ctx context.Context, count int, do func(ctx context.Context, i int) error) error {
	if count == 1 {
		return do(ctx, 0)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxRequests)
	for i := range count {
		group.Go(func() error { return do(ctx, i) })
	}
	return group.Wait()
}
