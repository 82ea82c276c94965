package query

import (
	"context"
	"slices"

	"isotach/store"
)

// maxBytesFetchedAhead bounds the tiles that are fetched ahead for one slab. A slab that needs more has
// so many fields that one tile of each makes a good batch.
const maxBytesFetchedAhead = 16 << 20

// lookahead fetches maps from a remote store whole, as soon as a slab is planned. Workers would
// ask for one tile after another, each a trip across the network.
type lookahead struct {
	box   *boxSpace
	tiles []int32 // those under the box, ascending
	// The fields of the slab being planned and of the one before, whose later bands it may be.
	current, previous map[store.Blob]fetched
	bytes             int64
}

// fetched is one field's tiles under the box.
type fetched struct {
	*fetch
	first int
}

// fetch is the tiles of some fields, field by field, once done is closed.
type fetch struct {
	numbers []int32
	tiles   [][]byte
	err     error
	done    chan struct{}
}

// newLookahead returns nil where there is nothing to gain.
func (c *cube) newLookahead() *lookahead {
	box, isBox := c.space.(*boxSpace)
	if !isBox || !c.view.Remote() {
		return nil
	}
	l := &lookahead{box: box}
	for _, down := range box.rows {
		for _, across := range box.cols {
			row, col := box.window.Rows[down.from]/blockSize, box.window.Cols[across.from]/blockSize
			l.tiles = append(l.tiles, int32(box.extent.layout.TileOf(int(row), int(col))))
		}
	}
	slices.Sort(l.tiles)
	l.tiles = slices.Compact(l.tiles)
	return l
}

// nextSlab lets go of the fields that the last slab did not use.
func (l *lookahead) nextSlab() {
	if l != nil {
		l.previous, l.current, l.bytes = l.current, map[store.Blob]fetched{}, 0
	}
}

// start fetches a job's maps in the background.
func (l *lookahead) start(ctx context.Context, j *job) {
	for i := 0; l != nil && i < len(j.passes); i++ {
		for k := range j.passes[i].feeds {
			l.startFeed(ctx, &j.passes[i].feeds[k])
		}
	}
}

func (l *lookahead) startFeed(ctx context.Context, f *feed) {
	bytes := l.bytes
	for _, row := range f.fromMap {
		bytes += f.fields[row].MapBytes * int64(len(l.tiles)) / int64(l.box.extent.layout.Tiles())
	}
	if len(f.fromMap) == 0 || bytes > maxBytesFetchedAhead {
		return
	}
	l.bytes, f.ahead = bytes, make([]fetched, len(f.fromMap))
	batch := &fetch{numbers: l.tiles, done: make(chan struct{})}
	var refs []store.TileRef
	for i, row := range f.fromMap {
		blob := f.fields[row].Map
		own, known := l.current[blob]
		if !known {
			own, known = l.previous[blob]
		}
		if !known {
			own = fetched{batch, len(refs)}
			for _, tile := range l.tiles {
				refs = append(refs, store.TileRef{Blob: blob, Index: tile})
			}
		}
		f.ahead[i], l.current[blob] = own, own
	}
	if batch.tiles = make([][]byte, len(refs)); len(refs) > 0 {
		go func() {
			defer close(batch.done)
			batch.err = f.view.Tiles(ctx, refs, batch.tiles)
		}()
	}
}

// mapTiles sets into[i] to one tile of the ith field that comes from the map layout.
func (w *worker) mapTiles(f *feed, tile int32, into [][]byte) error {
	if f.ahead == nil {
		refs := resize(&w.refs, len(f.fromMap))
		for i, row := range f.fromMap {
			refs[i] = store.TileRef{Blob: f.fields[row].Map, Index: tile}
		}
		return f.view.Tiles(w.ctx, refs, into)
	}
	at, _ := slices.BinarySearch(f.ahead[0].numbers, tile)
	for i, own := range f.ahead {
		select {
		case <-own.done:
		case <-w.ctx.Done():
			return context.Cause(w.ctx)
		}
		if own.err != nil {
			return own.err
		}
		into[i] = own.tiles[own.first+at]
	}
	return nil
}
