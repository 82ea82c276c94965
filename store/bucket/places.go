package bucket

import (
	"context"
	"encoding/binary"
	"slices"
	"sync"

	"isotach/store"
	"isotach/store/internal/cache"
	"isotach/store/objectfile"
)

// placeCacheBytes is enough for a million tiles, which is some 50 GB of a store.
const placeCacheBytes = 20 << 20

const pageTiles = 64

// placeCache knows where objects have their tiles, from their indexes and from what the catalogue says.
type placeCache struct {
	pages *cache.Clock[pageKey, *page]
	// mutex guards what is in the pages.
	mutex sync.Mutex
}

type pageKey struct {
	object
	number int64
}

// page has the zero Place for a tile that it does not know.
type page [pageTiles]objectfile.Place

func (c *placeCache) put(o object, first int64, places []objectfile.Place) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for len(places) > 0 {
		key := pageKey{o, first / pageTiles}
		p, ok := c.pages.Get(key)
		if !ok {
			p = new(page)
			c.pages.Put(key, p, 16*pageTiles)
		}
		copied := copy(p[first%pageTiles:], places)
		first, places = first+int64(copied), places[copied:]
	}
}

// get returns nil unless it knows all the tiles.
func (c *placeCache) get(o object, indexes []int64) []objectfile.Place {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	places := make([]objectfile.Place, len(indexes))
	var p *page
	for i, index := range indexes {
		if i == 0 || index/pageTiles != indexes[i-1]/pageTiles {
			p, _ = c.pages.Get(pageKey{o, index / pageTiles})
		}
		if p == nil || index < 0 || p[index%pageTiles] == (objectfile.Place{}) {
			return nil
		}
		places[i] = p[index%pageTiles]
	}
	return places
}

// Directions implements store.BucketDriver. Each tile is two varints: its distance from the end of the
// previous tile's trailer, and its size.
func (d *Driver) Directions(ctx context.Context, dataset string, at store.Blob, tiles int) (directions []byte, err error) {
	o, indexes := object{dataset, at.Object}, make([]int64, tiles)
	for i := range indexes {
		indexes[i] = at.First + int64(i)
	}
	places, isOpen := d.written.get(o).promise(at.First, tiles)
	if !isOpen {
		places, _, err = d.locate(ctx, o, indexes)
	}
	var expected int64
	for _, p := range places {
		directions = binary.AppendUvarint(binary.AppendVarint(directions, p.Offset-expected), uint64(p.Size))
		expected = p.End() + objectfile.TrailerBytes
	}
	return directions, err
}

// promise returns the places that some tiles of an open object will have, or nil if they have not all been put. Once it
// has returned places, Close keeps the tiles in the order in which they were put.
func (f *file) promise(first int64, tiles int) (places []objectfile.Place, isOpen bool) {
	if f == nil {
		return nil, false
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.closed || first+int64(tiles) > int64(len(f.spooled)) {
		return nil, !f.closed
	}
	if places = slices.Clone(f.spooled[first:][:tiles]); slices.Contains(places, objectfile.Place{}) {
		return nil, true
	}
	f.keepsOrder = true
	return places, true
}

// Learn implements store.BucketDriver.
func (d *Driver) Learn(dataset string, at store.Blob, directions []byte) {
	places := make([]objectfile.Place, 0, len(directions)/3)
	for expected := int64(0); len(directions) > 0; {
		distance, n := binary.Varint(directions)
		if n <= 0 {
			return
		}
		size, m := binary.Uvarint(directions[n:])
		p := objectfile.Place{Offset: expected + distance, Size: uint32(size)}
		if m <= 0 || p.Offset < 0 || at.First < 0 {
			return
		}
		places, directions, expected = append(places, p), directions[n+m:], p.End()+objectfile.TrailerBytes
	}
	d.places.put(object{dataset, at.Object}, at.First, places)
}
