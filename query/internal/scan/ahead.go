package scan

import (
	"context"
	"slices"
	"sync"

	"isotach/fault"
	"isotach/internal/admission"
	"isotach/internal/small"
	"isotach/query/internal/space"
	"isotach/store"
	"isotach/tiling"
)

// Lookahead fetches all the tiles of a slab from a remote store together, as soon as the slab is planned. Workers would
// ask for one tile after another, each a trip across the network. Its zero value is ready for use.
type Lookahead struct {
	cancel   context.CancelFunc
	ctx      context.Context
	fetching sync.WaitGroup

	lists tileLists
	// These are the fetches for the slab being planned and for the one before. Slabs that are bands of one map share them.
	current, previous map[fetchKey]fetched
	// kept is what the account has been charged for tiles that outlast the slab which fetched them.
	kept int64
}

type fetchKey struct {
	blob store.Blob
	footprint
}

// fetched is some tiles of one map or segment. They follow one another in a fetch.
type fetched struct {
	*fetch
	first   int
	numbers []int32
}

// fetch is the tiles of one call to a store, once done is closed.
type fetch struct {
	refs  []store.TileRef
	tiles [][]byte
	err   error
	done  chan struct{}
}

// Stop ends the fetches that are under way and waits for them, as the store may be closed once the query has returned.
func (l *Lookahead) Stop() {
	if l.cancel != nil {
		l.cancel()
		l.fetching.Wait()
		admission.Of(l.ctx).Give(l.kept)
	}
}

// listFor returns the tiles to fetch. For the map layout, those are the tiles of all bands, as later slabs will want the rest.
func (l *Lookahead) listFor(at footprint) (footprint, []int32) {
	isSeries := at.series != (tiling.Series{})
	if !isSeries {
		at.bands = small.Interval{From: 0, To: at.sampling.Reach().Bands}
	}
	guess, isCostly := at.sampling.(space.TileGuesser)
	if !isCostly {
		return at, l.lists.under(at)
	}
	tiles, known := l.lists.known[at]
	if !known && !isSeries {
		tiles = l.lists.remember(at, guess.GuessTiles())
	}
	return at, tiles
}

// Start fetches the tiles of a slab's scans in the background, up to the limit most, in bytes, and only if the budget
// can spare the memory. It returns what it has charged to the budget.
func (l *Lookahead) Start(ctx context.Context, scans []*Scan, most int64) (charged int64) {
	var chosen []*Scan
	var bytes, reused int64
	counted := map[fetchKey]bool{}
	for _, f := range scans {
		if !f.Snapshot.Remote() {
			continue
		}
		var own, known int64
		f.eachBlob(func(blob store.Blob, at footprint, size int64, allTiles int) {
			if at, tiles := l.listFor(at); !counted[fetchKey{blob, at}] {
				counted[fetchKey{blob, at}] = true
				part := size * int64(len(tiles)) / int64(allTiles)
				if own += part; l.current[fetchKey{blob, at}].fetch != nil {
					known += part
				}
			}
		})
		if bytes+reused+own > most { // the other scans fetch their tiles as they need them, many fields at a time
			break
		}
		chosen, bytes, reused = append(chosen, f), bytes+own-known, reused+known
	}
	if more := reused - l.kept; more > admission.Small && admission.Of(ctx).TakeSpare(more) {
		l.kept = reused
	}
	if bytes > admission.Small {
		if charged = bytes; !admission.Of(ctx).TakeSpare(bytes) {
			return 0
		}
	}
	if len(chosen) > 0 {
		l.fetchAll(ctx, chosen)
	}
	return charged
}

func (l *Lookahead) fetchAll(ctx context.Context, scans []*Scan) {
	if l.cancel == nil {
		l.ctx, l.cancel = context.WithCancel(ctx)
	}
	l.previous, l.current = l.current, map[fetchKey]fetched{}
	fetches := map[*store.Snapshot]*fetch{}
	for _, f := range scans {
		if fetches[f.Snapshot] == nil {
			fetches[f.Snapshot] = &fetch{done: make(chan struct{})}
		}
		f.ahead = map[store.Blob]fetched{}
		f.eachBlob(func(blob store.Blob, at footprint, _ int64, _ int) {
			at, tiles := l.listFor(at)
			key := fetchKey{blob, at}
			own, known := l.current[key]
			if !known {
				own, known = l.previous[key]
			}
			if next := fetches[f.Snapshot]; !known {
				own = fetched{next, len(next.refs), tiles}
				for _, tile := range tiles {
					next.refs = append(next.refs, store.TileRef{Blob: blob, Index: tile})
				}
			}
			f.ahead[blob], l.current[key] = own, own
		})
	}
	for snapshot, next := range fetches {
		if next.tiles = make([][]byte, len(next.refs)); len(next.refs) > 0 {
			l.fetching.Go(func() {
				defer close(next.done)
				defer fault.Recover(&next.err)
				next.err = snapshot.Tiles(l.ctx, next.refs, next.tiles)
			})
		}
	}
}

// fetch sets into[i] to the tile refs[i]. It waits for those that are on their way.
func (f *Scan) fetch(ctx context.Context, refs []store.TileRef, into [][]byte) error {
	for i, ref := range refs {
		own := f.ahead[ref.Blob]
		at, coming := slices.BinarySearch(own.numbers, ref.Index)
		if !coming {
			return f.Snapshot.Tiles(ctx, refs[i:], into[i:])
		}
		select {
		case <-own.done:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		if own.err != nil {
			return own.err
		}
		into[i] = own.tiles[own.first+at]
	}
	return nil
}
