package query

import (
	"cmp"
	"fmt"
	"slices"

	"isotach/field"
	"isotach/grid"
	"isotach/internal/small"
	"isotach/store"
)

// storedOrigin takes a variable's fields from the store. It turns winds, and interpolates to the places asked for.
type storedOrigin struct {
	*source
	layout string
	// turnWinds is unset for winds="grid".
	turnWinds bool
	// scattered is as in readStage.
	scattered bool
}

// newStoredOrigin finds at once, and not in mid-stream, a wind that cannot be turned.
func newStoredOrigin(s *source, layout, winds string, scattered bool) (origin, error) {
	o := &storedOrigin{s, layout, winds != gridWinds, scattered}
	if o.turnWinds && s.alongGrid {
		return o, s.findPartner()
	}
	return o, nil
}

func (o *storedOrigin) inputs() []stage     { return nil }
func (o *storedOrigin) grids() []*grid.Grid { return o.source.grids }

func (o *storedOrigin) orientation() (alongGrid, alongEarth bool) {
	return o.alongGrid && !o.turnWinds, o.alongEarth
}

func (o *storedOrigin) String() string {
	text := fmt.Sprintf("read %s of %s", o.fullName, o.view.Name())
	if o.pinned {
		text += " at level " + o.level.String()
	}
	if o.view.pairing != nil {
		text += ", " + o.view.pairing.String()
	}
	if o.turnWinds && o.alongGrid {
		text += ", turned to east and north"
	}
	return text
}

// storedKernel has a row for each of some fields. Those on each grid are read together.
type storedKernel struct {
	fields  []*store.Field // nil for a gap
	onGrids []gridScan
	kind    field.Kind
	bands   interval
}

type gridScan struct {
	*feed
	turning *turning // nil unless some are winds to be turned
}

func (o *storedOrigin) prepare(j *job, want selection, spans []*span) (kernel, error) {
	k := &storedKernel{fields: o.findFields(want.layers, spans), kind: o.Kind, bands: want.bands}
	var room [1]*grid.Grid
	grids := room[:0]
	for _, s := range spans {
		if s != nil {
			grids = withGrid(grids, s.holding.Grid)
		}
	}
	for _, g := range grids {
		on, err := want.space.on(j.ctx, g, o.Kind == field.Category)
		if err != nil {
			return nil, err
		}
		own, fields := spans, k.fields
		if len(grids) > 1 || on == nil {
			own = spansOn(g, spans)
			fields = o.findFields(want.layers, own)
		}
		if on == nil {
			k.leaveOut(fields)
			continue
		}
		next := gridScan{feed: o.newScan(j, want, on, fields)}
		if o.turnWinds && !g.IsRectilinear() {
			if next.turning, err = o.planTurning(j, want, next.feed, own); err != nil {
				return nil, err
			}
		}
		k.onGrids = append(k.onGrids, next)
	}
	o.countReads(j, spans)
	return k, nil
}

func (o *storedOrigin) newScan(j *job, want selection, on sampling, fields []*store.Field) *feed {
	f := &feed{snapshot: o.view.snapshot, variable: o.fullName, sampling: on, bands: want.bands, fields: fields}
	f.chooseLayouts(o.layout, want.members)
	j.addScan(f)
	return f
}

// countReads tells the store from which runs values are taken, for the sake of their retention.
func (o *storedOrigin) countReads(j *job, spans []*span) {
	if j.dry || !o.view.snapshot.CountsReads() {
		return
	}
	var last *store.Holding
	for _, s := range spans {
		if s != nil && s.holding != last {
			last = s.holding
			o.view.snapshot.CountRead(&o.view.visit, last.Run)
		}
	}
}

func spansOn(g *grid.Grid, spans []*span) []*span {
	return collect(spans, func(s *span) *span {
		if s != nil && sameGrid(s.holding.Grid, g) {
			return s
		}
		return nil
	})
}

// findFields returns layers by spans.
func (o *storedOrigin) findFields(layers []layer, spans []*span) []*store.Field {
	fields, indexes := make([]*store.Field, len(layers)*len(spans)), make([]struct{ member, level int }, len(layers))
	members, levels := o.hasMembers(), !o.SingleLevel || o.pinned
	var last *store.Holding
	for k, stored := range spans {
		if stored == nil {
			continue
		}
		holding := stored.holding
		// Runs that are alike share their axes.
		if last == nil || &holding.Members[0] != &last.Members[0] || &holding.Levels[0] != &last.Levels[0] {
			for i, l := range layers {
				if members {
					indexes[i].member = locate(holding.Members, l.member, i, cmp.Compare)
				}
				if levels {
					indexes[i].level = locate(holding.Levels, l.level, i, field.Level.Compare)
				}
			}
		}
		last = holding
		for i, at := range indexes {
			if at.member >= 0 && at.level >= 0 {
				fields[i*len(spans)+k] = holding.Field(at.member, at.level, stored.step)
			}
		}
	}
	return fields
}

// locate returns where a value lies among sorted ones, or -1. It tries a guess first.
func locate[T comparable](sorted []T, value T, guess int, compare func(T, T) int) int {
	if guess < len(sorted) && sorted[guess] == value {
		return guess
	}
	if at, found := slices.BinarySearchFunc(sorted, value, compare); found {
		return at
	}
	return -1
}

// leaveOut turns some of the kernel's fields into gaps.
func (k *storedKernel) leaveOut(fields []*store.Field) {
	for row, stored := range fields {
		if stored != nil {
			k.fields[row] = nil
		}
	}
}

func (k *storedKernel) markStored(rows []bool) {
	for row, stored := range k.fields {
		rows[row] = stored != nil
	}
}

func (k *storedKernel) eval(w *worker, chunk int, dst []float32) error {
	if len(k.onGrids) == 0 {
		small.Fill(dst, missing)
		return nil
	}
	if err := k.read(w, &k.onGrids[0], chunk, dst); err != nil || len(k.onGrids) == 1 {
		return err
	}
	others, n := w.borrow(len(dst)), len(dst)/len(k.fields)
	for i := 1; i < len(k.onGrids); i++ {
		if err := k.read(w, &k.onGrids[i], chunk, others); err != nil {
			return err
		}
		for row, stored := range k.onGrids[i].fields {
			if stored != nil {
				copy(dst[row*n:], others[row*n:][:n])
			}
		}
	}
	return nil
}

func (k *storedKernel) read(w *worker, s *gridScan, chunk int, dst []float32) error {
	c, cells := s.sampling.chunk(chunk, k.bands, &w.chunk), dst
	if c.interpolates() {
		cells = w.borrow(len(s.fields) * c.cells)
	}
	err := w.readCells(s.feed, c, cells)
	if err == nil && s.turning != nil {
		err = s.turning.turn(w, c, cells)
	}
	if err == nil && c.interpolates() {
		c.interpolate(dst, cells, len(s.fields), k.kind)
	}
	return err
}

// readCells fills a row for each of a scan's fields with a chunk's cells, as they are stored.
func (w *worker) readCells(f *feed, c *chunk, cells []float32) error {
	return w.reader.read(w.ctx, f, &w.keep(f).tiles, c, cells)
}

// decodeInto decodes a chunk straight into the rows of a map, if the kernel only reads and the chunk is a whole block.
func (w *worker) decodeInto(k kernel, chunk int, into func(row int) []float32) (done bool, err error) {
	f := plainScan(k)
	if f == nil || w.ctx.Err() != nil {
		return false, nil
	}
	return w.reader.readInto(w.ctx, f, &w.keep(f).tiles, f.sampling.chunk(chunk, f.bands, &w.chunk), into)
}
