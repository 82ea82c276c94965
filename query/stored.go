package query

import (
	"context"

	"isotach/admission"
	"isotach/store"
	"isotach/tiling"
)

// Whoever takes stored maps holds a list of them all, and one of them whole.
const maxStoredMaps, maxStoredMapBytes = 1 << 16, 8 << 20

// StoredMaps is an array whose planes are stored fields, whole and unchanged.
type StoredMaps struct {
	snapshot *store.Snapshot
	layout   tiling.Map
	fields   []*store.Field // by plane, nil for a gap
	largest  int64          // the bytes of a field
	feed     feed           // names them in errors
}

// StoredMaps returns the plan's array as it is stored, for a client that decodes it, or nil if values must be computed.
func (p *Plan) StoredMaps(ctx context.Context) (*StoredMaps, error) {
	c, ok := p.producers[0].(*cube)
	if !ok || p.table != nil || p.request.Part != nil || p.request.Shape == Coordinates || !c.isWholeMaps() || c.planes() == 0 || c.planes() > maxStoredMaps {
		return nil, nil
	}
	on := c.space.(*boxSpace).reach().layout
	maps := &StoredMaps{snapshot: c.view.Snapshot, layout: on, fields: make([]*store.Field, c.planes())}
	var jobs []*job
	plain := true
	err := c.visitJobs(ctx, p.units, func(j *job) {
		for i := range j.passes {
			plain = plain && maps.take(j, &j.passes[i])
		}
		jobs = append(jobs, j)
	})
	if err != nil || !plain {
		return nil, err
	}
	for _, j := range jobs {
		j.countReads()
	}
	maps.feed = feed{input: c.columns[0].inputs[0], fields: maps.fields}
	return maps, nil
}

func (c *cube) isWholeMaps() bool {
	box, isBox := c.space.(*boxSpace)
	if !isBox || box.present != nil || len(c.columns) > 1 || c.pooled != nil || c.calendar.over != nil || c.layout == seriesLayout {
		return false
	}
	column, w := c.columns[0], box.window
	return column.program == nil && len(column.inputs) == 1 && column.inputs[0].conversion.factor == 0 &&
		len(w.Rows) == box.grid.Rows() && len(w.Cols) == box.grid.Cols() && w.Cols[0] == 0
}

// take notes the fields of a pass, and reports whether they are its values.
func (m *StoredMaps) take(j *job, p *pass) bool {
	f, axes, lengths := &p.feeds[0], &j.slab.axes, j.lengths()
	if !f.recipes.direct || f.converts() || f.turning != nil || f.sampling.reach().layout != m.layout {
		return false
	}
	for i, stored := range f.fields {
		if stored != nil && (stored.MapBytes > maxStoredMapBytes || stored.Map.IsZero() && !isConstant(stored)) {
			return false
		}
		layer, moment := p.layers.from+i/p.samples.len(), p.samples.from+i%p.samples.len()
		within := [planeAxes]int{moment / axes[innerAxis].len(), layer / len(j.levels), layer % len(j.levels), moment % axes[innerAxis].len()}
		plane := 0
		for axis, length := range lengths {
			plane = plane*length + axes[axis].from + within[axis]
		}
		if m.fields[plane] = stored; stored != nil {
			m.largest = max(m.largest, stored.MapBytes)
		}
	}
	return true
}

// Each calls emit for each plane in order. The tiles are verified, and must not be changed.
func (m *StoredMaps) Each(ctx context.Context, emit func(*tiling.Encoded) error) error {
	release, err := admission.Reserve(ctx, 2*m.largest) // a field, and the message made of it
	if err != nil {
		return err
	}
	defer release()
	refs := make([]store.TileRef, m.layout.Tiles())
	for _, stored := range m.fields {
		var plane tiling.Encoded // all missing
		if stored != nil {
			plane.Coding = stored.Coding
		}
		if stored != nil && !stored.Map.IsZero() {
			for i := range refs {
				refs[i] = store.TileRef{Blob: stored.Map, Index: int32(i)}
			}
			plane.Tiles = make([][]byte, len(refs))
			admission.Of(ctx).Rest() // what follows is waiting, not work
			if err := m.snapshot.Tiles(ctx, refs, plane.Tiles); err != nil {
				return m.feed.nameField(err)
			}
		}
		if err := emit(&plane); err != nil {
			return err
		}
	}
	return nil
}
