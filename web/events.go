package web

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/gofiber/fiber/v2"

	"isotach/fault"
	"isotach/store"
)

// heartbeat keeps proxies from closing a quiet stream.
const heartbeat = 15 * time.Second

// events sends what commits do to a dataset's runs, as server-sent events.
func (s *server) events(c *fiber.Ctx) error {
	p := parametersOf(c)
	after, err := strconv.ParseUint(cmp.Or(c.Get("Last-Event-ID"), p.take("after"), "0"), 10, 63)
	if err != nil {
		return fault.Invalid.Keyf("after", "takes the number of a commit, as does Last-Event-ID")
	}
	if err := p.end(); err != nil {
		return err
	}
	snapshot, err := s.store.Snapshot(c.UserContext(), p.dataset, 0)
	if err != nil {
		return err
	}
	path := strings.Clone(c.Path())
	c.Set(fiber.HeaderContentType, "text/event-stream")
	c.Set(fiber.HeaderCacheControl, "no-store")
	c.Response().SetBodyStream(startPipe(c.UserContext(), func(ctx context.Context, w io.Writer) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(s.draining, cancel)()
		go beat(ctx, w)
		err := s.writeEvents(ctx, w, p.dataset, cmp.Or(int64(after), snapshot.Commit()))
		if ctx.Err() != nil {
			return nil // a browser connects again by itself
		}
		s.report(path, err)
		if fault.KindOf(err) == fault.Expired {
			fmt.Fprint(w, "id:\n\n") // This clears the last id, or the browser would ask for the expired commit for ever.
		}
		return writeEvent(w, "failure", failureOf(err))
	}), -1)
	return nil
}

// writeEvents sends an id only once a commit's events are all out, so that a client that resumes misses none.
func (s *server) writeEvents(ctx context.Context, w io.Writer, dataset string, after int64) error {
	for event, err := range s.store.Follow(ctx, dataset, after) {
		switch {
		case err != nil:
		case event.Kind == store.Reached:
			_, err = fmt.Fprintf(w, "id: %d\n\n", event.Commit)
		default:
			err = writeEvent(w, "message", event)
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

func writeEvent(w io.Writer, kind string, value any) error {
	data, err := json.Marshal(value)
	if err == nil {
		_, err = fmt.Fprintf(w, "event: %s\ndata: %s\n\n", kind, data)
	}
	return err
}

// beat writes a comment at each heartbeat. It cannot land inside an event, because each event is one write to a pipe.
func beat(ctx context.Context, w io.Writer) {
	for ticks := time.Tick(heartbeat); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			fmt.Fprint(w, ":\n\n")
		}
	}
}
