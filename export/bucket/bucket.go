// Package bucket lets package export write to a bucket.
package bucket

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"iter"
	"os"
	"strings"

	"gocloud.dev/blob"

	"isotach/export"
	"isotach/fault"
	"isotach/internal/buckets"
)

// destination is a prefix in a bucket. The prefix is empty, or ends in a slash.
type destination struct {
	bucket *buckets.Bucket
	prefix string
}

// Open returns the destination at a URL such as s3://bucket/prefix?region=eu-west-1. It makes no call yet.
func Open(ctx context.Context, location string) (export.Destination, error) {
	opened, err := buckets.Open(ctx, location)
	if err != nil {
		return nil, fault.KindOf(err).Keyf("to", "%w", err)
	} else if opened.Blob == nil {
		return nil, fault.Unsupported.Keyf("to", "exports go to a folder, s3://, gs:// or azblob://; for another service with an S3 interface, add ?endpoint=URL")
	}
	return destination{bucket: opened}.Below(opened.Path), nil
}

func (d destination) String() string { return strings.TrimSuffix(d.bucket.Root+"/"+d.prefix, "/") }

func (d destination) Below(name string) export.Destination {
	if name != "" {
		d.prefix += name + "/"
	}
	return d
}

func (d destination) List(ctx context.Context) iter.Seq2[export.File, error] {
	return func(yield func(export.File, error) bool) {
		objects := d.bucket.Blob.List(&blob.ListOptions{Prefix: d.prefix})
		for {
			object, err := objects.Next(ctx)
			if err != nil {
				if !errors.Is(err, io.EOF) {
					yield(export.File{}, d.bucket.Failure(ctx, err))
				}
				return
			}
			// Consoles make an empty object to stand for a folder.
			if !strings.HasSuffix(object.Key, "/") && !yield(export.File{Name: strings.TrimPrefix(object.Key, d.prefix), Bytes: object.Size}, nil) {
				return
			}
		}
	}
}

func (d destination) Read(ctx context.Context, name string, offset, length int64) ([]byte, error) {
	content, err := d.bucket.Get(ctx, d.prefix+name, offset, length)
	if errors.Is(err, buckets.ErrBeyondEnd) {
		return nil, nil // the object ends before the offset, as an empty one does
	}
	return content.Data, err
}

// markKey names the metadata by which an upload knows its own object. Azure allows no hyphen in it.
const markKey = "isotachupload"

func (d destination) Create(ctx context.Context, name string, content io.Reader) error {
	mark := rand.Text()
	err := d.bucket.Upload(ctx, d.prefix+name, content, blob.WriterOptions{IfNotExist: true, MaxConcurrency: 3, Metadata: map[string]string{markKey: mark}})
	// The SDK repeats a request whose answer was lost, and then finds the name taken, or its upload gone.
	if err != nil && fault.KindOf(err) != fault.Invalid {
		if found, _ := d.bucket.Blob.Attributes(ctx, d.prefix+name); found != nil && found.Metadata[markKey] == mark {
			return nil
		}
	}
	return err
}

// Empty overwrites the object, because an export's credentials may not allow deleting.
func (d destination) Empty(ctx context.Context, name string) error {
	return d.bucket.Failure(ctx, d.bucket.Blob.WriteAll(ctx, d.prefix+name, nil, &blob.WriterOptions{ContentType: buckets.ContentType}))
}

// Tidy has nothing to do: an unfinished upload is no object.
func (destination) Tidy(context.Context, string) error { return nil }

// Sync has nothing to do, as an object is durable once it exists.
func (destination) Sync(context.Context, ...string) error { return nil }

func (destination) Scratch() (*os.File, error) {
	file, err := os.CreateTemp("", "isotach-export-")
	if err != nil {
		return nil, err
	}
	return file, os.Remove(file.Name())
}
