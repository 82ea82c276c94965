// Package fault sorts errors into the few kinds that a front maps to a status or an exit code.
package fault

import (
	"context"
	"errors"
	"fmt"
)

// Kind says whose fault an error is and whether trying again can help.
type Kind string

// The kinds of error.
const (
	Internal    Kind = "internal"    // a defect, or an error that nobody classified
	Invalid     Kind = "invalid"     // the request or the input makes no sense
	NotFound    Kind = "not_found"   // no such dataset, variable, run or field
	Conflict    Kind = "conflict"    // the store holds something that contradicts the write
	Expired     Kind = "expired"     // the snapshot or the write is past its grace period
	TooLarge    Kind = "too_large"   // past a stated limit
	NoSpace     Kind = "no_space"    // the store's disk is full
	Corrupt     Kind = "corrupt"     // stored bytes are damaged
	Unsupported Kind = "unsupported" // valid, but not something that this build handles
	Unavailable Kind = "unavailable" // a part is missing or down; trying again may help
	Canceled    Kind = "canceled"    // the caller gave up or its deadline passed

	Unauthenticated Kind = "unauthenticated" // it takes a token, and the caller gave none that is valid
	Forbidden       Kind = "forbidden"       // the caller's token does not allow it
)

// Error is an error of a known kind.
type Error struct {
	Kind Kind
	// Key is the request key at fault, if there is one. It leads the message.
	Key string
	Err error
}

func (e *Error) Error() string {
	if e.Key == "" {
		return e.Err.Error()
	}
	return e.Key + ": " + e.Err.Error()
}

func (e *Error) Unwrap() error { return e.Err }

// Errorf formats an error of this kind, as fmt.Errorf does.
func (k Kind) Errorf(format string, args ...any) error {
	return &Error{Kind: k, Err: fmt.Errorf(format, args...)}
}

// Keyf formats an error of this kind that blames one key of a request.
func (k Kind) Keyf(key, format string, args ...any) error {
	return &Error{Kind: k, Key: key, Err: fmt.Errorf(format, args...)}
}

// KindOf returns the outermost kind in err's chain, or "" for nil.
func KindOf(err error) Kind {
	if known, ok := errors.AsType[*Error](err); ok {
		return known.Kind
	}
	switch {
	case err == nil:
		return ""
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return Canceled
	}
	return Internal
}

// IsRefusal reports whether a write's error is the fault of what was added: it would come again for the same
// input, and other input may fare better.
func IsRefusal(err error) bool {
	kind := KindOf(err)
	return kind == Conflict || kind == Invalid || kind == TooLarge
}

// KeyOf returns the request key that err blames, or "".
func KeyOf(err error) string {
	if known, ok := errors.AsType[*Error](err); ok {
		return known.Key
	}
	return ""
}
