package store

import (
	"context"
	"iter"
	"slices"
	"time"

	"isotach/access"
	"isotach/fault"
	"isotach/field"
	"isotach/store/internal/catalog"
)

// EventKind says what happened to a run.
type EventKind string

// The kinds of event.
const (
	Grew    EventKind = "grew" // it gained fields, or some were replaced
	Sealed  EventKind = "sealed"
	Removed EventKind = "removed"
	// Reached concerns no run. It says that all events up to its commit have come, and only Follow yields it.
	Reached EventKind = "reached"
)

// Event tells what a commit did to a run.
type Event struct {
	Commit int64      `json:"commit"`
	Run    field.Time `json:"run"`
	Kind   EventKind  `json:"kind"`
	// Fields is how many fields the run has afterwards.
	Fields int `json:"fields"`
}

func codeEvents(events *[]Event, c *catalog.Coder) {
	catalog.List(c, events, func(e *Event, c *catalog.Coder) {
		c.Run(&e.Run)
		c.Text((*string)(&e.Kind))
		catalog.Number(c, &e.Fields)
	})
}

// events returns what a commit did, or NotFound if it removed the dataset.
func (d dataset) events(ctx context.Context, m *commit) ([]Event, error) {
	switch {
	case m.catalogue.IsZero():
		return nil, fault.NotFound.Keyf("dataset", "dataset %q has been removed", d.name)
	case m.events.IsZero():
		return nil, nil
	}
	events, err := catalog.Document(ctx, documents(d), m.events, catalog.EventsDocument, codeEvents)
	if d.overtaken(ctx, head{Oldest: m.number}, err) {
		return nil, d.expired(m.number)
	} else if err != nil {
		return nil, err
	}
	return *events, nil
}

const watchInterval = 25 * time.Millisecond

// Watch yields the events of the commits after a given one, in order, as they happen in any process; 0 means
// after the one that is newest when Watch is called. It ends only with an error: that of ctx, NotFound if the
// dataset does not exist or is removed, or Expired if the commits have been swept.
func (s *Store) Watch(ctx context.Context, name string, after int64) iter.Seq2[Event, error] {
	events := s.Follow(ctx, name, after)
	return func(yield func(Event, error) bool) {
		for event, err := range events {
			if event.Kind != Reached && !yield(event, err) {
				return
			}
		}
	}
}

// Follow is Watch for those who may have to resume. It also yields Reached, at the start and after each commit.
func (s *Store) Follow(ctx context.Context, name string, after int64) iter.Seq2[Event, error] {
	d := dataset{s, name}
	start, failure := s.Snapshot(ctx, name, 0)
	if failure == nil && after == 0 {
		after = start.number
	}
	return func(yield func(Event, error) bool) {
		if failure == nil && !yield(Event{Commit: after, Kind: Reached}, nil) {
			return
		}
		ticker := time.NewTicker(watchInterval)
		defer ticker.Stop()
		for last, err := after, failure; ; {
			var commits []*commit
			if err == nil {
				commits, err = d.commitsAfter(ctx, last)
			}
			for i := 0; err == nil && i < len(commits); i++ {
				var events []Event
				events, err = d.events(ctx, commits[i])
				for _, event := range events {
					if event.Commit = commits[i].number; !yield(event, nil) {
						return
					}
				}
				if last = commits[i].number; err == nil && !yield(Event{Commit: last, Kind: Reached}, nil) {
					return
				}
			}
			if err != nil {
				yield(Event{}, err)
				return
			}
			select {
			case <-ticker.C:
			case <-ctx.Done():
				err = ctx.Err()
			}
		}
	}
}

// commitsAfter returns the commits after a given one, oldest first.
func (d dataset) commitsAfter(ctx context.Context, after int64) (commits []*commit, err error) {
	// Rights may be withdrawn while a caller watches.
	if err := access.CheckRead(ctx, d.name); err != nil {
		return nil, err
	}
	seen, err := d.current(ctx)
	switch {
	case err != nil, seen.Commit <= after:
		return nil, err
	case seen.Oldest > seen.Commit:
		return nil, d.notFound(ctx)
	case seen.Oldest > after+1:
		return nil, d.expired(after)
	}
	err = d.history(ctx, seen.head, func(_ Blob, m *commit) bool {
		commits = append(commits, m)
		return m.number > after+1
	})
	if d.overtaken(ctx, seen.head, err) {
		return d.commitsAfter(ctx, after)
	} else if err != nil {
		return nil, err
	}
	slices.Reverse(commits)
	return commits, nil
}
