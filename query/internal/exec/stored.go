package exec

import (
	"context"

	"isotach/internal/admission"
	"isotach/internal/small"
	"isotach/query/internal/scan"
	"isotach/query/internal/space"
	"isotach/query/internal/stage"
	"isotach/store"
	"isotach/tiling"
)

// Whoever takes stored maps holds a list of them all, and one of them whole.
const maxStoredMaps, maxStoredMapBytes = 1 << 16, 8 << 20

// StoredMaps is an array whose planes are stored fields, whole and unchanged.
type StoredMaps struct {
	layout  tiling.Map
	fields  []*store.Field // by plane, nil for a gap
	largest int64          // the bytes of a field
	feed    scan.Scan      // names them in errors
}

// StoredMaps returns the cube's only column as it is stored, or nil if values must be computed.
func (p *Program) StoredMaps(ctx context.Context) (*StoredMaps, error) {
	layout, isWhole := space.StoredLayout(p.Space)
	if !isWhole || len(p.Columns) > 1 || len(p.Columns[0].Stage.Inputs()) > 0 || p.Planes() > maxStoredMaps {
		return nil, nil
	}
	maps, plain := &StoredMaps{layout: layout, fields: make([]*store.Field, p.Planes())}, true
	err := p.rehearse(ctx, small.Interval{From: 0, To: p.Units()}, func(s *Slab, _ *stage.Job, fillings []*filling) {
		for _, b := range fillings[0].batches {
			plain = plain && maps.take(p.Lengths(), s, stage.PlainScan(b.Kernel.(*columnKernels).Kernel), fillings[0].planeOf[b.FirstRow:])
		}
	})
	if err != nil || !plain {
		return nil, err
	}
	var visit store.Visit
	for _, stored := range maps.fields {
		if stored != nil {
			maps.feed.Snapshot.CountRead(&visit, stored.Run)
		}
	}
	maps.feed.Fields = maps.fields
	return maps, nil
}

// take notes the fields of a scan, and reports whether they are the values of some of a slab's planes.
func (m *StoredMaps) take(lengths [stage.PlaneAxes]int, s *Slab, f *scan.Scan, planes []int32) bool {
	if f == nil {
		return false
	}
	m.feed.Snapshot, m.feed.Variable = f.Snapshot, f.Variable
	for row, stored := range f.Fields {
		if stored == nil {
			continue
		}
		if stored.MapBytes > maxStoredMapBytes || stored.Map.IsZero() && !scan.IsConstant(stored) {
			return false
		}
		plane := 0
		for axis, at := range s.Position(int(planes[row])) {
			plane = plane*lengths[axis] + at
		}
		m.fields[plane], m.largest = stored, max(m.largest, stored.MapBytes)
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
			if err := m.feed.Snapshot.Tiles(ctx, refs, plane.Tiles); err != nil {
				return m.feed.NameField(err)
			}
		}
		if err := emit(&plane); err != nil {
			return err
		}
	}
	return nil
}
