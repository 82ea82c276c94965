// Package azure adds Azure Blob Storage to package buckets, as azblob://.
package azure

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob"
	azure "github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"gocloud.dev/blob"
	"gocloud.dev/blob/azureblob"

	"isotach/internal/buckets"
)

func init() {
	buckets.Register(azureblob.Scheme, buckets.Service{Open: open, Version: version, Require: require, NoVersion: `"0x8D0000000000000"`, Answer: answer})
}

// open needs the CDK's default opener, as no other reads credentials from the environment.
func open(ctx context.Context, at *url.URL, configure func(*http.Transport)) (*blob.Bucket, error) {
	mux := blob.DefaultURLMux()
	mux.SetOptions(&blob.URLOpenerOptions{ConfigureHTTPTransport: func(scheme string, t *http.Transport) {
		if scheme == azureblob.Scheme {
			configure(t)
		}
	}})
	return mux.OpenBucketURL(ctx, at)
}

func version(r *blob.Reader) string {
	var response azure.DownloadStreamResponse
	if !r.As(&response) || response.ETag == nil {
		return ""
	}
	return string(*response.ETag)
}

func require(as func(any) bool, version string) bool {
	var upload *azblob.UploadStreamOptions
	if as(&upload) {
		upload.AccessConditions = &azure.AccessConditions{ModifiedAccessConditions: &azure.ModifiedAccessConditions{IfMatch: new(azcore.ETag(version))}}
	}
	return upload != nil
}

func answer(err error) buckets.Answer {
	if refusal, ok := errors.AsType[*azcore.ResponseError](err); ok {
		return buckets.Answer{Status: refusal.StatusCode, Code: refusal.ErrorCode}
	}
	return buckets.Answer{}
}
