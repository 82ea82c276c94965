package remote

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"isotach/fault"
)

// web is the transport of http and https.
type web struct{ http.Client }

func newWeb(connections int) *web {
	// Offsets count the file's own bytes, so it must not be compressed on the way. Several connections of
	// HTTP/1.1 are quicker for bulk than the one of HTTP/2.
	return &web{http.Client{Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, DisableCompression: true, MaxIdleConnsPerHost: connections, IdleConnTimeout: time.Minute}}}
}

func (w *web) Close() error {
	w.CloseIdleConnections()
	return nil
}

func (w *web) open(ctx context.Context, u *url.URL, span Span) (response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return response{}, err
	}
	request.Header.Set("User-Agent", "isotach")
	if span.To != End {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-%d", span.From, span.To-1))
	} else if span.From > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", span.From))
	}
	answer, err := w.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		failure.URL = u.Host // the rest may hold a secret
		if _, isForged := errors.AsType[*tls.CertificateVerificationError](err); isForged {
			return response{}, fault.Invalid.Errorf("%w", err)
		}
		return response{}, fault.Unavailable.Errorf("%w", err)
	}
	r := response{ReadCloser: answer.Body, Info: Info{Size: answer.ContentLength}, isWhole: answer.StatusCode == http.StatusOK}
	r.Modified, _ = http.ParseTime(answer.Header.Get("Last-Modified"))
	switch answer.StatusCode {
	case http.StatusOK:
		return r, nil
	case http.StatusPartialContent:
		sent, size, _ := strings.Cut(answer.Header.Get("Content-Range"), "/")
		if r.Size, err = strconv.ParseInt(size, 10, 64); err == nil && strings.HasPrefix(sent, fmt.Sprintf("bytes %d-", span.From)) {
			return r, nil
		}
		err = errNoRanges
	default:
		err = refusal(answer)
		_, _ = io.CopyN(io.Discard, answer.Body, 16<<10) // so that the connection can be used again
	}
	return response{}, errors.Join(err, answer.Body.Close())
}

var errPastEnd = fault.Invalid.Errorf("the file ends before the part that was asked for")

func refusal(answer *http.Response) error {
	said := fmt.Errorf("the server says %d %s", answer.StatusCode, http.StatusText(answer.StatusCode))
	switch status := answer.StatusCode; {
	case status == http.StatusNotFound || status == http.StatusGone:
		return fault.NotFound.Errorf("%w", said)
	case status == http.StatusUnauthorized:
		return fault.Unauthenticated.Errorf("%w", said)
	case status == http.StatusForbidden:
		return fault.Forbidden.Errorf("%w", said)
	case status == http.StatusRequestedRangeNotSatisfiable:
		return errPastEnd
	case status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable:
		return &throttled{fault.Unavailable.Errorf("%w", said), retryAfter(answer.Header.Get("Retry-After"))}
	case status == http.StatusRequestTimeout || status >= http.StatusInternalServerError:
		return fault.Unavailable.Errorf("%w", said)
	}
	return fault.Invalid.Errorf("%w", said)
}

// retryAfter reads a number of seconds or a date.
func retryAfter(text string) time.Duration {
	const longest = 15 * time.Minute
	if at, err := http.ParseTime(text); err == nil {
		return min(time.Until(at), longest)
	}
	seconds, _ := strconv.ParseUint(text, 10, 31)
	return min(time.Duration(seconds)*time.Second, longest)
}
