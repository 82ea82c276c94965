package web

import (
	"cmp"
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/gofiber/fiber/v2"

	"isotach/fault"
)

var statuses = map[fault.Kind]int{
	fault.Invalid:     fiber.StatusBadRequest,
	fault.NotFound:    fiber.StatusNotFound,
	fault.Conflict:    fiber.StatusConflict,
	fault.Expired:     fiber.StatusGone,
	fault.TooLarge:    fiber.StatusRequestEntityTooLarge,
	fault.Unsupported: fiber.StatusUnprocessableEntity,
	fault.Unavailable: fiber.StatusServiceUnavailable,
	fault.Canceled:    fiber.StatusServiceUnavailable,

	fault.Unauthenticated: fiber.StatusUnauthorized,
	fault.Forbidden:       fiber.StatusForbidden,
}

// failure is the body of an error.
type failure struct {
	Error string     `json:"error"`
	Kind  fault.Kind `json:"kind"`
	Key   string     `json:"key,omitempty"`
}

func failureOf(err error) failure {
	return failure{err.Error(), fault.KindOf(err), fault.KeyOf(err)}
}

func (s *server) sendError(c *fiber.Ctx, err error) error {
	status := cmp.Or(statuses[fault.KindOf(err)], fiber.StatusInternalServerError)
	if refusal, ok := errors.AsType[*fiber.Error](err); ok {
		status, err = refusal.Code, explainRefusal(c, refusal)
	}
	s.report(c.Path(), err)
	if connectionOf(c).call.Err = err; status == fiber.StatusUnauthorized {
		c.Set(fiber.HeaderWWWAuthenticate, challenge(c))
	}
	if fault.KindOf(err) == fault.Unavailable {
		c.Set(fiber.HeaderRetryAfter, "5")
	}
	c.Response().Header.Del(fiber.HeaderETag)
	c.Response().Header.Del(fiber.HeaderContentDisposition)
	c.Set(fiber.HeaderCacheControl, "no-store")
	return c.Status(status).JSON(failureOf(err))
}

// challenge makes a browser ask for a password, unless the request comes from a script that has a form of its own.
func challenge(c *fiber.Ctx) string {
	if c.Get(fiber.HeaderXRequestedWith) != "" {
		return `Bearer realm="Isotach"`
	}
	return `Basic realm="Isotach: give a token as the password"`
}

// explainRefusal gives a kind to what Fiber refuses by itself.
func explainRefusal(c *fiber.Ctx, refusal *fiber.Error) error {
	switch refusal.Code {
	case fiber.StatusNotFound:
		return fault.NotFound.Errorf("nothing is at %q; /docs lists the paths", c.Path())
	case fiber.StatusRequestHeaderFieldsTooLarge:
		return fault.TooLarge.Errorf("a URL and its headers may take %d KiB; POST the request as JSON", maxHeaderBytes>>10)
	}
	return fault.Invalid.Errorf("%w", refusal)
}

// report logs the failures that an operator has to mend.
func (s *server) report(path string, err error) {
	if d, ok := errors.AsType[*defect](err); ok {
		s.Log.Error("a request met a defect", "path", path, "cause", d.cause, "stack", d.stack)
	} else if err != nil && statuses[fault.KindOf(err)] == 0 {
		s.Log.Error("a request failed", "path", path, "error", err)
	}
}

// defect is a panic that has been recovered.
type defect struct {
	cause any
	stack string
}

func (d *defect) Error() string {
	return fmt.Sprintf("the server met a defect, and has logged where: %v", d.cause)
}

func recoverInto(err *error) {
	if cause := recover(); cause != nil {
		*err = &defect{cause, string(debug.Stack())}
	}
}
