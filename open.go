// Package isotach opens a store of gridded weather data, or a gateway that serves one, and gives both the same methods.
//
// A program that only talks to gateways can import package flight instead, which leaves out the engine.
package isotach

import (
	"cmp"
	"context"
	"log/slog"
	"math"
	"strings"

	"github.com/dustin/go-humanize"

	"isotach/fault"
	"isotach/flight"
	"isotach/internal/buckets"
	"isotach/query"
	"isotach/store"
	"isotach/store/bucket"
	"isotach/store/cassandra"
	"isotach/store/local"
)

// Options say how to open. The zero value is right for most uses.
type Options struct {
	// MustExist refuses to create a store.
	MustExist bool
	// Store sets the size of a store's caches, among other things.
	Store store.Options
	// Credentials are for a gateway.
	Credentials flight.Credentials
	// Warn is told of upkeep that failed after a call had succeeded. The default logs it.
	Warn func(error)
}

// Open opens a folder, a bucket such as s3://NAME/PREFIX, or cassandra://HOSTS/KEYSPACE, and creates the store there if
// there is none. Given grpc://HOST:PORT or grpc+tls://HOST:PORT, or several with commas, it works through those gateways.
func Open(ctx context.Context, url string) (Client, error) { return Options{}.Open(ctx, url) }

// Open is the package's Open with these options.
func (o Options) Open(ctx context.Context, url string) (Client, error) {
	if isGateway(url) {
		client, err := o.Credentials.Dial(url)
		if err != nil {
			return nil, err
		}
		return Gateway{Client: client}, nil
	}
	opened, err := o.OpenStore(ctx, url)
	if err != nil {
		return nil, err
	}
	return opened, nil
}

func isGateway(url string) bool {
	return strings.HasPrefix(url, "grpc://") || strings.HasPrefix(url, "grpc+")
}

// OpenStore is Open for work that a gateway cannot do, such as checking, copying and serving.
func (o Options) OpenStore(ctx context.Context, url string) (*Store, error) {
	url, err := o.takeCache(url)
	if err != nil {
		return nil, err
	}
	driver, err := o.openDriver(ctx, url)
	if err != nil {
		return nil, err
	}
	opened, err := store.Open(ctx, driver, o.Store)
	if err != nil {
		return nil, err
	}
	if o.Warn == nil {
		o.Warn = func(err error) { slog.Warn("upkeep failed", "error", err) }
	}
	return &Store{Store: opened, Engine: query.New(opened), warn: o.Warn}, nil
}

// takeCache moves the parameters cache and cache_size of a remote store's URL into the options.
func (o *Options) takeCache(url string) (string, error) {
	if !strings.Contains(url, "://") {
		return url, nil
	}
	url, folder := buckets.CutParameter(url, "cache")
	url, size := buckets.CutParameter(url, "cache_size")
	o.Store.DiskCache = cmp.Or(folder, o.Store.DiskCache)
	if size == "" {
		return url, nil
	}
	bytes, err := humanize.ParseBytes(size)
	if err != nil || bytes < 1<<20 || bytes > math.MaxInt64 || o.Store.DiskCache == "" {
		return "", fault.Invalid.Errorf("cache_size is a size from 1MiB upwards, and goes with cache=FOLDER: it is %.40q", size)
	}
	o.Store.DiskCacheBytes = int64(bytes)
	return url, nil
}

func (o Options) openDriver(ctx context.Context, url string) (store.Driver, error) {
	switch {
	case url == "": // an unset variable must not mean the current folder
		return nil, fault.Invalid.Errorf("the name of the store is empty")
	case cassandra.IsURL(url) && o.MustExist:
		return cassandra.OpenExisting(ctx, url)
	case cassandra.IsURL(url):
		return cassandra.Open(ctx, url)
	case bucket.IsURL(url) && o.MustExist:
		return bucket.OpenExisting(ctx, url)
	case bucket.IsURL(url):
		return bucket.Open(ctx, url)
	case strings.Contains(url, "://"):
		return nil, fault.Invalid.Errorf("a store is a folder, s3://, gs://, azblob://, https:// or cassandra://HOSTS/KEYSPACE, not %s; for a running gateway, use --server", Redact(url))
	case o.MustExist:
		return local.OpenExisting(url)
	}
	return local.Open(url)
}

// Redact returns a store's URL without its secrets, for messages.
func Redact(url string) string { return cassandra.Redact(url) }
