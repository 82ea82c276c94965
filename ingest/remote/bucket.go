package remote

import (
	"context"
	"errors"
	"net/url"
	"strings"

	"gocloud.dev/blob"

	"isotach/fault"
	"isotach/internal/buckets"
)

// bucket is the transport of s3, gs and azblob.
type bucket struct{ *buckets.Bucket }

func openBucket(ctx context.Context, location string) (transport, error) {
	if !buckets.IsURL(location) {
		return nil, fault.Unsupported.Errorf("an address starts with https://, http://, s3://, gs:// or azblob://")
	}
	opened, err := buckets.Open(ctx, location)
	return bucket{opened}, err
}

func (b bucket) open(ctx context.Context, u *url.URL, span Span) (response, error) {
	length := span.To - span.From
	if span.To == End {
		length = buckets.All
	}
	reader, err := b.Blob.NewRangeReader(ctx, strings.TrimPrefix(u.Path, "/"), span.From, length, &blob.ReaderOptions{})
	switch err = b.Failure(ctx, err); {
	case err == nil:
		return response{ReadCloser: reader, Info: Info{Size: reader.Size(), Modified: reader.ModTime()}}, nil
	case errors.Is(err, buckets.ErrBeyondEnd):
		return response{}, errPastEnd
	case errors.Is(err, buckets.ErrDenied):
		return response{}, fault.Forbidden.Errorf("%w", err)
	case errors.Is(err, buckets.ErrThrottled):
		return response{}, &throttled{error: err}
	case errors.Is(err, buckets.ErrSilent):
		return response{}, fault.Unavailable.Errorf("%w", &url.Error{Op: "Get", URL: b.Root, Err: err})
	case fault.KindOf(err) == fault.NotFound && !errors.Is(err, buckets.ErrMissing): // a mistyped bucket is no lacking file
		return response{}, fault.Invalid.Errorf("%w", err)
	}
	return response{}, err
}
