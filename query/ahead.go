package query

import (
	"context"
	"slices"
	"sync"

	"isotach/admission"
	"isotach/store"
	"isotach/tiling"
)

// maxBytesFetchedAhead bounds the tiles that are fetched ahead for one slab. A slab that needs more has
// so many fields that one tile of each makes a good batch.
const maxBytesFetchedAhead = 16 << 20

// lookahead fetches maps from a remote store whole, as soon as a slab is planned. Workers would
// ask for one tile after another, each a trip across the network.
type lookahead struct {
	ctx      context.Context
	cancel   context.CancelFunc
	fetching sync.WaitGroup

	tiles map[sampling][]int32 // those under the map on each grid, ascending
	// The fields of the slab being planned and of the one before, whose later bands it may be.
	current, previous map[store.Blob]fetched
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
func (c *cube) newLookahead(ctx context.Context) *lookahead {
	if !c.view.Remote() || !c.space.geography().isMap() {
		return nil
	}
	l := &lookahead{tiles: map[sampling][]int32{}}
	l.ctx, l.cancel = context.WithCancel(ctx)
	return l
}

// stop ends the fetches that are under way and waits for them, as the store may be closed once the query has returned.
func (l *lookahead) stop() {
	if l != nil {
		l.cancel()
		l.fetching.Wait()
	}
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

// start fetches a slab's maps in the background, if there is memory to spare. It lets go of the fields that the last
// slab did not use.
func (l *lookahead) start(s *slab, jobs []*job) {
	if l == nil {
		return
	}
	l.previous, l.current = l.current, map[store.Blob]fetched{}
	var feeds []*feed
	var bytes int64
	most := min(maxBytesFetchedAhead, slabTarget(l.ctx))
	for _, j := range jobs {
		for i := range j.passes {
			for k := range j.passes[i].feeds {
				for _, f := range j.passes[i].feeds[k].withPartner() {
					if own := l.bytesOf(f); own > 0 && bytes+own <= most {
						feeds, bytes = append(feeds, f), bytes+own
					}
				}
			}
		}
	}
	if bytes > admission.Small && !admission.Of(l.ctx).TakeSpare(bytes) {
		return
	} else if bytes > admission.Small {
		s.fetchedAhead = bytes
	}
	for _, f := range feeds {
		l.startFeed(f)
	}
}

// bytesOf returns about the size of a feed's tiles under the map.
func (l *lookahead) bytesOf(f *feed) (bytes int64) {
	for _, row := range f.fromMap {
		bytes += f.fields[row].MapBytes
	}
	if bytes == 0 {
		return 0
	}
	return bytes * int64(len(l.tilesUnder(f.sampling))) / int64(f.sampling.reach().layout.Tiles())
}

func (l *lookahead) startFeed(f *feed) {
	tiles := l.tilesUnder(f.sampling)
	f.ahead = make([]fetched, len(f.fromMap))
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
		l.fetching.Go(func() {
			defer close(batch.done)
			defer recoverInto(&batch.err)
			batch.err = f.view.Tiles(l.ctx, refs, batch.tiles)
		})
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
