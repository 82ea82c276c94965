package exec

import (
	"context"
	"slices"

	"isotach/internal/admission"
	"isotach/internal/small"
	"isotach/query/internal/scan"
	"isotach/query/internal/space"
	"isotach/query/internal/stage"
	"isotach/store"
	"isotach/tiling"
)

const (
	// These bound the memory of StoredMaps: the number of planes that it lists, and the bytes of one plane's tiles.
	maxStoredMaps, maxStoredMapBytes = 1 << 16, 32 << 20
	// remoteBatchBytes is how much is fetched together from a store where each trip is slow.
	remoteBatchBytes = 16 << 20
	// If a map uses less than a third of the cells in its blocks, its plain values are smaller than those blocks.
	leastCellsPerBlock = tiling.BlockSize * tiling.BlockSize / 3
)

// StoredMaps is an array whose planes are cut out of stored fields, and at most converted to other units.
type StoredMaps struct {
	Layout tiling.Map
	// Rectangles are the parts of the grid that lie side by side in a plane.
	Rectangles []tiling.Rectangle
	// Largest is about the most bytes that the tiles of one plane have.
	Largest int64

	tiles     []int // those that the rectangles touch
	columns   []storedColumn
	converted bool
}

type storedColumn struct {
	scan.Scan // its Fields are by plane
	planes    []StoredPlane
}

// StoredPlane is a field with only the tiles that are wanted. Unless Factor is 0, its values are to be multiplied
// by that and added to Offset, as stats.Combine does.
type StoredPlane struct {
	tiling.Encoded
	Factor, Offset float64
}

// StoredMaps returns the cube as it is stored, or nil if values must be computed.
func (p *Program) StoredMaps(ctx context.Context) (*StoredMaps, error) {
	m := p.emptyStoredMaps()
	if m == nil {
		return nil, nil
	}
	plain := true
	err := p.rehearse(ctx, small.Interval{From: 0, To: p.Units()}, func(s *Slab, _ *stage.Job, fillings []*filling) {
		for g, f := range fillings {
			for _, b := range f.batches {
				for i, k := range b.Kernel.(*columnKernels).all {
					plain = plain && m.take(&m.columns[p.groups[g].columns[i]], p.Lengths(), s, k, f.planeOf[b.FirstRow:])
				}
			}
		}
	})
	if err != nil || !plain || m.Largest > min(maxStoredMapBytes, SlabTarget(ctx)) {
		return nil, err
	}
	for i := range m.columns {
		var visit store.Visit
		for _, stored := range m.columns[i].Fields {
			if stored != nil {
				m.columns[i].Snapshot.CountRead(&visit, stored.Run)
			}
		}
	}
	return m, nil
}

// emptyStoredMaps returns StoredMaps without fields yet, or nil if the cube's shape or stages mean that it must be computed.
func (p *Program) emptyStoredMaps() *StoredMaps {
	isComputed := func(c *stage.Column) bool { return len(c.Stage.Inputs()) > 0 }
	if slices.ContainsFunc(p.Columns, isComputed) || p.Planes()*len(p.Columns) > maxStoredMaps {
		return nil
	}
	m, cells, blocks := new(StoredMaps), 0, 0
	m.Layout, m.Rectangles = space.StoredRectangles(p.Space)
	for _, r := range m.Rectangles {
		m.tiles, cells, blocks = m.Layout.AppendTilesOf(m.tiles, r), cells+r.Cells(), blocks+r.Blocks()
	}
	if cells == 0 || cells < blocks*leastCellsPerBlock && cells < m.Layout.Rows*m.Layout.Cols {
		return nil
	}
	slices.Sort(m.tiles)
	m.tiles, m.columns = slices.Compact(m.tiles), make([]storedColumn, len(p.Columns))
	for i := range m.columns {
		m.columns[i].Fields, m.columns[i].planes = make([]*store.Field, p.Planes()), make([]StoredPlane, p.Planes())
	}
	return m
}

// take records the fields that a kernel reads for some planes of a slab. It reports false if the kernel does more than
// read and convert them, or if one has no map.
func (m *StoredMaps) take(column *storedColumn, lengths [stage.PlaneAxes]int, s *Slab, k stage.Kernel, planes []int32) bool {
	f, conversionOf := stage.ConvertedScan(k)
	if f == nil {
		return false
	}
	column.Snapshot, column.Variable = f.Snapshot, f.Variable
	for row, stored := range f.Fields {
		if stored == nil {
			continue
		}
		if stored.Map.IsZero() && !scan.IsConstant(stored) {
			return false
		}
		plane := 0
		for axis, at := range s.Position(int(planes[row])) {
			plane = plane*lengths[axis] + at
		}
		own := &column.planes[plane]
		column.Fields[plane], own.Coding = stored, stored.Coding
		own.Factor, own.Offset = conversionOf(row)
		m.converted = m.converted || own.Factor != 0
		m.Largest = max(m.Largest, stored.MapBytes*int64(len(m.tiles))/int64(m.Layout.Tiles()))
	}
	return true
}

// AreWholeFields reports whether the planes are the fields of one variable, whole and unchanged.
func (m *StoredMaps) AreWholeFields() bool {
	return len(m.columns) == 1 && !m.converted && m.Rectangles[0].Cells() == m.Layout.Rows*m.Layout.Cols
}

// Each calls emit for each plane of each column, in order. The tiles are verified, and only valid during the call.
func (m *StoredMaps) Each(ctx context.Context, emit func(*StoredPlane) error) error {
	for i := range m.columns {
		column, together := &m.columns[i], 1
		if column.Snapshot != nil && column.Snapshot.Remote() {
			together = int(max(1, min(remoteBatchBytes, SlabTarget(ctx))/max(1, m.Largest)))
		}
		if err := m.emitColumn(ctx, column, min(together, len(column.planes)), emit); err != nil {
			return err
		}
	}
	return nil
}

func (m *StoredMaps) emitColumn(ctx context.Context, column *storedColumn, together int, emit func(*StoredPlane) error) error {
	release, err := admission.Reserve(ctx, int64(together+1)*m.Largest) // the tiles, and a message made of them
	if err != nil {
		return err
	}
	defer release()
	var refs []store.TileRef
	byNumber := make([][]byte, m.Layout.Tiles())
	for first := 0; first < len(column.planes); first += together {
		fields := column.Fields[first:min(first+together, len(column.Fields))]
		refs = refs[:0]
		for _, stored := range fields {
			for i := 0; hasTiles(stored) && i < len(m.tiles); i++ {
				refs = append(refs, store.TileRef{Blob: stored.Map, Index: int32(m.tiles[i])})
			}
		}
		fetched := make([][]byte, len(refs))
		if admission.Of(ctx).Rest(); len(refs) > 0 { // what follows is waiting, not work
			if err := column.Snapshot.Tiles(ctx, refs, fetched); err != nil {
				return column.NameField(err)
			}
		}
		for i, stored := range fields {
			plane := column.planes[first+i]
			if hasTiles(stored) {
				for n, number := range m.tiles {
					byNumber[number] = fetched[n]
				}
				plane.Tiles, fetched = byNumber, fetched[len(m.tiles):]
			}
			if err := emit(&plane); err != nil {
				return err
			}
		}
	}
	return nil
}

func hasTiles(stored *store.Field) bool { return stored != nil && !stored.Map.IsZero() }
