package query

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"isotach/store"
	"isotach/tiling"
)

// footprint is some bands of a sampling in one layout: the map's, if series is zero.
type footprint struct {
	sampling sampling
	bands    interval
	series   tiling.Series
}

// tileLists remembers which tiles lie under each footprint.
type tileLists struct {
	known   map[footprint][]int32
	scratch chunk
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
	for i := range f.sampling.count(f.bands) {
		cells := f.sampling.chunk(i, f.bands, &l.scratch)
		if f.series == (tiling.Series{}) {
			for _, cut := range cells.blocks {
				add(f.sampling.reach().layout.TileOf(cut.row, cut.col))
			}
			continue
		}
		for _, cut := range l.patches.of(cells) {
			add(f.series.TileOf(cut.row, cut.col))
		}
	}
	return l.remember(f, distinct(tiles))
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
func (f *feed) eachBlob(visit func(blob store.Blob, at footprint, bytes int64, tiles int)) {
	for _, row := range f.fromMap {
		visit(f.fields[row].Map, footprint{sampling: f.sampling, bands: f.bands}, f.fields[row].MapBytes, f.sampling.reach().layout.Tiles())
	}
	for stacks := f.stacks; len(stacks) > 0; stacks = stacks[sameSegment(stacks):] {
		segment := stacks[0].segment
		visit(segment.Blob, footprint{f.sampling, f.bands, segment.Layout}, segment.Bytes, segment.Layout.Tiles())
	}
}

// Reading counts what is taken from the store. Bytes assumes tiles of their field's average size.
type Reading struct {
	Fields int64 `json:"fields"`
	Tiles  int64 `json:"tiles"`
	Bytes  int64 `json:"bytes"`
}

func (r Reading) String() string {
	return fmt.Sprintf("%s fields from %s tiles, about %s", humanize.Comma(r.Fields), humanize.Comma(r.Tiles), humanize.Bytes(uint64(r.Bytes)))
}

// tileCounter adds up what scans will read. It counts each field and segment once.
type tileCounter struct {
	maps, series Reading
	seen         map[seenKey]bool
	lists        tileLists
}

// seenKey names a blob, or with a stack and row, a field within one.
type seenKey struct {
	blob       store.Blob
	stack, row int32
}

func (c *tileCounter) isNew(key seenKey) bool {
	// Repeats are close together, so forgetting now and then keeps memory bounded at little cost.
	if c.seen == nil || len(c.seen) > 1<<20 {
		c.seen = map[seenKey]bool{}
	}
	seen := c.seen[key]
	c.seen[key] = true
	return !seen
}

// add counts a scan.
func (c *tileCounter) add(f *feed) {
	f.eachBlob(func(blob store.Blob, at footprint, bytes int64, allTiles int) {
		if !c.isNew(seenKey{blob, -1, -1}) {
			return
		}
		to, tiles := &c.series, int64(len(c.lists.under(at)))
		if at.series == (tiling.Series{}) {
			to = &c.maps
			to.Fields++
		}
		to.Tiles, to.Bytes = to.Tiles+tiles, to.Bytes+bytes*tiles/int64(allTiles)
	})
	for _, read := range f.stacks {
		for _, row := range read.frameRows {
			if c.isNew(seenKey{read.segment.Blob, int32(read.stack), row}) {
				c.series.Fields++
			}
		}
	}
}
