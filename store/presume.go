package store

import (
	"context"
	"errors"
	"sync"

	"isotach/fault"
)

// Promptly runs a read without waiting a trip to learn whether a remote store has new commits. The read starts on the
// snapshots that were last seen, while their heads are read again. If one has moved, the read is cancelled and run anew.
// So it must have no effect but its result, and must call confirm, which returns an error in that case, before it
// shows anyone a part of that.
func (s *Store) Promptly(ctx context.Context, read func(ctx context.Context, confirm func() error) error) error {
	certain := func() error { return nil }
	if !(dataset{store: s}).remote() {
		return read(ctx, certain)
	}
	attempt, cancel := context.WithCancel(ctx)
	defer cancel()
	p := &presumption{ctx: ctx, giveUp: cancel}
	defer func() { _ = p.confirm() }() // also after a panic, no check outlasts the call
	if err := read(context.WithValue(attempt, presumptionKey{}, p), p.confirm); p.confirm() == nil {
		return err
	}
	return read(ctx, certain)
}

type presumptionKey struct{}

// presumption has the cached heads that the first attempt of Promptly assumes to be current, and their checks.
type presumption struct {
	ctx    context.Context
	giveUp context.CancelFunc

	mutex  sync.Mutex
	checks map[string]*headCheck // by dataset
	// closed is set by the first confirmation. From then on nothing more is presumed.
	closed bool
}

type headCheck struct {
	presumed *seenHead
	done     chan struct{}
	holds    bool
}

// presume returns the cached head, and starts to check it in the background. Outside the first attempt of Promptly it
// returns nil, and the caller has to read the head itself.
func (d dataset) presume(ctx context.Context, last *seenHead) *seenHead {
	p, _ := ctx.Value(presumptionKey{}).(*presumption)
	if p == nil || last.Commit == 0 {
		return nil
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.closed {
		return nil
	}
	if p.checks[d.name] == nil {
		if p.checks == nil {
			p.checks = map[string]*headCheck{}
		}
		p.checks[d.name] = &headCheck{presumed: last, done: make(chan struct{})}
		go p.check(d, p.checks[d.name])
	}
	return p.checks[d.name].presumed
}

// check reads the head, and cancels the attempt if it has moved or cannot be read. The second attempt then reports any error.
func (p *presumption) check(d dataset, c *headCheck) {
	var err error
	defer close(c.done)
	defer fault.Recover(&err)
	now, err := d.current(p.ctx)
	if c.holds = err == nil && now.Doc == c.presumed.Doc && now.Oldest == c.presumed.Oldest; !c.holds {
		p.giveUp()
	}
}

var errMoved = errors.New("the dataset has changed")

func (p *presumption) confirm() (err error) {
	p.mutex.Lock()
	p.closed = true
	p.mutex.Unlock()
	for _, c := range p.checks {
		if <-c.done; !c.holds {
			err = errMoved
		}
	}
	return err
}
