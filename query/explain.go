package query

import (
	"context"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"isotach/store"
	"isotach/tiling"
)

// Explanation says what a plan will read and return.
type Explanation struct {
	Snapshot []int64  `json:"snapshot"`
	Columns  []string `json:"columns"`
	Rows     int64    `json:"rows"`
	// Layout is "map", "series", "mixed", or "none" if only constant fields are read.
	Layout string `json:"layout"`
	Reading
	Map    Reading `json:"map"`
	Series Reading `json:"series"`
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

func (e *Explanation) String() string {
	text := fmt.Sprintf("snapshot: %s\nreturns:  %s rows of %s\nlayout:   %s\nreads:    %s\n",
		joinNumbers(e.Snapshot), humanize.Comma(e.Rows), strings.Join(e.Columns, ", "), e.Layout, e.Reading)
	if e.Layout == "mixed" {
		text += fmt.Sprintf("  map:    %s\n  series: %s\n", e.Map, e.Series)
	}
	return text
}

// Explain walks the plan without reading any values.
func (p *Plan) Explain(ctx context.Context) (*Explanation, error) {
	e := &Explanation{Snapshot: p.snapshots, Rows: p.Rows(), Layout: "none"}
	e.Columns = collect(p.producers[0].shape().outputs, func(out output) string { return out.name })
	counter := &tileCounter{e: e, seen: map[seenKey]bool{}, tiles: map[footprint]int64{}}
	if err := p.eachProducer(func(i int, units interval) error { return p.producers[i].visitJobs(ctx, units, counter.count) }); err != nil {
		return nil, err
	}
	e.Reading = Reading{e.Map.Fields + e.Series.Fields, e.Map.Tiles + e.Series.Tiles, e.Map.Bytes + e.Series.Bytes}
	switch {
	case e.Map.Fields > 0 && e.Series.Fields > 0:
		e.Layout = "mixed"
	case e.Map.Fields > 0:
		e.Layout = mapLayout
	case e.Series.Fields > 0:
		e.Layout = seriesLayout
	}
	return e, nil
}

// tileCounter counts each field and segment once.
type tileCounter struct {
	e       *Explanation
	seen    map[seenKey]bool
	tiles   map[footprint]int64
	scratch chunk
	patches patchCuts
}

// seenKey names a blob, or with a stack and row, a field within one.
type seenKey struct {
	blob       store.Blob
	stack, row int32
}

// footprint is a sampling in one layout: the map's, if series is zero.
type footprint struct {
	sampling sampling
	bands    interval
	series   tiling.Series
}

func (c *tileCounter) isNew(key seenKey) bool {
	// Repeats are close together, so forgetting now and then keeps memory bounded at little cost.
	if len(c.seen) > 1<<20 {
		clear(c.seen)
	}
	seen := c.seen[key]
	c.seen[key] = true
	return !seen
}

func (c *tileCounter) count(j *job) {
	add := func(to *Reading, tiles int64, bytes int64, allTiles int) {
		to.Tiles, to.Bytes = to.Tiles+tiles, to.Bytes+bytes*tiles/int64(allTiles)
	}
	for _, p := range j.passes {
		var feeds []*feed
		for i := range p.feeds {
			feeds = append(feeds, p.feeds[i].withPartner()...)
		}
		for _, f := range feeds {
			for _, row := range f.fromMap {
				if stored := f.fields[row]; c.isNew(seenKey{stored.Map, -1, -1}) {
					c.e.Map.Fields++
					add(&c.e.Map, c.touched(footprint{sampling: f.sampling, bands: j.slab.bands}), stored.MapBytes, f.sampling.reach().layout.Tiles())
				}
			}
			for _, read := range f.stacks {
				if segment := read.segment; c.isNew(seenKey{segment.Blob, -1, -1}) {
					add(&c.e.Series, c.touched(footprint{f.sampling, j.slab.bands, segment.Layout}), segment.Bytes, segment.Layout.Tiles())
				}
				for _, row := range read.frameRows {
					if c.isNew(seenKey{read.segment.Blob, int32(read.stack), row}) {
						c.e.Series.Fields++
					}
				}
			}
		}
	}
}

// touched returns the number of tiles under a footprint.
func (c *tileCounter) touched(f footprint) int64 {
	if n, known := c.tiles[f]; known {
		return n
	}
	tiles := map[int]bool{}
	for i := range f.sampling.count(f.bands) {
		cells := f.sampling.chunk(i, f.bands, &c.scratch)
		if f.series == (tiling.Series{}) {
			for _, cut := range cells.blocks {
				tiles[f.sampling.reach().layout.TileOf(cut.row, cut.col)] = true
			}
			continue
		}
		for _, cut := range c.patches.of(cells) {
			tiles[f.series.TileOf(cut.row, cut.col)] = true
		}
	}
	c.tiles[f] = int64(len(tiles))
	return c.tiles[f]
}
