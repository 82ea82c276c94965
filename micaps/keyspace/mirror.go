package keyspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"isotach/fault"
	"isotach/field"
	"isotach/micaps"
	"isotach/query"
	"isotach/store"
)

// MirrorOptions say what to mirror, and whom to tell.
type MirrorOptions struct {
	// Source names the store. A mirror removes only what it wrote under the same name.
	Source string
	// Datasets, if empty, means all.
	Datasets []string
	// MaxBytes bounds a file in gzip, since Cassandra refuses large rows.
	MaxBytes int64
	// Changed is called for each dataset that needed work.
	Changed func(dataset string, did Mirrored)
	// Trouble is called for each file that could not be mirrored, and for each failure that Follow will retry. Calls may be
	// concurrent.
	Trouble func(error)
}

// Mirrored counts files.
type Mirrored struct {
	Written int `json:"written"`
	Removed int `json:"removed"`
	// Foreign counts the files that were left alone, because another writer has a file under their path.
	Foreign int `json:"foreign"`
	Failed  int `json:"failed"`
}

// Mirror keeps a keyspace in line with the view of a store. All that it needs to resume is in the keyspace.
type Mirror struct {
	MirrorOptions
	keyspace Keyspace
	store    *store.Store
	view     *micaps.View
	tables   map[string]bool
	// reached has the snapshot that each dataset was last mirrored at, or nil before the first time.
	reached map[string]*store.Snapshot
}

// NewMirror creates the tables that the keyspace lacks.
func NewMirror(ctx context.Context, k Keyspace, st *store.Store, engine *query.Engine, opts MirrorOptions) (*Mirror, error) {
	m := &Mirror{opts, k, st, micaps.NewView(st, engine), map[string]bool{}, map[string]*store.Snapshot{}}
	for _, table := range slices.Sorted(maps.Keys(schemas)) {
		if err := m.ensureTable(ctx, table, schemas[table]); err != nil {
			return nil, err
		}
	}
	// Datasets that were mirrored before are listed too, so that the files of a removed one are deleted.
	rows := k.query(filesTable, `SELECT DISTINCT source, dataset FROM $`).IterContext(ctx)
	for source, dataset := "", ""; rows.Scan(&source, &dataset); {
		if source == opts.Source {
			m.reached[dataset] = nil
		}
	}
	return m, failure(filesTable, rows.Close())
}

func (m *Mirror) ensureTable(ctx context.Context, table, schema string) (err error) {
	if !m.tables[table] && m.keyspace.Metadata.Tables[table] == nil {
		err = m.keyspace.exec(ctx, table, `CREATE TABLE IF NOT EXISTS $ `+schema)
	}
	m.tables[table] = err == nil
	return err
}

// Follow calls Sync until ctx ends.
func (m *Mirror) Follow(ctx context.Context) {
	const interval, longestWait = 250 * time.Millisecond, 30 * time.Second
	for wait := interval; ; {
		if err := m.Sync(ctx); err != nil && ctx.Err() == nil {
			wait = min(2*wait, longestWait)
			m.Trouble(fmt.Errorf("%w; trying again in %s", err, wait))
		} else {
			wait = interval
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
	}
}

// Sync mirrors what has changed since the last call. One dataset's failure does not hold up the others.
func (m *Mirror) Sync(ctx context.Context) (failures error) {
	names, err := m.store.Datasets(ctx)
	if err != nil {
		return err
	}
	names = slices.AppendSeq(slices.Clone(names), maps.Keys(m.reached))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if len(m.Datasets) > 0 && !slices.Contains(m.Datasets, name) {
			continue
		}
		if err := m.syncDataset(ctx, name); ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			failures = errors.Join(failures, fmt.Errorf("mirroring %s: %w", name, err))
		}
	}
	return failures
}

func (m *Mirror) syncDataset(ctx context.Context, name string) error {
	snapshot, err := m.store.Snapshot(ctx, name, 0)
	if fault.KindOf(err) == fault.NotFound {
		snapshot = nil
	} else if err != nil {
		return err
	}
	t := &transfer{Mirror: m, dataset: name}
	defer func() {
		if t.did != (Mirrored{}) {
			m.Changed(name, t.did)
		}
	}()
	for _, span := range m.changes(ctx, m.reached[name], snapshot) {
		if err := t.reconcile(ctx, snapshot, span); err != nil {
			return err
		}
	}
	if m.reached[name] = snapshot; snapshot == nil {
		delete(m.reached, name)
	}
	return nil
}

// changes returns the times whose files may differ between two snapshots.
func (m *Mirror) changes(ctx context.Context, before, now *store.Snapshot) (spans []micaps.Span) {
	everything := []micaps.Span{micaps.Always}
	switch {
	case before == nil || now == nil || !slices.Equal(before.Variables(), now.Variables()):
		return everything
	case before.Commit() == now.Commit():
		return nil
	}
	var reach field.Seconds
	if now.Analysis() {
		reach = micaps.LongestPeriod
	}
	for event, err := range m.store.Follow(ctx, now.Name(), before.Commit()) {
		if err != nil {
			return everything
		}
		if event.Kind == store.Reached && event.Commit >= now.Commit() {
			break
		}
		if event.Kind == store.Grew || event.Kind == store.Removed {
			spans = append(spans, micaps.Span{From: event.Run, To: event.Run.Add(reach)})
		}
	}
	slices.SortFunc(spans, func(a, b micaps.Span) int { return cmp.Compare(a.From, b.From) })
	var merged []micaps.Span
	for _, span := range spans {
		if last := len(merged) - 1; last >= 0 && span.From <= merged[last].To.Add(field.Hour) {
			merged[last].To = span.To
		} else {
			merged = append(merged, span)
		}
	}
	return merged
}
