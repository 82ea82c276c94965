package bucket

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"isotach/fault"
	"isotach/internal/buckets"
)

// tests/test_export_s3.py tests against a real server. What is here is hard to provoke in one.

// useOnly keeps the SDK from finding any other server or key.
func useOnly(t *testing.T, handler http.HandlerFunc) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL": server.URL, "AWS_ENDPOINT_URL_S3": server.URL, "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_ACCESS_KEY_ID": "key", "AWS_SECRET_ACCESS_KEY": "secret", "AWS_PROFILE": "",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	} {
		t.Setenv(name, value)
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestACancelledUploadIsWithdrawn(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	var aborted, completed atomic.Bool
	useOnly(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		switch {
		case r.URL.Query().Has("uploads"):
			_, _ = io.WriteString(w, "<InitiateMultipartUploadResult><UploadId>1</UploadId></InitiateMultipartUploadResult>")
		case r.URL.Query().Has("partNumber"):
			cancel()
		case r.Method == http.MethodDelete:
			aborted.Store(true)
		default:
			completed.Store(true)
		}
	})
	to, err := Open(ctx, "s3://lake/a")
	require.NoError(t, err)
	assert.ErrorIs(t, to.Create(ctx, "large", endless{}), context.Canceled)
	assert.True(t, aborted.Load())
	assert.False(t, completed.Load())
}

func TestAnUploadWhoseAnswerIsLostHasSucceeded(t *testing.T) {
	defer func(usual time.Duration) { buckets.StallLimit = usual }(buckets.StallLimit)
	buckets.StallLimit = time.Second
	const header = "X-Amz-Meta-" + markKey
	var stored atomic.Value
	useOnly(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		switch {
		case r.Method == http.MethodHead:
			w.Header().Set(header, stored.Load().(string))
		case stored.CompareAndSwap(nil, r.Header.Get(header)):
			<-r.Context().Done()
		default:
			assert.Equal(t, "*", r.Header.Get("If-None-Match"))
			w.WriteHeader(http.StatusPreconditionFailed)
			_, _ = io.WriteString(w, "<Error><Code>PreconditionFailed</Code></Error>")
		}
	})
	to, err := Open(t.Context(), "s3://lake/a")
	require.NoError(t, err)
	require.NoError(t, to.Create(t.Context(), "file", strings.NewReader("first")))
	assert.Equal(t, fault.Conflict, fault.KindOf(to.Create(t.Context(), "file", strings.NewReader("second"))))
}

func TestTheBucketsRegionIsNamed(t *testing.T) {
	useOnly(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Amz-Bucket-Region", "eu-west-1")
		w.WriteHeader(http.StatusMovedPermanently)
		_, _ = io.WriteString(w, "<Error><Code>PermanentRedirect</Code></Error>")
	})
	to, err := Open(t.Context(), "s3://lake/a")
	require.NoError(t, err)
	_, err = to.Read(t.Context(), "file", 0, 1)
	assert.Equal(t, fault.Invalid, fault.KindOf(err))
	assert.ErrorContains(t, err, "?region=eu-west-1")
}

func TestLocations(t *testing.T) {
	useOnly(t, func(http.ResponseWriter, *http.Request) { t.Error("opening makes no call") })
	for location, want := range map[string]string{"s3://lake": "s3://lake/x", "s3://lake/": "s3://lake/x", "s3://lake/a/b/?region=eu-west-1": "s3://lake/a/b/x"} {
		to, err := Open(t.Context(), location)
		require.NoError(t, err)
		assert.Equal(t, want, to.Below("x").String())
	}
	for _, location := range []string{"s3://", "s3://key:secret@lake/a", "s3://key:secret/more@lake/a", "s3://lake:9000/a", "s3://lake/a#b", "s3://lake/a?regoin=x", "s3://lake/100%"} {
		_, err := Open(t.Context(), location)
		require.Equal(t, fault.Invalid, fault.KindOf(err), location)
		assert.NotContains(t, err.Error(), "secret")
	}
}
