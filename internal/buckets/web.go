package buckets

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
)

// webServer is a bucket, or a copy of one, behind a plain address.
type webServer struct {
	// base has the parameters that go with every request, such as a signature.
	base   url.URL
	client http.Client
}

func newWebServer(at *url.URL) *webServer {
	transport := NewTransport()
	transport.DisableCompression = true // ranges count the stored bytes
	return &webServer{url.URL{Scheme: at.Scheme, Host: at.Host, RawQuery: at.RawQuery}, http.Client{Transport: transport}}
}

type webStatus int

func (s webStatus) Error() string {
	return fmt.Sprintf("the answer is %d %s", int(s), http.StatusText(int(s)))
}

func webAnswer(err error) Answer {
	status, _ := errors.AsType[webStatus](err)
	return Answer{Status: int(status)}
}

func (w *webServer) open(ctx context.Context, key string, offset, length int64) (*download, error) {
	at := w.base
	at.Path = "/" + key
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, at.String(), nil)
	if err != nil {
		return nil, err
	}
	if length == All {
		request.Header.Set("Cache-Control", "no-cache") // only what is read whole ever changes
	} else {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-%d", offset, offset+length-1))
	}
	response, err := w.client.Do(request)
	if err != nil {
		return nil, err
	}
	found := &download{body: response.Body, Content: Content{Size: response.ContentLength}}
	switch response.StatusCode {
	case http.StatusPartialContent:
		var first, last int64
		if _, err = fmt.Sscanf(response.Header.Get("Content-Range"), "bytes %d-%d/%d", &first, &last, &found.Size); err != nil || first != offset {
			err = fmt.Errorf("it gave the range %q for one from %d", response.Header.Get("Content-Range"), offset)
		}
	case http.StatusOK:
		if length != All && (offset > 0 || found.Size < 0 || found.Size > length) {
			err = fmt.Errorf("the server does not serve ranges of bytes, which a store needs (%w)", webStatus(http.StatusNotImplemented))
		}
	default:
		err = webStatus(response.StatusCode)
	}
	if err != nil {
		return nil, errors.Join(err, response.Body.Close())
	}
	return found, nil
}
