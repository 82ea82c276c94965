package query

import (
	"context"
	"slices"

	"isotach/store"
	"isotach/tiling"
)

// maxBytesFetchedAhead bounds the tiles that are fetched ahead for one slab. A slab that needs more has
// so many fields that one tile of each makes a good batch.
const maxBytesFetchedAhead = 16 << 20

// lookahead fetches maps from a remote store whole, as soon as a slab is planned. Workers would
// ask for one tile after another, each a trip across the network.
type lookahead struct {
	tiles map[sampling][]int32 // those under the map on each grid, ascending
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
	if !c.view.Remote() || !c.space.geography().isMap() {
		return nil
	}
	return &lookahead{tiles: map[sampling][]int32{}}
}

func (l *lookahead) tilesUnder(on sampling) []int32 {
	tiles, known := l.tiles[on]
	if known {
		return tiles
	}
	add := func(row, col int32) {
		tiles = append(tiles, int32(on.reach().layout.TileOf(int(row/blockSize), int(col/blockSize))))
	}
	switch on := on.(type) {
	case *boxSpace:
		for _, down := range on.rows {
			for _, across := range on.cols {
				add(on.window.Rows[down.from], on.window.Cols[across.from])
			}
		}
	case *regridded:
		on.probe(add)
	}
	slices.Sort(tiles)
	l.tiles[on] = slices.Compact(tiles)
	return l.tiles[on]
}

// probe shows the source's cells under a lattice of the target's, two or more across a tile. That may miss a tile which is
// only grazed, but finding them all takes every weight, and those are made on all cores.
func (r *regridded) probe(visit func(row, col int32)) {
	steps := max(16, 2*max(r.source.Rows(), r.source.Cols())/(tiling.TileBlocks*blockSize))
	window := r.target.window
	window.Rows, window.Lats = spaced(window.Rows, steps), spaced(window.Lats, steps)
	window.Cols, window.Lons = spaced(window.Cols, steps), spaced(window.Lons, steps)
	lats, lons := make([]float64, len(window.Cols)), make([]float64, len(window.Cols))
	for row := range window.Rows {
		window.Positions(row, lats, lons)
		for col := range lats {
			if at := r.source.Nearest(lats[col], lons[col]); at.N > 0 {
				visit(at.Cells[0].Row, at.Cells[0].Col)
			}
		}
	}
}

// spaced goes from the first of a list to the last in at most some even steps.
func spaced[T any](all []T, steps int) []T {
	if len(all) <= steps {
		return all
	}
	some := make([]T, steps+1)
	for i := range some {
		some[i] = all[i*(len(all)-1)/steps]
	}
	return some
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
			for _, f := range j.passes[i].feeds[k].withPartner() {
				l.startFeed(ctx, f)
			}
		}
	}
}

func (l *lookahead) startFeed(ctx context.Context, f *feed) {
	if len(f.fromMap) == 0 {
		return
	}
	tiles, bytes := l.tilesUnder(f.sampling), l.bytes
	for _, row := range f.fromMap {
		bytes += f.fields[row].MapBytes * int64(len(tiles)) / int64(f.sampling.reach().layout.Tiles())
	}
	if len(tiles) == 0 || bytes > maxBytesFetchedAhead {
		return
	}
	l.bytes, f.ahead = bytes, make([]fetched, len(f.fromMap))
	batch := &fetch{numbers: tiles, done: make(chan struct{})}
	var refs []store.TileRef
	for i, row := range f.fromMap {
		blob := f.fields[row].Map
		own, known := l.current[blob]
		if !known {
			own, known = l.previous[blob]
		}
		if !known {
			own = fetched{batch, len(refs)}
			for _, tile := range tiles {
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
	at, coming := 0, false
	if f.ahead != nil {
		at, coming = slices.BinarySearch(f.ahead[0].numbers, tile)
	}
	if !coming {
		refs := resize(&w.refs, len(f.fromMap))
		for i, row := range f.fromMap {
			refs[i] = store.TileRef{Blob: f.fields[row].Map, Index: tile}
		}
		return f.view.Tiles(w.ctx, refs, into)
	}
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
