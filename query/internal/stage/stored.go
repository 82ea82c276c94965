package stage

import (
	"cmp"
	"fmt"
	"slices"

	"isotach/field"
	"isotach/grid"
	"isotach/internal/small"
	"isotach/query/internal/scan"
	"isotach/query/internal/space"
	"isotach/query/internal/timeline"
	"isotach/query/request"
	"isotach/query/stats"
	"isotach/store"
)

// storedOrigin takes a variable's fields from the store. It turns winds, and interpolates to the places asked for.
type storedOrigin struct {
	*timeline.Source
	layout string
	// turnWinds is unset for winds="grid".
	turnWinds bool
	// scattered is as in readStage.
	scattered bool
}

// NewStoredOrigin returns the origin of a stored variable. It refuses a wind that cannot be turned now, and not in mid-stream.
func NewStoredOrigin(s *timeline.Source, layout, winds string, scattered bool) (Origin, error) {
	o := &storedOrigin{s, layout, winds != request.GridWinds, scattered}
	if o.turnWinds && s.AlongGrid {
		return o, s.FindPartner()
	}
	return o, nil
}

func (o *storedOrigin) Inputs() []Stage     { return nil }
func (o *storedOrigin) Grids() []*grid.Grid { return o.Source.Grids }

func (o *storedOrigin) orientation() (alongGrid, alongEarth bool) {
	return o.AlongGrid && !o.turnWinds, o.AlongEarth
}

func (o *storedOrigin) String() string {
	text := fmt.Sprintf("read %s of %s", o.FullName, o.View.Name())
	if o.Pinned {
		text += " at level " + o.Level.String()
	}
	if o.View.Pairing != nil {
		text += ", " + o.View.Pairing.String()
	}
	if o.turnWinds && o.AlongGrid {
		text += ", turned to east and north"
	}
	return text
}

// storedKernel has a row for each of some fields. Those on each grid are read together.
type storedKernel struct {
	fields  []*store.Field // nil for a gap
	onGrids []gridScan
	kind    field.Kind
	bands   small.Interval
}

type gridScan struct {
	*scan.Scan
	turning *turning // nil unless some are winds to be turned
}

func (o *storedOrigin) Prepare(j *Job, want Selection, spans []*timeline.StoredPeriod) (Kernel, error) {
	k := &storedKernel{fields: o.findFields(want.Layers, spans), kind: o.Kind, bands: want.Bands}
	var room [1]*grid.Grid
	grids := room[:0]
	for _, s := range spans {
		if s != nil {
			grids = grid.With(grids, s.Holding.Grid)
		}
	}
	for _, g := range grids {
		on, err := want.Space.On(j.Ctx, g, o.Kind == field.Category)
		if err != nil {
			return nil, err
		}
		own, fields := spans, k.fields
		if len(grids) > 1 || on == nil {
			own = spansOn(g, spans)
			fields = o.findFields(want.Layers, own)
		}
		if on == nil {
			k.leaveOut(fields)
			continue
		}
		next := gridScan{Scan: o.newScan(j, want, on, fields)}
		if o.turnWinds && !g.IsRectilinear() {
			if next.turning, err = o.planTurning(j, want, next.Scan, own); err != nil {
				return nil, err
			}
		}
		k.onGrids = append(k.onGrids, next)
	}
	o.countReads(j, spans)
	return k, nil
}

func (o *storedOrigin) newScan(j *Job, want Selection, on space.Sampling, fields []*store.Field) *scan.Scan {
	f := &scan.Scan{Snapshot: o.View.Snapshot, Variable: o.FullName, Sampling: on, Bands: want.Bands, Fields: fields}
	f.ChooseLayouts(o.layout, want.Members)
	j.addScan(f)
	return f
}

// countReads tells the store which runs are read, because its retention policy may depend on that.
func (o *storedOrigin) countReads(j *Job, spans []*timeline.StoredPeriod) {
	if j.Dry || !o.View.Snapshot.CountsReads() {
		return
	}
	var last *store.Holding
	for _, s := range spans {
		if s != nil && s.Holding != last {
			last = s.Holding
			o.View.Snapshot.CountRead(&o.View.Visit, last.Run)
		}
	}
}

func spansOn(g *grid.Grid, spans []*timeline.StoredPeriod) []*timeline.StoredPeriod {
	return small.Collect(spans, func(s *timeline.StoredPeriod) *timeline.StoredPeriod {
		if s != nil && grid.Same(s.Holding.Grid, g) {
			return s
		}
		return nil
	})
}

// findFields returns the field of each layer and stored period, layer by layer. It has nil where none is stored.
func (o *storedOrigin) findFields(layers []layer, spans []*timeline.StoredPeriod) []*store.Field {
	fields, indexes := make([]*store.Field, len(layers)*len(spans)), make([]struct{ member, level int }, len(layers))
	members, levels := o.HasMembers(), !o.SingleLevel || o.Pinned
	var last *store.Holding
	for k, stored := range spans {
		if stored == nil {
			continue
		}
		holding := stored.Holding
		// Runs with the same members and levels share those slices, so the indexes need not be looked up again.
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
				fields[i*len(spans)+k] = holding.Field(at.member, at.level, stored.Step)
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

func (k *storedKernel) MarkStored(rows []bool) {
	for row, stored := range k.fields {
		rows[row] = stored != nil
	}
}

func (k *storedKernel) Eval(w *Worker, chunk int, dst []float32) error {
	if len(k.onGrids) == 0 {
		small.Fill(dst, stats.Missing)
		return nil
	}
	if err := k.read(w, &k.onGrids[0], chunk, dst); err != nil || len(k.onGrids) == 1 {
		return err
	}
	others, n := w.Borrow(len(dst)), len(dst)/len(k.fields)
	for i := 1; i < len(k.onGrids); i++ {
		if err := k.read(w, &k.onGrids[i], chunk, others); err != nil {
			return err
		}
		for row, stored := range k.onGrids[i].Fields {
			if stored != nil {
				copy(dst[row*n:], others[row*n:][:n])
			}
		}
	}
	return nil
}

func (k *storedKernel) read(w *Worker, s *gridScan, chunk int, dst []float32) error {
	c, cells := s.Sampling.Chunk(chunk, k.bands, &w.chunk), dst
	if c.Interpolates() {
		cells = w.Borrow(len(s.Fields) * c.Cells)
	}
	err := w.readCells(s.Scan, c, cells)
	if err == nil && s.turning != nil {
		err = s.turning.turn(w, c, cells)
	}
	if err == nil && c.Interpolates() {
		c.Interpolate(dst, cells, len(s.Fields), k.kind)
	}
	return err
}

// readCells fills a row for each of a scan's fields with a chunk's cells, as they are stored.
func (w *Worker) readCells(f *scan.Scan, c *space.Chunk, cells []float32) error {
	return w.reader.Read(w.ctx, f, &w.keep(f).tiles, c, cells)
}

// DecodeInto decodes a chunk straight into the rows of a map, if the kernel only reads and the chunk is a whole block.
func (w *Worker) DecodeInto(k Kernel, chunk int, into func(row int) []float32) (done bool, err error) {
	f := PlainScan(k)
	if f == nil || w.ctx.Err() != nil {
		return false, nil
	}
	return w.reader.ReadInto(w.ctx, f, &w.keep(f).tiles, f.Sampling.Chunk(chunk, f.Bands, &w.chunk), into)
}
