// Package buckets opens buckets by URL, for stores, exports and sources alike, and gives their errors kinds. It knows
// S3 and plain web servers. Importing buckets/gcs and buckets/azure adds those, whose libraries are large.
package buckets

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"gocloud.dev/blob"

	"isotach/fault"
)

// Service is what the Go CDK leaves to each provider.
type Service struct {
	// Open opens scheme://bucket?parameters, and passes its HTTP transport to configure. It asks the bucket nothing.
	Open func(ctx context.Context, at *url.URL, configure func(*http.Transport)) (*blob.Bucket, error)
	// Version tells the object that is being read from any other that its key has had.
	Version func(*blob.Reader) string
	// Require makes a write depend on the object having a version. It gets the argument of blob.WriterOptions.BeforeWrite.
	Require func(as func(any) bool, version string) bool
	// NoVersion is well formed, and no object has it.
	NoVersion string
	// Answer finds the server's answer in an error. It is zero if there was none.
	Answer func(error) Answer
}

// Answer is what matters of a server's refusal.
type Answer struct {
	Status int
	// Code is the service's own name for the error, if it gives one.
	Code string
	// Region is where the bucket is, if that is not where it was looked for.
	Region string
}

var services = map[string]Service{"s3": amazon}

// Register adds a service. Call it from init.
func Register(scheme string, service Service) { services[scheme] = service }

// IsURL reports whether a location is meant as a bucket's, or a web server's.
func IsURL(location string) bool {
	scheme, _, found := strings.Cut(location, "://")
	return found && (scheme == "s3" || scheme == "gs" || scheme == "azblob" || isWeb(scheme))
}

func isWeb(scheme string) bool { return scheme == "https" || scheme == "http" }

// Bucket is safe for concurrent use.
type Bucket struct {
	// Blob is nil for a web server, which only Get can read.
	Blob *blob.Bucket
	// Root is scheme://name. Path is what followed it in the URL, without slashes at its ends. Methods take whole keys.
	Root, Path string
	// Anonymous is set if requests carry no credentials.
	Anonymous bool

	service Service
	web     *webServer
	pace    pace
}

// Open opens a URL such as s3://bucket/prefix?region=eu-west-1. The Go CDK defines each service's parameters, and
// credentials come from where the service's own tools keep them.
func Open(ctx context.Context, location string) (*Bucket, error) {
	u, err := url.Parse(location)
	if err != nil { // its text could repeat a secret
		return nil, fault.Invalid.Errorf("not a URL like s3://bucket/prefix; it holds no keys, and a %% in it is written %%25")
	}
	service, known := services[u.Scheme]
	switch {
	case !known && !isWeb(u.Scheme):
		return nil, fault.Unsupported.Errorf("a bucket is s3://, gs:// or azblob://, not %s://; for another service with an S3 interface, add ?endpoint=URL", u.Scheme)
	case u.User != nil:
		return nil, fault.Invalid.Errorf("keys do not go in the URL: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or the like for your service")
	case u.Host == "" || known && u.Port() != "" || u.Fragment != "":
		return nil, fault.Invalid.Errorf("write a bucket as s3://bucket/prefix, and its server, if that is not Amazon's, as ?endpoint=http://host:port")
	}
	b := &Bucket{Root: u.Scheme + "://" + u.Host, Path: strings.Trim(u.Path, "/"), service: service}
	if !known {
		b.web, b.service, b.Anonymous = newWebServer(u), Service{Answer: webAnswer}, true
		return b, nil
	}
	b.Anonymous = IsAnonymous(u)
	if b.Blob, err = service.Open(ctx, &url.URL{Scheme: u.Scheme, Host: u.Host, RawQuery: u.RawQuery}, configure); err != nil {
		return nil, fault.Invalid.Errorf("%s: %s", b, plain(err))
	}
	return b, nil
}

// IsAnonymous reports whether a URL asks to do without credentials.
func IsAnonymous(u *url.URL) bool {
	anonymous, _ := strconv.ParseBool(u.Query().Get("anonymous"))
	return anonymous
}

// String is the URL without its parameters, which may be secret.
func (b *Bucket) String() string { return strings.TrimSuffix(b.Root+"/"+b.Path, "/") }

// Close frees the connections.
func (b *Bucket) Close() error {
	if b.web != nil {
		b.web.client.CloseIdleConnections()
		return nil
	}
	return b.Blob.Close()
}

// CutParameter takes a parameter of Isotach's own out of a URL, and leaves the others as they were written.
func CutParameter(location, name string) (rest, value string) {
	rest, query, _ := strings.Cut(location, "?")
	separator := "?"
	for pair := range strings.SplitSeq(query, "&") {
		if text, found := strings.CutPrefix(pair, name+"="); found {
			if value, _ = url.PathUnescape(text); value == "" {
				value = text
			}
		} else if pair != "" {
			rest, separator = rest+separator+pair, "&"
		}
	}
	return rest, value
}
