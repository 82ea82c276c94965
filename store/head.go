package store

import (
	"context"
	"sync/atomic"
	"time"

	"isotach/fault"
	"isotach/store/internal/catalog"
)

// head is the record that points at a dataset's newest commit. It outlives the dataset, so that no commit
// number is used twice.
type head struct {
	Commit int64 `json:"commit"`
	Doc    Blob  `json:"doc"`
	Exists bool  `json:"exists"`
	// Oldest is the oldest commit whose snapshot no sweep has expired.
	Oldest int64 `json:"oldest"`
	// Fences counts the times that the head was changed only to make swaps in flight fail.
	Fences int64 `json:"fences"`
	// Dataset repeats the record's key, which has no checksum. It is empty in format 1.
	Dataset string `json:"dataset,omitempty"`
	// ReadsSince is when the recorded reads were last lost, or upset by the clock.
	ReadsSince moment      `json:"reads_since,omitempty"`
	Clock      timekeeping `json:"clock,omitzero"`
}

// commit is a link in a dataset's history.
type commit struct {
	number    int64
	time      moment
	parent    Blob
	catalogue Blob // zero if the commit removed the dataset
	events    Blob // zero if there are none
	commitExtra
}

// commitExtra is what a commit has had since format 2.
type commitExtra struct {
	// Dataset lets the head be made again from the objects alone.
	Dataset string `json:"dataset"`
	// Twinned is set once every document that the catalogue reaches has a second copy.
	Twinned bool `json:"twinned,omitempty"`
}

func (m *commit) code(c *catalog.Coder) {
	catalog.Number(c, &m.number)
	c.Moment(&m.time)
	c.Blob(&m.parent)
	c.Blob(&m.catalogue)
	c.Blob(&m.events)
	c.Extra(&m.commitExtra)
}

func (d dataset) commit(ctx context.Context, at Blob) (*commit, error) {
	return catalog.Document(ctx, documents(d), at, catalog.CommitDocument, (*commit).code)
}

// updateHead edits the head until the edit lands, and returns its new value.
func (d dataset) updateHead(ctx context.Context, edit func(*head) error) (head, error) {
	if _, err := d.readHead(ctx); err != nil {
		return head{}, err
	}
	return updateRecord(ctx, d.store.driver, headsTable, d.name, edit)
}

// fence makes sure that no commit which has already read the head can land without reading it again.
func (d dataset) fence(ctx context.Context) (head, error) {
	return d.updateHead(ctx, func(h *head) error {
		h.Fences++
		return nil
	})
}

// headLifetime bounds how long a commit stays unseen where the driver's epoch does not tell of it.
const headLifetime = 250 * time.Millisecond

// seenHead is a cached head, and the snapshot that it points at.
type seenHead struct {
	head
	snapshot *Snapshot
	epoch    uint64
	read     time.Time
	// renewing is set once a goroutine has begun to read the head again in the background.
	renewing atomic.Bool
}

// current returns the dataset's head, from memory if it cannot have changed.
func (d dataset) current(ctx context.Context) (*seenHead, error) {
	epoch := d.store.driver.Epoch()
	var last *seenHead
	if found, ok := d.store.heads.Load(d.name); ok {
		last = found.(*seenHead)
		if age := time.Since(last.read); last.epoch == epoch && age < headLifetime {
			if age > headLifetime/2 && d.remote() && !last.renewing.Swap(true) {
				go d.renew(context.WithoutCancel(ctx), last)
			}
			return last, nil
		}
		if presumed := d.presume(ctx, last); presumed != nil {
			return presumed, nil
		}
	}
	for {
		seen := &seenHead{epoch: epoch, read: time.Now()}
		primed := func() {}
		if last == nil {
			primed = d.prime(ctx)
		}
		r, err := d.readHead(ctx)
		if primed(); err != nil {
			return nil, err
		}
		if seen.head = r.value; last != nil && last.Doc == seen.Doc {
			seen.snapshot = last.snapshot
		} else if seen.snapshot, err = d.snapshot(ctx, seen.Doc); err != nil {
			if d.overtaken(ctx, seen.head, err) || !d.searched() && d.recovered(ctx, seen.head, err) {
				continue
			}
			return nil, err
		}
		if r.raw != nil || last != nil {
			d.store.heads.Store(d.name, seen)
		}
		return seen, nil
	}
}

// renew reads a remote head in the background before the cached one expires, so that steady readers never wait for it. If
// the head has moved or cannot be read, the cached one just expires, and the next reader reads the head itself.
func (d dataset) renew(ctx context.Context, last *seenHead) {
	var err error
	defer fault.Recover(&err)
	ctx, cancel := context.WithTimeout(ctx, headLifetime)
	defer cancel()
	epoch, now := d.store.driver.Epoch(), time.Now()
	r, err := getRecord[head](ctx, d.store.driver, headsTable, d.name)
	if err == nil && r.value.Doc == last.Doc {
		d.store.heads.CompareAndSwap(d.name, last, &seenHead{head: r.value, snapshot: last.snapshot, epoch: epoch, read: now})
	}
}

// refresh makes the next look at the head ask the driver. Writers must not act on a head that is a moment old.
func (d dataset) refresh() {
	if _, known := d.store.heads.Load(d.name); known {
		d.remember()
	}
}

// remember is like refresh, but also makes current cache the head of a dataset that does not exist yet. Only writers call
// it, as readers' mistyped names would pile up in the cache.
func (d dataset) remember() {
	d.store.heads.Store(d.name, &seenHead{snapshot: &Snapshot{dataset: d, root: noRoot}})
}

// overtaken reports whether err may only mean that what h points at has been swept since it was read.
func (d dataset) overtaken(ctx context.Context, h head, err error) bool {
	// A snapshot's own methods have already turned such damage into expiry.
	if kind := fault.KindOf(err); kind != fault.Corrupt && kind != fault.Expired {
		return false
	}
	now, err := d.readHead(ctx)
	return err == nil && now.value.Oldest > h.Oldest
}

// recovered tries to restore the head if err reports damage, and reports whether that led to a newer commit than h.
func (d dataset) recovered(ctx context.Context, h head, err error) bool {
	if fault.KindOf(err) != fault.Corrupt {
		return false
	}
	now, err := d.recoverHead(ctx)
	return err == nil && now.value.Commit > h.Commit
}

// history visits the commits that have not been swept, newest first, for as long as visit wants more.
func (d dataset) history(ctx context.Context, h head, visit func(at Blob, m *commit) (more bool)) error {
	for at := h.Doc; !at.IsZero(); {
		m, err := d.commit(ctx, at)
		if err != nil || !visit(at, m) || m.number <= h.Oldest {
			return err
		}
		at = m.parent
	}
	return nil
}

type pastKey struct {
	dataset string
	number  int64
}

type pastCommit struct {
	doc        Blob
	superseded moment
}

// pastSnapshot returns a snapshot before the newest one.
func (d dataset) pastSnapshot(ctx context.Context, h head, number int64) (*Snapshot, error) {
	key := pastKey{d.name, number}
	past, ok := d.store.past.Get(key)
	if !ok && number >= h.Oldest {
		err := d.history(ctx, h, func(_ Blob, m *commit) bool {
			if ok = m.number == number+1; ok {
				past = pastCommit{m.parent, m.time}
				d.store.past.Put(key, past, 0)
			}
			return !ok && !d.store.lapsed(m.time)
		})
		if err != nil {
			return nil, err
		}
	}
	if !ok || number < h.Oldest || d.store.lapsed(past.superseded) {
		return nil, d.expired(number)
	}
	return d.snapshot(ctx, past.doc)
}

func (d dataset) expired(number int64) error {
	return fault.Expired.Keyf("snapshot", "snapshot %d of dataset %q has expired, as a snapshot holds for at most %s after the next commit unless it has a tag: ask again for a new one",
		number, d.name, d.store.grace)
}
