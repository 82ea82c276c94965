package fault

import (
	"fmt"
	"runtime/debug"
	"strings"
)

// Blame attaches a request key to an error that came of its value.
func Blame(key string, err error) error {
	if err == nil || KeyOf(err) != "" {
		return err
	}
	kind := KindOf(err)
	if kind == Internal {
		kind = Invalid
	}
	return &Error{Kind: kind, Key: key, Err: err}
}

// Summarise lists values for a message, leaving out the middle of a long list.
func Summarise[T any](values []T) string {
	const head, tail = 9, 3
	if len(values) == 0 {
		return "none"
	}
	var texts []string
	for i, value := range values {
		if i < head || i >= len(values)-tail {
			texts = append(texts, fmt.Sprint(value))
		} else if i == head {
			texts = append(texts, fmt.Sprintf("... (%d in all) ...", len(values)))
		}
	}
	return strings.Join(texts, ", ")
}

// Recover stops a panic, which on a goroutine of the query's own would be out of reach of a server's guard.
func Recover(err *error) {
	if cause := recover(); cause != nil {
		*err = Internal.Errorf("the query failed: %v\n%s", cause, debug.Stack())
	}
}
