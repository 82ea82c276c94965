package store

import (
	"context"
	"errors"
	"maps"
	"strconv"
	"sync"
	"time"

	"isotach/fault"
	"isotach/field"
	"isotach/store/internal/catalog"
	"isotach/store/retention"
)

// Reads are counted in memory, and added to the store's records this long after the first.
const (
	recordReadsAfter   = 10 * time.Second
	recordReadsTimeout = time.Minute
)

// Visit is one request's use of a snapshot. It counts each run once. It is not safe for concurrent use.
type Visit struct {
	begun  bool
	first  field.Time
	others map[field.Time]bool
}

// CountsReads reports whether the dataset's policy rewards use.
func (s *Snapshot) CountsReads() bool {
	return s.settings.Retention.Adaptive() && s.store.readOnly == nil
}

// CountRead notes that a request takes values from a run. It does no I/O.
func (s *Snapshot) CountRead(v *Visit, run field.Time) {
	switch {
	case !s.CountsReads(), v.begun && (run == v.first || v.others[run]):
		return
	case !v.begun:
		v.begun, v.first = true, run
	case v.others == nil:
		v.others = map[field.Time]bool{run: true}
	default:
		v.others[run] = true
	}
	s.store.addReads(s.name, run, 1)
}

// readCounter holds the reads that are in no record yet.
type readCounter struct {
	recording sync.Mutex

	mutex   sync.Mutex
	pending map[string]map[field.Time]int64
	timer   *time.Timer
	closed  bool
}

func (s *Store) addReads(name string, run field.Time, reads int64) {
	c := &s.reads
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.closed {
		return
	}
	if c.pending == nil {
		c.pending = map[string]map[field.Time]int64{}
		// Reads that cannot be recorded stay pending, and the next Expire or Close reports why.
		c.timer = time.AfterFunc(recordReadsAfter, func() { _ = s.recordReads(context.Background(), false) })
	}
	runs := c.pending[name]
	if runs == nil {
		runs = map[field.Time]int64{}
		c.pending[name] = runs
	}
	runs[run] += reads
}

// recordReads adds the pending reads to the records. If last is set, no more reads are counted afterwards.
func (s *Store) recordReads(ctx context.Context, last bool) (err error) {
	c := &s.reads
	c.recording.Lock()
	defer c.recording.Unlock()
	c.mutex.Lock()
	pending := c.pending
	if c.pending, c.closed = nil, c.closed || last; pending != nil {
		c.timer.Stop()
	}
	c.mutex.Unlock()

	ctx, cancel := context.WithTimeout(ctx, recordReadsTimeout)
	defer cancel()
	for name, runs := range pending {
		err = errors.Join(err, dataset{s, name}.recordReads(ctx, runs))
		for run, reads := range runs {
			s.addReads(name, run, reads)
		}
	}
	return err
}

// runTally counts a run's reads in consecutive periods, of which the first begins at From.
type runTally struct {
	From moment `json:"from"`
	retention.Tally
}

// tallies is a record of a dataset's table of reads. It covers the runs that start within tallySpan.
type tallies map[field.Time]runTally

const tallySpan = field.Time(4 * field.Day)

func readsTable(dataset string) string { return "reads/" + dataset }

// tally returns a run's recorded reads, advanced to now. It ignores a record that began before the run was stored or the
// policy's period was set: that belongs to a removed run of the same time, or to periods of another length.
func (p *policy) tally(r *runEntry, recorded tallies, now moment) runTally {
	t := recorded[r.time]
	if from := max(r.stored, p.Since); t.From < from {
		t = runTally{From: from}
	}
	t.Tally = t.After(int64(now.Since(t.From) / p.Period))
	return t
}

// recordReads adds counts to the dataset's records. It deletes from counts what it has recorded or need not record, so
// the caller can retry the rest.
func (d dataset) recordReads(ctx context.Context, counts map[field.Time]int64) error {
	s, err := d.store.Snapshot(ctx, d.name, 0)
	if fault.KindOf(err) == fault.NotFound || err == nil && !s.CountsReads() {
		clear(counts)
		return nil
	} else if err != nil {
		return err
	}
	held, byRecord := catalog.Finder[runEntry]{Tree: *s.runTree()}, map[field.Time][]*runEntry{}
	for run := range counts {
		if r, err := held.Find(ctx, field.Key{Run: run}); err != nil {
			return err
		} else if r == nil {
			delete(counts, run)
		} else {
			byRecord[run/tallySpan] = append(byRecord[run/tallySpan], r)
		}
	}
	for key, runs := range byRecord {
		_, err := updateRecord(ctx, d.store.driver, readsTable(d.name), strconv.FormatInt(int64(key), 10), func(recorded *tallies) error {
			if *recorded == nil {
				*recorded = tallies{}
			}
			now := catalog.MomentOf(d.store.now())
			for _, r := range runs {
				t := s.settings.Retention.tally(r, *recorded, now)
				t.Current += counts[r.time]
				(*recorded)[r.time] = t
			}
			return nil
		})
		if err != nil {
			return err
		}
		for _, r := range runs {
			delete(counts, r.time)
		}
	}
	return nil
}

func (d dataset) readTallies(ctx context.Context) (tallies, error) {
	records, err := listRecords[tallies](ctx, d.store.driver, readsTable(d.name))
	all := tallies{}
	for _, r := range records {
		maps.Copy(all, r.value)
	}
	return all, err
}

// pruneTallies deletes the recorded reads of removed runs, and all of them if the policy no longer counts reads. A record
// that changes meanwhile is left for the next time.
func (s *Snapshot) pruneTallies(ctx context.Context) error {
	driver, table := s.store.driver, readsTable(s.name)
	found, err := driver.List(ctx, table)
	if err != nil {
		return err
	}
	held := catalog.Finder[runEntry]{Tree: *s.runTree()}
	for _, stored := range found {
		// A damaged record is dropped too, once nothing needs it.
		r, err := parseRecord[tallies](table, stored.Key, stored.Value)
		if err != nil && s.CountsReads() {
			return err
		}
		before := len(r.value)
		for run, t := range r.value {
			if entry, err := held.Find(ctx, field.Key{Run: run}); err != nil {
				return err
			} else if t.From <= s.time && (entry == nil || !s.CountsReads()) {
				delete(r.value, run)
			}
		}
		if len(r.value) == 0 {
			_, err = driver.Swap(ctx, table, r.key, r.raw, nil)
		} else if len(r.value) < before {
			_, err = r.swap(ctx, driver, r.value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
