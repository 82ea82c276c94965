package buckets

import (
	"bytes"
	"context"
	"errors"
	"io"
	"time"

	"gocloud.dev/blob"

	"isotach/fault"
)

// ContentType is that of all that Isotach writes.
const ContentType = "application/octet-stream"

// PutIf replaces an object if it still has a version or, given none, creates it if there is none. Otherwise the error is
// ErrChanged, or ErrMissing. Neither proves that the write failed, as a library may repeat a request whose answer was lost.
func (b *Bucket) PutIf(ctx context.Context, key string, data []byte, version string) error {
	options := &blob.WriterOptions{ContentType: ContentType, CacheControl: "no-cache", IfNotExist: version == ""}
	if version != "" {
		options.BeforeWrite = func(as func(any) bool) error {
			if !b.service.Require(as, version) {
				return errors.New("the library takes no condition on a write")
			}
			return nil
		}
	}
	return b.Failure(ctx, b.Blob.Upload(ctx, key, bytes.NewReader(data), options))
}

// CheckConditions returns fault.Unsupported unless the service honours both conditions of PutIf. It leaves a small object at the key.
func (b *Bucket) CheckConditions(ctx context.Context, key string) error {
	put := func(version string) error {
		return Retry(ctx, func() error { return b.PutIf(ctx, key, []byte("isotach\n"), version) })
	}
	condition, err := "that an object does not exist (If-None-Match)", put("")
	if err == nil {
		err = put("")
	}
	if errors.Is(err, ErrChanged) {
		condition, err = "that an object is unchanged (If-Match)", put(b.service.NoVersion)
	}
	switch {
	case errors.Is(err, ErrChanged):
		return nil
	case err == nil, fault.KindOf(err) == fault.Unsupported:
		return fault.Unsupported.Errorf("%s cannot be written as a store: the service does not honour the condition %s, so one commit could undo another", b, condition)
	}
	return err
}

// abortTime is how long a cancelled upload has to withdraw its parts, which would otherwise be kept and billed.
const abortTime = 5 * time.Second

// Upload writes an object of any size, which shows once it is whole.
func (b *Bucket) Upload(ctx context.Context, key string, content io.Reader, options blob.WriterOptions) error {
	// The SDK aborts a multipart upload with the upload's own context. So when ctx ends, only the reader fails at first,
	// and that context stays alive for abortTime.
	lenient, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(abortTime, cancel) })()
	options.ContentType = ContentType
	return b.Failure(ctx, b.Blob.Upload(lenient, key, cancellable{ctx, content}, &options))
}

// cancellable is a reader that fails once its context has ended.
type cancellable struct {
	ctx context.Context
	io.Reader
}

func (c cancellable) Read(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.Reader.Read(p)
}
