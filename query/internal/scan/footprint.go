package scan

import (
	"isotach/internal/small"
	"isotach/query/internal/space"
	"isotach/query/request"
	"isotach/store"
	"isotach/tiling"
)

// footprint is some bands of a sampling in one layout. If series is zero, that is the map layout.
type footprint struct {
	sampling space.Sampling
	bands    small.Interval
	series   tiling.Series
}

// tileLists remembers which tiles lie under each footprint.
type tileLists struct {
	known   map[footprint][]int32
	scratch space.Chunk
	patches patchCuts
}

// under returns the tiles under a footprint, ascending.
func (l *tileLists) under(f footprint) []int32 {
	tiles, known := l.known[f]
	if known {
		return tiles
	}
	add := func(tile int) {
		if len(tiles) == 0 || tiles[len(tiles)-1] != int32(tile) {
			tiles = append(tiles, int32(tile))
		}
	}
	for i := range f.sampling.Count(f.bands) {
		cells := f.sampling.Chunk(i, f.bands, &l.scratch)
		if f.series == (tiling.Series{}) {
			for _, cut := range cells.Blocks {
				add(f.sampling.Reach().Layout.TileOf(cut.Row, cut.Col))
			}
			continue
		}
		for _, cut := range l.patches.of(cells) {
			add(f.series.TileOf(cut.row, cut.col))
		}
	}
	return l.remember(f, small.Distinct(tiles))
}

func (l *tileLists) remember(f footprint, tiles []int32) []int32 {
	// A long request goes through many bands and samplings, and seldom comes back to an old one.
	if l.known == nil || len(l.known) >= 1024 {
		l.known = map[footprint][]int32{}
	}
	l.known[f] = tiles
	return tiles
}

// eachBlob visits the maps and the segments that the fields are read from, each with its size and its number of tiles.
func (f *Scan) eachBlob(visit func(blob store.Blob, at footprint, bytes int64, tiles int)) {
	for _, row := range f.fromMap {
		visit(f.Fields[row].Map, footprint{sampling: f.Sampling, bands: f.Bands}, f.Fields[row].MapBytes, f.Sampling.Reach().Layout.Tiles())
	}
	for _, segment := range f.segments {
		visit(segment.Blob, footprint{f.Sampling, f.Bands, segment.Layout}, segment.Bytes, segment.Layout.Tiles())
	}
}

// TileCounter adds up what scans will read. It counts each field and segment once.
type TileCounter struct {
	Maps, Series request.Reading
	seen         map[seenKey]bool
	lists        tileLists
}

// seenKey names a blob, or with a stack and row, a field within one.
type seenKey struct {
	blob       store.Blob
	stack, row int32
}

func (c *TileCounter) isNew(key seenKey) bool {
	// Repeats are close together, so forgetting now and then keeps memory bounded at little cost.
	if c.seen == nil || len(c.seen) > 1<<20 {
		c.seen = map[seenKey]bool{}
	}
	seen := c.seen[key]
	c.seen[key] = true
	return !seen
}

// Add counts a scan.
func (c *TileCounter) Add(f *Scan) {
	f.eachBlob(func(blob store.Blob, at footprint, bytes int64, allTiles int) {
		if !c.isNew(seenKey{blob, -1, -1}) {
			return
		}
		to, tiles := &c.Series, int64(len(c.lists.under(at)))
		if at.series == (tiling.Series{}) {
			to = &c.Maps
			to.Fields++
		}
		to.Tiles, to.Bytes = to.Tiles+tiles, to.Bytes+bytes*tiles/int64(allTiles)
	})
	for _, segment := range f.segments {
		for _, stack := range segment.wanted {
			for _, rows := range stack.Rows {
				for row := rows.First; row < rows.First+rows.Count; row++ {
					if c.isNew(seenKey{segment.Blob, int32(stack.Stack), row}) {
						c.Series.Fields++
					}
				}
			}
		}
	}
}
