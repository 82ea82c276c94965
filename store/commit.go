package store

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"isotach/fault"
	"isotach/field"
	"isotach/grid"
	"isotach/station"
	"isotach/store/internal/catalog"
)

// Commit makes the closed pieces part of the dataset, all at once and durably. If it fails, the dataset is
// as it was, and the write may be committed again or aborted. Repeating a Commit that succeeded returns its
// receipt again. Call BuildSeries afterwards.
func (w *Write) Commit(ctx context.Context, sealing Sealing) (Receipt, error) {
	if err := sealing.check(); err != nil {
		return Receipt{}, err
	}
	receipt, err := w.conclude(ctx, func() (Receipt, []ObjectID, error) {
		pieces, objects, err := w.readPieces(ctx)
		if err != nil {
			return Receipt{}, nil, err
		}
		return w.publishReceipt(ctx, objects, func(c *change) (Receipt, error) {
			m := merger{change: c, options: &w.options, pieces: pieces, grids: map[grid.ID]Blob{}}
			err := m.merge(ctx, sealing)
			return m.receipt, err
		})
	})
	if err == nil {
		// The commit stands even if these fail, and a sweep finishes the job.
		_ = w.discardUnclosed(ctx)
		_ = w.store.driver.Drop(context.WithoutCancel(ctx), piecesTable(w.ID()))
	}
	return receipt, err
}

// readPieces returns the manifest of each piece's last attempt, and the objects of all attempts.
func (w *Write) readPieces(ctx context.Context) (pieces []*manifest, objects []ObjectID, err error) {
	records, err := listRecords[[]attempt](ctx, w.store.driver, piecesTable(w.ID()))
	if err != nil {
		return nil, nil, err
	}
	for _, r := range records {
		for _, a := range r.value {
			objects = append(append(objects, a.Manifest.Object), a.Objects...)
		}
		m, err := w.readManifest(ctx, r.value[len(r.value)-1].Manifest)
		if err != nil {
			if _, over := w.readLease(ctx); over != nil {
				return nil, nil, over
			}
			return nil, nil, err
		}
		pieces = append(pieces, m)
	}
	// The list is only whole if nobody has ended the write and dropped it meanwhile.
	_, err = w.readLease(ctx)
	return pieces, objects, err
}

// merger adds a write's pieces to a dataset.
type merger struct {
	*change
	options *WriteOptions
	pieces  []*manifest
	grids   map[grid.ID]Blob
	// touched lists the runs that the write has fields for. A run appears once for each of its variables.
	touched   []field.Time
	receipt   Receipt
	inspector inspector
	// isBackdated is set once a field has come with its own time of publication.
	isBackdated bool
}

// incoming locates a staged field.
type incoming struct {
	key       field.Key
	piece     int32
	announced int32
	at        position
}

func (m *merger) merge(ctx context.Context, sealing Sealing) error {
	if err := m.options.suit(m.base); err != nil {
		return err
	}
	kind, schema, err := m.content()
	if err != nil {
		return err
	}
	m.applySettings(kind, schema)
	byVariable, err := m.sortFields()
	if err != nil {
		return err
	}
	if len(byVariable) == 0 && !m.base.exists() {
		return fault.Invalid.Errorf("there are no fields, reports or files to make dataset %q from", m.base.name)
	}
	for _, v := range m.next.variables.all {
		if fields := byVariable[v]; fields != nil {
			switch kind {
			case Stations:
				err = m.mergeParcels(ctx, v, fields, m.settleReports)
			case Files:
				err = m.mergeParcels(ctx, v, fields, m.settleFile)
			case Grids:
				err = m.mergeVariable(ctx, v, fields)
			}
			if err != nil {
				return err
			}
			m.receipt.Variables = append(m.receipt.Variables, kind.label(v))
		}
	}
	slices.Sort(m.receipt.Variables)
	slices.Sort(m.touched)
	runs := slices.DeleteFunc(slices.Compact(m.touched), func(run field.Time) bool { return run == field.Timeless })
	m.events = make([]Event, 0, 2*len(m.runs))
	for _, run := range runs {
		if r := m.runs[run]; r != nil {
			m.events = append(m.events, Event{Run: run, Kind: Grew, Fields: r.fields})
		}
	}
	sealer := m.newSealer(m.options, byVariable)
	if m.isBackdated {
		sealer.since = 0
	}
	m.receipt.Runs, err = sealer.sealRuns(ctx, runs, sealing)
	return err
}

// content returns the kind of data and the station schema that the dataset will have once the pieces are added.
func (m *merger) content() (kind Kind, schema station.Schema, err error) {
	schema = m.base.Stations()
	for _, piece := range m.pieces {
		if kind, err = joinKinds(kind, piece.kind); err == nil {
			schema, err = schema.Union(piece.stations)
		}
		if err != nil {
			return kind, schema, err
		}
	}
	kind = cmp.Or(kind, m.base.Kind())
	if kind != Grids {
		m.receipt.Kind = kind
	}
	return kind, schema, m.base.takes(kind)
}

func (m *merger) applySettings(kind Kind, schema station.Schema) {
	s := &m.next.settings
	s.Analysis = s.Analysis || m.options.Analysis
	s.Layouts = cmp.Or(m.options.Layouts, s.Layouts, Layouts{Map: true, Series: true})
	if kind != Grids {
		s.Holds, s.Stations, s.Analysis, s.Layouts = kind, schema, true, Layouts{Map: true}
	}
	if s.Attributes == nil {
		s.Attributes = map[string]string{}
	}
	maps.Copy(s.Attributes, m.options.Attributes)
	m.dirty = s.Layouts != m.base.Layouts() || !maps.Equal(s.Attributes, m.base.Attributes()) || !schema.Equal(m.base.Stations())
}

// sortFields sorts the staged fields by variable and key.
func (m *merger) sortFields() (map[*variable][]incoming, error) {
	byVariable := map[*variable][]incoming{}
	for i, piece := range m.pieces {
		m.receipt.Unchanged += piece.repeats
		// A variable is resolved at its first field, as the manifest also lists those whose fields were refused.
		resolved := make([]*variable, len(piece.variables))
		for page := range piece.pages {
			for at := (position{page: int32(page)}); int(at.offset) < len(piece.pages[page]); {
				s, end, err := piece.read(at)
				if err == nil && resolved[s.variable] == nil {
					source := piece.variables[s.variable]
					if resolved[s.variable], err = m.next.variables.resolve(source, m.options.Replace); err != nil {
						err = fmt.Errorf("%s: %w", piece.arrival(&variable{Variable: source}, s), err)
					}
				}
				if err != nil {
					return nil, err
				}
				v := resolved[s.variable]
				byVariable[v] = append(byVariable[v], incoming{s.key, int32(i), int32(s.ensembleSize), at})
				at.offset = end
			}
		}
	}
	m.dirty = m.dirty || m.next.variables.redescribed
	if count := len(m.next.variables.all); count > maxVariables {
		return nil, fault.TooLarge.Errorf("dataset %q would have %d variables, and the limit is %d", m.base.name, count, maxVariables)
	}
	for _, fields := range byVariable {
		slices.SortFunc(fields, func(a, b incoming) int {
			return cmp.Or(catalog.CompareKeys(a.key, b.key), cmp.Compare(a.piece, b.piece))
		})
	}
	return byVariable, nil
}

func (m *merger) mergeVariable(ctx context.Context, v *variable, fields []incoming) (err error) {
	held := &catalog.Finder[entry]{Tree: *m.base.fieldTree(v)}
	edit := held.Edit(m.out)
	var previous arrival
	for i, in := range fields {
		piece := m.pieces[in.piece]
		s, _, err := piece.read(in.at)
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		a := piece.arrival(v, s)
		s.units = a.units
		if i == 0 || previous.key.Run != a.key.Run {
			m.touched = append(m.touched, a.key.Run)
		} else if err := a.fits(previous); err != nil {
			return err
		}
		if i > 0 && previous.key == a.key {
			m.receipt.Unchanged++
			err = a.repeats(previous)
		} else {
			err = m.mergeField(ctx, v.id, a, s, held, edit)
		}
		if err != nil {
			return err
		}
		previous = a
	}
	v.fields, err = edit.Finish(ctx)
	return err
}

func (m *merger) mergeField(ctx context.Context, id variableID, a arrival, s *staged, held *catalog.Finder[entry], edit *catalog.Editor[entry]) error {
	if err := checkLead(a, m.next.settings.Analysis); err != nil {
		return err
	}
	old, same, err := judge(ctx, a, held, m.options.Replace)
	switch {
	case err != nil:
		return err
	case same && s.tiles.IsZero() && old.learns(s.hybrid) && (old.hybrid == nil || m.options.Replace):
		e := *old
		e.hybrid = s.hybrid
		m.receipt.Replaced++
		return m.putMended(ctx, id, old, e, edit)
	case same && (!s.tiles.IsZero() || m.options.Replace && s.constant()):
		return m.renew(ctx, id, old, s, a.grid, edit)
	case same:
		m.receipt.Unchanged++
		return nil
	case !s.inMapLayout():
		return m.base.changedMeanwhile(a)
	case old == nil:
		m.receipt.Added++
	default:
		m.receipt.Replaced++
	}
	return m.addVersion(ctx, id, entry{key: a.key, ensembleSize: s.ensembleSize, alongGrid: s.alongGrid, hybrid: s.hybrid, version: s.version}, old, a.grid, edit)
}

// changedMeanwhile is the error for a field or file that was staged without tiles, because the dataset already had the
// same values, and that has since been removed or replaced there.
func (d dataset) changedMeanwhile(what fmt.Stringer) error {
	return fault.Conflict.Errorf("%s was removed or replaced in dataset %q while this write was under way: write it again", what, d.name)
}

// addVersion puts an entry of one version into the dataset, on top of the old one if there is one.
func (m *merger) addVersion(ctx context.Context, id variableID, e entry, old *entry, on *grid.Grid, edit *catalog.Editor[entry]) error {
	run, err := m.editRun(ctx, e.key.Run)
	if err != nil {
		return err
	}
	published := m.time
	if on != nil && e.available != 0 {
		published, m.isBackdated = min(published, e.available), true
	}
	e.available = m.options.availability(e.key.Run, published)
	if next := e.version; old != nil {
		e.grid, e.version, e.replaced = old.grid, old.version, old.replaced
		e.replace(next)
	}
	if err := m.account(ctx, run, &e, old, on); err != nil {
		return err
	}
	run.note(id, &e, m.number)
	edit.Put(ctx, e)
	m.used[e.tiles.Object] = true
	m.receipt.Bytes += e.bytes
	return nil
}

// account updates the totals for e taking the place of old. If there is no old entry, it also stores e's grid, on, which
// is nil for reports and files.
func (m *merger) account(ctx context.Context, run *runEntry, e, old *entry, on *grid.Grid) (err error) {
	if old == nil && on != nil {
		e.grid, err = m.storeGrid(ctx, on)
		m.boundLead(e.key.Lead)
	}
	m.grow(run, e.count()-old.count(), e.size()-old.size())
	return err
}

// boundLead widens the bounds for a field that is about to be counted.
func (m *merger) boundLead(lead field.Seconds) {
	bounds := &m.next.leadBound
	if m.next.totals.Fields == 0 {
		bounds[0], bounds[1] = lead, lead
	}
	bounds[0], bounds[1] = min(bounds[0], lead), max(bounds[1], lead)
}
