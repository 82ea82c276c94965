package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"isotach/store/internal/catalog"
	"isotach/tiling"
)

// Upkeep reads this many blobs at once, each in steps of about this size.
const (
	parallelBlobs = 8
	stepBytes     = 2 << 20
)

// storedField is a version of a field, with all that it takes to read and to name it.
type storedField struct {
	dataset
	variable *variable
	entry    *entry
	version  *version
}

func (f storedField) String() string {
	if f.version.pieces > 0 {
		return fmt.Sprintf("%s (%s)", Kind(f.variable.LevelType).label(f.variable), f.entry.key.Run)
	}
	return fmt.Sprintf("%s (%s)", f.variable.FullName(), f.entry.key)
}

// extent is a whole blob of tiles.
type extent struct {
	Blob
	tiles int
	bytes int64
}

func (f storedField) mapExtent(ctx context.Context) (extent, error) {
	if v := f.version; v.pieces > 0 {
		return extent{v.tiles, v.pieces, v.bytes}, nil
	}
	g, err := f.grid(ctx, f.entry.grid)
	if err != nil {
		return extent{}, err
	}
	return extent{f.version.tiles, tiling.NewMap(g.Rows(), g.Cols()).Tiles(), f.version.bytes}, nil
}

// seriesExtent reads the document of the field's segment, past the cache.
func (f storedField) seriesExtent(ctx context.Context) (extent, *segmentHeader, error) {
	at, h := f.version.series.segment, &segmentHeader{}
	if _, err := f.readDocument(ctx, at, catalog.SegmentDocument, h.code); err != nil {
		return extent{}, nil, err
	}
	return extent{at.Skip(1), h.layout.Tiles(), h.bytes}, h, nil
}

// readExtent visits verified tiles in order, past the cache. A tile is only valid during its visit. One that
// cannot be read comes with the error instead.
func (d dataset) readExtent(ctx context.Context, x extent, visit func(index int, tile []byte, err error) error) error {
	step := int(min(int64(x.tiles), max(1, stepBytes*int64(x.tiles)/max(x.bytes, 1))))
	refs, wanted, tiles := make([]TileRef, step), make([]int, step), make([][]byte, step)
	for first := 0; first < x.tiles; first += step {
		count := min(step, x.tiles-first)
		for i := range count {
			refs[i], wanted[i] = TileRef{x.Blob, int32(first + i)}, i
		}
		failure := d.readTiles(ctx, refs, wanted[:count], tiles)
		_, damaged := errors.AsType[*TileError](failure)
		for i := range count {
			if damaged {
				failure = d.readTiles(ctx, refs, wanted[i:i+1], tiles)
			}
			if err := visit(first+i, tiles[i], failure); err != nil {
				return err
			}
		}
	}
	return nil
}

// mover is a write that copies stored tiles, from this store or another, into new objects. It copies them in the
// background, without decoding them.
type mover struct {
	*Write
	// The layouts share no object, so that one can go without the other.
	maps, segments *packer
	group          *errgroup.Group
	working        context.Context
	bytes          int64
}

func (d dataset) newMover(ctx context.Context) (*mover, error) {
	w, err := d.begin(ctx, WriteOptions{})
	if err != nil {
		return nil, err
	}
	m := &mover{Write: w, maps: w.newPacker(), segments: w.newPacker()}
	m.group, m.working = errgroup.WithContext(ctx)
	m.group.SetLimit(parallelBlobs)
	return m, nil
}

// moveMap returns where a field's map tiles will be.
func (m *mover) moveMap(f storedField) (Blob, error) {
	x, err := f.mapExtent(m.working)
	if err != nil {
		return Blob{}, err
	}
	return m.move(f, m.maps, x)
}

// moveSegment returns where a field's segment will be.
func (m *mover) moveSegment(f storedField) (Blob, error) {
	x, header, err := f.seriesExtent(m.working)
	if err != nil {
		return Blob{}, fmt.Errorf("%s: %w", f, err)
	}
	body, err := catalog.Encode(header.code)
	if err != nil {
		return Blob{}, err
	}
	return m.move(f, m.segments, x, catalog.Wrap(catalog.SegmentDocument, body))
}

// move starts to copy an extent into a new blob, and returns that blob. Any documents become its first tiles.
func (m *mover) move(f storedField, to *packer, x extent, documents ...[]byte) (Blob, error) {
	ctx := m.working
	if err := ctx.Err(); err != nil {
		return Blob{}, err
	}
	room, err := to.reserve(ctx, f.entry.key.Run, len(documents)+x.tiles, x.bytes)
	for i := 0; err == nil && i < len(documents); i++ {
		err = room.put(ctx, i, documents[i])
	}
	if err != nil {
		return Blob{}, err
	}
	m.bytes += x.bytes
	m.group.Go(func() error {
		err := f.readExtent(ctx, x, func(index int, tile []byte, err error) error {
			if err != nil {
				return fmt.Errorf("%s: %w", f, err)
			}
			return cmp.Or(m.keepAlive(ctx), room.put(ctx, len(documents)+index, tile))
		})
		if err == nil {
			to.release(ctx, room)
		}
		return err
	})
	return room.Blob, nil
}

// finish waits for the tiles and commits a change that marks their objects as used. After a failure, its
// caller's or its own, it frees them instead.
func (m *mover) finish(ctx context.Context, failure error, apply func(*change) error) error {
	// A failure in the background is the cause of any that the caller met.
	err := cmp.Or(m.group.Wait(), failure)
	var objects []ObjectID
	for _, p := range []*packer{m.maps, m.segments} {
		if err == nil {
			var closed []ObjectID
			closed, err = p.close(ctx)
			objects = append(objects, closed...)
		}
	}
	if err != nil {
		return errors.Join(err, m.maps.discard(ctx), m.segments.discard(ctx), m.Abort(ctx))
	}
	if _, err = m.commitChange(ctx, objects, func(c *change) (Receipt, error) { return Receipt{}, apply(c) }); err != nil {
		return errors.Join(err, m.Abort(ctx))
	}
	return nil
}
