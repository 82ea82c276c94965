// Package bucket lets package export write to S3, and to services that speak its protocol.
package bucket

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"iter"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"gocloud.dev/blob"
	"gocloud.dev/blob/s3blob"
	"gocloud.dev/gcerrors"

	"isotach/export"
	"isotach/fault"
)

// destination is a prefix in a bucket. The prefix is empty, or ends in a slash.
type destination struct {
	bucket       *blob.Bucket
	name, prefix string
}

// Open returns the destination at a URL such as s3://bucket/prefix?region=eu-west-1. It makes no call yet.
// The Go CDK's s3blob defines the parameters, and credentials come from where the AWS tools keep them.
func Open(ctx context.Context, location string) (export.Destination, error) {
	u, err := url.Parse(location)
	switch {
	case err != nil: // its text could repeat a secret
		return nil, fault.Invalid.Keyf("to", "not a URL like s3://bucket/prefix; it holds no keys, and a %% in it is written %%25")
	case u.Scheme != s3blob.Scheme:
		return nil, fault.Unsupported.Keyf("to", "exports go to a folder or to s3://bucket/prefix, not to %s://; "+
			"for another service with an S3 interface, add ?endpoint=URL", u.Scheme)
	case u.User != nil:
		return nil, fault.Invalid.Keyf("to", "keys do not go in the URL: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	case u.Host == "" || u.Port() != "" || u.Fragment != "":
		return nil, fault.Invalid.Keyf("to", "write a bucket as s3://bucket/prefix, and its server, if that is not Amazon's, as ?endpoint=http://host:port")
	}
	settings := u.Query()
	// Few servers other than Amazon's have a host name for each bucket.
	if cmp.Or(settings.Get("endpoint"), os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL")) != "" && !settings.Has("use_path_style") {
		settings.Set("use_path_style", "true")
	}
	open := func() (*blob.Bucket, error) {
		return opener().OpenBucketURL(ctx, &url.URL{Scheme: u.Scheme, Host: u.Host, RawQuery: settings.Encode()})
	}
	opened, err := open()
	if client := (*s3.Client)(nil); err == nil && opened.As(&client) && client.Options().Region == "" {
		settings.Set("region", "us-east-1") // as the AWS command line does
		if err = opened.Close(); err == nil {
			opened, err = open()
		}
	}
	if err != nil {
		return nil, fault.Invalid.Keyf("to", "%w", err)
	}
	return destination{bucket: opened, name: u.Host}.Below(strings.Trim(u.Path, "/")), nil
}

func (d destination) String() string {
	return strings.TrimSuffix("s3://"+d.name+"/"+d.prefix, "/")
}

func (d destination) Below(name string) export.Destination {
	if name != "" {
		d.prefix += name + "/"
	}
	return d
}

func (d destination) failure(ctx context.Context, err error) error {
	if err == nil {
		return nil
	} else if ctx.Err() != nil {
		return ctx.Err()
	}
	switch gcerrors.Code(err) {
	case gcerrors.NotFound:
		return fault.NotFound.Errorf("%s: %w", d, err)
	case gcerrors.FailedPrecondition:
		return fault.Conflict.Errorf("%s: %w", d, err)
	}
	// The Go CDK has no code for a wrong key or secret. Unlike the AWS command line, the SDK follows no bucket to its region.
	if response, ok := errors.AsType[*awshttp.ResponseError](err); ok {
		switch status, region := response.HTTPStatusCode(), response.Response.Header.Get("X-Amz-Bucket-Region"); {
		case status == http.StatusForbidden:
			return fault.Invalid.Errorf("%s refuses these credentials: %w", d, err)
		case status == http.StatusMovedPermanently && region != "":
			return fault.Invalid.Errorf("%s is in another region: add ?region=%s to its URL", d, region)
		}
	}
	return fault.Unavailable.Errorf("%s: %w", d, err)
}

func (d destination) List(ctx context.Context) iter.Seq2[export.File, error] {
	return func(yield func(export.File, error) bool) {
		objects := d.bucket.List(&blob.ListOptions{Prefix: d.prefix})
		for {
			object, err := objects.Next(ctx)
			if err != nil {
				if !errors.Is(err, io.EOF) {
					yield(export.File{}, d.failure(ctx, err))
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
	reader, err := d.bucket.NewRangeReader(ctx, d.prefix+name, offset, length, nil)
	if response, ok := errors.AsType[*awshttp.ResponseError](err); ok && response.HTTPStatusCode() == http.StatusRequestedRangeNotSatisfiable {
		return nil, nil // the object ends before the offset, as an empty one does
	} else if err != nil {
		return nil, d.failure(ctx, err)
	}
	defer reader.Close()
	content, err := io.ReadAll(reader)
	return content, d.failure(ctx, err)
}

// abortTime is how long a cancelled upload has to withdraw its parts, which would otherwise be kept and billed.
const abortTime = 5 * time.Second

const contentType = "application/octet-stream"

// markKey names the metadata by which an upload knows its own object.
const markKey = "isotach-upload"

func (d destination) Create(ctx context.Context, name string, content io.Reader) error {
	// The SDK withdraws parts with the upload's own context, so cancelling is left to the reader at first.
	lenient, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(abortTime, cancel) })()
	mark := rand.Text()
	err := d.failure(ctx, d.bucket.Upload(lenient, d.prefix+name, cancellable{ctx, content}, &blob.WriterOptions{
		ContentType: contentType, IfNotExist: true, MaxConcurrency: 3, Metadata: map[string]string{markKey: mark},
	}))
	// The SDK repeats a request whose answer was lost, and then finds the name taken, or its upload gone.
	if err != nil && fault.KindOf(err) != fault.Invalid {
		if found, _ := d.bucket.Attributes(ctx, d.prefix+name); found != nil && found.Metadata[markKey] == mark {
			return nil
		}
	}
	return err
}

// Empty needs no leave to delete, which an export's credentials may lack.
func (d destination) Empty(ctx context.Context, name string) error {
	return d.failure(ctx, d.bucket.WriteAll(ctx, d.prefix+name, nil, &blob.WriterOptions{ContentType: contentType}))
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
