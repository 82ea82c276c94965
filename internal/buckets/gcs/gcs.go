// Package gcs adds Google Cloud Storage to package buckets, as gs://.
package gcs

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"

	"cloud.google.com/go/storage"
	"gocloud.dev/blob"
	"gocloud.dev/blob/gcsblob"
	"gocloud.dev/gcp"
	"google.golang.org/api/googleapi"

	"isotach/internal/buckets"
)

func init() {
	buckets.Register(gcsblob.Scheme, buckets.Service{Open: open, Version: version, Require: require, NoVersion: "1", Answer: answer})
}

// open does without the CDK's default opener, which looks for credentials even if none are wanted, and prints
// its failure to find any on standard output.
func open(ctx context.Context, at *url.URL, _ func(*http.Transport)) (*blob.Bucket, error) {
	for parameter := range at.Query() {
		if parameter != "anonymous" {
			return nil, fmt.Errorf("unknown query parameter %q", parameter)
		}
	}
	ctx = context.WithoutCancel(ctx) // tokens are renewed with it
	transport := buckets.NewTransport()
	client := gcp.NewAnonymousHTTPClient(transport)
	if !buckets.IsAnonymous(at) && os.Getenv("STORAGE_EMULATOR_HOST") == "" {
		credentials, err := gcp.DefaultCredentials(ctx)
		if err == nil {
			client, err = gcp.NewHTTPClient(transport, credentials.TokenSource)
		}
		if err != nil {
			return nil, fmt.Errorf("%w; for a public bucket, add the parameter anonymous=true", err)
		}
	}
	opened, err := gcsblob.OpenBucket(ctx, client, at.Host, nil)
	if inner := (*storage.Client)(nil); err == nil && opened.As(&inner) {
		inner.SetRetry(storage.WithMaxAttempts(3)) // by default it never gives up
	}
	return opened, err
}

func version(r *blob.Reader) string {
	var inner *storage.Reader
	if !r.As(&inner) {
		return ""
	}
	return strconv.FormatInt(inner.Attrs.Generation, 10)
}

func require(as func(any) bool, version string) bool {
	var object **storage.ObjectHandle
	generation, err := strconv.ParseInt(version, 10, 64)
	if err != nil || !as(&object) {
		return false
	}
	*object = (*object).If(storage.Conditions{GenerationMatch: generation})
	return true
}

func answer(err error) buckets.Answer {
	refusal, refused := errors.AsType[*googleapi.Error](err)
	switch {
	case errors.Is(err, storage.ErrBucketNotExist):
		return buckets.Answer{Status: http.StatusNotFound, Code: "NoSuchBucket"}
	case errors.Is(err, storage.ErrObjectNotExist):
		return buckets.Answer{Status: http.StatusNotFound}
	case refused && refusal.Code == http.StatusForbidden: // wrong credentials get 401
		return buckets.Answer{Status: refusal.Code, Code: "AccessDenied"}
	case refused:
		return buckets.Answer{Status: refusal.Code}
	}
	return buckets.Answer{}
}
