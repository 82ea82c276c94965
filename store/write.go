package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"isotach/access"
	"isotach/fault"
	"isotach/store/internal/catalog"
)

// Write is a change to one dataset that is being staged. Nothing of it shows until Commit. It is safe for
// concurrent use, and any number of processes may take part in it.
type Write struct {
	dataset
	id      uint64
	options WriteOptions
	blind   bool         // see amend
	renewed atomic.Int64 // a moment
	ended   atomic.Bool

	mutex    sync.Mutex
	unclosed map[*Piece]struct{}
}

// lease is the record that keeps a write's objects from being swept.
type lease struct {
	Dataset string       `json:"dataset"`
	Options WriteOptions `json:"options"`
	Touched moment       `json:"touched"`
	// Committers counts the attempts to commit that are not known to have failed. While it is above zero,
	// the catalogue may refer to the write's objects.
	Committers int  `json:"committers,omitempty"`
	Ended      bool `json:"ended,omitempty"`
	// Receipt is the answer to a Commit that is repeated.
	Receipt *Receipt `json:"receipt,omitempty"`
}

// Begin starts a write to a dataset, which its commit creates if need be.
func (s *Store) Begin(ctx context.Context, name string, opts WriteOptions) (*Write, error) {
	if err := access.CheckWrite(ctx, name); err != nil {
		return nil, err
	}
	if err := CheckName(name); err != nil {
		return nil, err
	}
	if err := opts.check(); err != nil {
		return nil, err
	}
	d := dataset{s, name}
	d.remember()
	seen, err := d.current(ctx)
	if err != nil {
		return nil, err
	}
	if err := opts.suit(seen.snapshot); err != nil {
		return nil, err
	}
	if err := d.migrate(ctx); err != nil {
		return nil, err
	}
	opts.Attributes = maps.Clone(opts.Attributes)
	return d.begin(ctx, opts)
}

func (d dataset) begin(ctx context.Context, opts WriteOptions) (*Write, error) {
	if err := d.prepareWrite(ctx); err != nil {
		return nil, err
	}
	l := lease{Dataset: d.name, Options: opts, Touched: catalog.MomentOf(d.store.now())}
	for {
		w := d.newWrite(rand.Uint64(), l)
		if begun, err := (record[lease]{table: writesTable, key: w.ID()}).swap(ctx, d.store.driver, l); err != nil {
			return nil, err
		} else if begun {
			return w, nil
		}
	}
}

// prepareWrite comes before anything that changes a dataset's objects.
func (d dataset) prepareWrite(ctx context.Context) error {
	if d.store.readOnly != nil {
		return d.store.readOnly
	}
	if err := d.store.raiseFormat(ctx); err != nil {
		return err
	}
	return d.vouchForHead(ctx)
}

// Join takes part in a write that this or another process has begun.
func (s *Store) Join(ctx context.Context, name, writeID string) (*Write, error) {
	if err := access.CheckWrite(ctx, name); err != nil {
		return nil, err
	}
	id, err := parseWriteID(writeID)
	if err != nil {
		return nil, err
	}
	r, err := getRecord[lease](ctx, s.driver, writesTable, writeID)
	if err != nil {
		return nil, err
	}
	if r.raw == nil || r.value.Dataset != name {
		return nil, fault.NotFound.Errorf("dataset %.120q has no write %s: it was never begun, or has lain idle for more than %s", name, writeID, s.grace)
	}
	d := dataset{s, name}
	if err := d.prepareWrite(ctx); err != nil {
		return nil, err
	}
	d.remember()
	return d.newWrite(id, r.value), nil
}

func (d dataset) newWrite(id uint64, l lease) *Write {
	w := &Write{dataset: d, id: id, options: l.Options, unclosed: map[*Piece]struct{}{}}
	w.renewed.Store(int64(l.Touched))
	return w
}

// ID returns what Join needs.
func (w *Write) ID() string { return writeID(w.id) }

func writeID(id uint64) string { return fmt.Sprintf("%016x", id) }

func parseWriteID(text string) (uint64, error) {
	id, err := strconv.ParseUint(text, 16, 64)
	if err != nil {
		return 0, fault.Invalid.Errorf("%.40q is not the id of a write", text)
	}
	return id, nil
}

func piecesTable(write string) string { return "pieces/" + write }

// over returns an error if the write has been committed, aborted or left idle for too long, and otherwise nil.
func (w *Write) over(l *lease) error {
	switch {
	case l.Receipt != nil:
		return fault.Conflict.Errorf("write %s to dataset %q has been committed already", w.ID(), w.name)
	case l.Ended, l.Dataset == "":
		return fault.Expired.Errorf("write %s to dataset %q was aborted, or has lain idle for more than %s: begin again", w.ID(), w.name, w.store.grace)
	}
	return nil
}

func (w *Write) readLease(ctx context.Context) (*lease, error) {
	r, err := getRecord[lease](ctx, w.store.driver, writesTable, w.ID())
	if err != nil {
		return nil, err
	}
	return &r.value, w.over(&r.value)
}

// updateLease renews and edits the lease, unless the write is over.
func (w *Write) updateLease(ctx context.Context, edit func(*lease)) (lease, error) {
	return updateRecord(ctx, w.store.driver, writesTable, w.ID(), func(l *lease) error {
		if err := w.over(l); err != nil {
			return err
		}
		l.Touched = catalog.MomentOf(w.store.now())
		edit(l)
		return nil
	})
}

// keepAlive renews the lease now and then. It is cheap to call often.
func (w *Write) keepAlive(ctx context.Context) error {
	now, last := w.store.now(), w.renewed.Load()
	if now.Sub(moment(last).Time()).Abs() < min(w.store.grace/4, time.Minute) || !w.renewed.CompareAndSwap(last, int64(catalog.MomentOf(now))) {
		return nil
	}
	_, err := w.updateLease(ctx, func(*lease) {})
	return err
}

// Abort gives the write up and frees its space at once, even if ctx is done. It does nothing to a write
// that has been committed.
func (w *Write) Abort(ctx context.Context) error {
	ctx = context.WithoutCancel(ctx)
	// This goes first because on a full disk it makes room for the rest.
	discarded := w.discardUnclosed(ctx)
	if w.ended.Load() {
		return discarded
	}
	var l lease
	err := w.store.freeing(func() (err error) {
		l, err = w.updateLease(ctx, func(l *lease) { l.Ended = true })
		return err
	})
	switch kind := fault.KindOf(err); {
	case kind == fault.Conflict, kind == fault.Expired:
		return discarded
	case err != nil:
		return err
	}
	w.ended.Store(true)
	objects, err := w.store.driver.Objects(ctx, w.name)
	objects = slices.DeleteFunc(objects, func(id ObjectID) bool { return id.Write != w.id })
	if err == nil && l.Committers > 0 {
		var h head
		if h, err = w.fence(ctx); err == nil {
			objects, err = w.unreachable(ctx, h, objects)
		}
	}
	if err != nil {
		return err
	}
	_, err = w.deleteObjects(ctx, objects)
	return errors.Join(discarded, err, w.store.driver.Drop(ctx, piecesTable(w.ID())))
}

func (w *Write) unclosedPieces() []*Piece {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return slices.Collect(maps.Keys(w.unclosed))
}

func (w *Write) discardUnclosed(ctx context.Context) (err error) {
	for _, p := range w.unclosedPieces() {
		err = errors.Join(err, p.Discard(ctx))
	}
	return err
}
