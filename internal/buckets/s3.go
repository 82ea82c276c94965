package buckets

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"os"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/feature/s3/transfermanager"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	"gocloud.dev/blob"
	"gocloud.dev/blob/s3blob"
)

var amazon = Service{
	Open: openS3,
	Version: func(r *blob.Reader) string {
		var object s3.GetObjectOutput
		r.As(&object)
		return aws.ToString(object.ETag)
	},
	Require: func(as func(any) bool, version string) bool {
		var upload *transfermanager.UploadObjectInput
		if as(&upload) {
			upload.IfMatch = &version
		}
		return upload != nil
	},
	NoVersion: `"00000000000000000000000000000000"`,
	Answer: func(err error) (answer Answer) {
		if response, ok := errors.AsType[*awshttp.ResponseError](err); ok && response.HTTPStatusCode() != 0 {
			answer.Status, answer.Region = response.HTTPStatusCode(), response.Response.Header.Get("X-Amz-Bucket-Region")
		}
		if named, ok := errors.AsType[smithy.APIError](err); ok {
			answer.Code = named.ErrorCode()
		}
		return answer
	},
}

func openS3(ctx context.Context, at *url.URL, configure func(*http.Transport)) (*blob.Bucket, error) {
	settings := at.Query()
	// Few servers other than Amazon's have a host name for each bucket.
	if cmp.Or(settings.Get("endpoint"), os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL")) != "" && !settings.Has("use_path_style") {
		settings.Set("use_path_style", "true")
	}
	// Otherwise the SDK logs each range that comes without a checksum.
	if !settings.Has("response_checksum_validation") {
		settings.Set("response_checksum_validation", "when_required")
	}
	mux := new(blob.URLMux)
	mux.RegisterBucket(s3blob.Scheme, new(s3blob.URLOpener))
	mux.SetOptions(&blob.URLOpenerOptions{ConfigureHTTPTransport: func(_ string, t *http.Transport) { configure(t) }})
	open := func() (*blob.Bucket, error) {
		return mux.OpenBucketURL(ctx, &url.URL{Scheme: at.Scheme, Host: at.Host, RawQuery: settings.Encode()})
	}
	opened, err := open()
	if client := (*s3.Client)(nil); err == nil && opened.As(&client) && client.Options().Region == "" {
		settings.Set("region", "us-east-1") // as the AWS command line does
		if err = opened.Close(); err == nil {
			opened, err = open()
		}
	}
	return opened, err
}
