package protocol

import (
	"cmp"
	"errors"
	"regexp"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"isotach/fault"
)

var statusCodes = map[fault.Kind]codes.Code{
	fault.Internal:    codes.Internal,
	fault.Invalid:     codes.InvalidArgument,
	fault.NotFound:    codes.NotFound,
	fault.Conflict:    codes.AlreadyExists,
	fault.Expired:     codes.FailedPrecondition,
	fault.TooLarge:    codes.ResourceExhausted,
	fault.NoSpace:     codes.ResourceExhausted,
	fault.Corrupt:     codes.DataLoss,
	fault.Unsupported: codes.Unimplemented,
	fault.Unavailable: codes.Unavailable,
	fault.Canceled:    codes.Canceled,

	fault.Unauthenticated: codes.Unauthenticated,
	fault.Forbidden:       codes.PermissionDenied,
}

// maxStatusBytes keeps a message, percent-encoded, within the 8 KiB of headers that gRPC's C++ client takes.
const maxStatusBytes = 2400

// A status message ends in a tag such as "[isotach:not_found:variables]". pyarrow hides the status code
// and surrounds the message with text of its own, so the tag is how a client learns the kind and the key.
var (
	statusTag = regexp.MustCompile(` \[isotach:(\w+)(?::([\w.]+))?\]$`)
	plainKey  = regexp.MustCompile(`^[\w.]{1,64}$`)
)

// ToStatus makes the status that tells a client an error's kind and key.
func ToStatus(err error) error {
	kind, message := fault.KindOf(err), fault.Excerpt(err.Error(), maxStatusBytes)
	tag := string(kind)
	if key := fault.KeyOf(err); plainKey.MatchString(key) {
		tag += ":" + key
	}
	return status.Errorf(cmp.Or(statusCodes[kind], codes.Internal), "%s [isotach:%s]", strings.ToValidUTF8(message, "?"), tag)
}

// FromStatus gives a gRPC status its kind, whether ToStatus or gRPC itself made it. Other errors pass.
func FromStatus(err error) error {
	failure, isStatus := errors.AsType[interface {
		error
		GRPCStatus() *status.Status
	}](err)
	if _, known := errors.AsType[*fault.Error](err); known || !isStatus {
		return err
	}
	code, message := failure.GRPCStatus().Code(), failure.GRPCStatus().Message()
	if tag := statusTag.FindStringSubmatch(message); tag != nil {
		message = strings.TrimPrefix(strings.TrimSuffix(message, tag[0]), tag[2]+": ")
		return fault.Kind(tag[1]).Keyf(tag[2], "%s", message)
	}
	switch code {
	case codes.DeadlineExceeded:
		return fault.Canceled.Errorf("%s", message)
	case codes.ResourceExhausted: // gRPC's limit on the size of a message
		return fault.TooLarge.Errorf("%s", message)
	}
	for kind, its := range statusCodes {
		if its == code {
			return kind.Errorf("%s", message)
		}
	}
	return fault.Internal.Errorf("%s", message)
}

// IsTagged reports whether a gateway made a status, and not gRPC itself.
func IsTagged(err error) bool { return statusTag.MatchString(status.Convert(err).Message()) }
