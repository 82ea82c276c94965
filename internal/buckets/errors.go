package buckets

import (
	"context"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"isotach/fault"
)

// The errors that Failure returns wrap one of these, if a caller may want to handle the case.
var (
	ErrMissing = errors.New("there is no such object")
	// ErrDenied is also S3's answer for a missing object, to those who may not list.
	ErrDenied = errors.New("access is denied")
	// ErrChanged is the refusal of a conditional write.
	ErrChanged = errors.New("the object has changed, or exists already")
	// ErrBeyondEnd is the refusal of a range that starts where the object has ended.
	ErrBeyondEnd = errors.New("the object is shorter than that")
	ErrThrottled = errors.New("the service is throttling requests")
	ErrSilent    = errors.New("the service does not answer")
)

// Failure gives an error of the Go CDK its kind, and takes secrets out of it. The CDK's own codes will not do: they
// take a refusal by Google, and a failed look-up of Azure's host, for a missing object.
func (b *Bucket) Failure(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	}
	answer, text := b.service.Answer(err), plain(err)
	switch status := answer.Status; {
	case answer.Code == "NoSuchBucket", answer.Code == "ContainerNotFound":
		return fault.NotFound.Errorf("there is no bucket %s: %s", b.Root, text)
	case status == http.StatusNotFound:
		return fault.NotFound.Errorf("%s: %w: %s", b, ErrMissing, text)
	case status == http.StatusPreconditionFailed, answer.Code == "ConditionalRequestConflict", answer.Code == "BlobAlreadyExists":
		return fault.Conflict.Errorf("%s: %w: %s", b, ErrChanged, text)
	case status == http.StatusRequestedRangeNotSatisfiable:
		return fault.Corrupt.Errorf("%s: %w: %s", b, ErrBeyondEnd, text)
	case status == http.StatusForbidden && (answer.Code == "AccessDenied" || b.web != nil):
		return fault.Invalid.Errorf("%s refuses these credentials: %w: %s", b, ErrDenied, text)
	case status == http.StatusForbidden, status == http.StatusUnauthorized:
		return fault.Invalid.Errorf("%s refuses these credentials: %s", b, text)
	case status == http.StatusMovedPermanently && answer.Region != "":
		// Unlike the AWS command line, the SDK follows no bucket to its region.
		return fault.Invalid.Errorf("%s is in another region: add ?region=%s to its URL", b, answer.Region)
	case status == http.StatusNotImplemented:
		return fault.Unsupported.Errorf("%s: %s", b, text)
	case status == http.StatusTooManyRequests, answer.Code == "SlowDown", answer.Code == "ServerBusy":
		return fault.Unavailable.Errorf("%s: %w: %s", b, ErrThrottled, text)
	case status == 0:
		return fault.Unavailable.Errorf("%s: %w: %s", b, ErrSilent, text)
	}
	return fault.Unavailable.Errorf("%s: %s", b, text)
}

var urlSecrets = regexp.MustCompile(`(://)(?:[^\s"/]*@)?([^\s"?]*)(?:\?[^\s"]*)?`)

// Redact takes the user and the parameters out of each URL in a text. A signed URL has its secret there.
func Redact(text string) string { return urlSecrets.ReplaceAllString(text, "$1$2") }

// plain is an error's text on one line, and without secrets.
func plain(err error) string {
	words := strings.Fields(Redact(err.Error()))
	return strings.Join(slices.DeleteFunc(words, func(word string) bool { return strings.HasPrefix(word, "-----") }), " ")
}
