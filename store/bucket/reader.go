package bucket

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"

	"isotach/fault"
	"isotach/internal/buckets"
	"isotach/store"
	"isotach/store/objectfile"
)

const (
	// Tiles that are at most gapBytes apart are asked for as one range: a request costs about as much as that many bytes.
	// One connection is slower than several, so a range has at most rangeBytes.
	gapBytes, rangeBytes = 32 << 10, 2 << 20
	// maxBytesInFlight bounds the ranges that are on their way. A small one counts as leastWeight, which bounds their number.
	maxBytesInFlight, leastWeight = 64 << 20, 256 << 10
	// startBytes of an object are read to learn its size, and are all of a small one.
	startBytes = 256 << 10
)

// Read implements store.Driver.
func (d *Driver) Read(ctx context.Context, dataset string, id store.ObjectID, indexes []int64, into [][]byte) error {
	if err := ctx.Err(); err != nil || len(indexes) == 0 {
		return err
	}
	o := object{dataset, id}
	places, start, err := d.locate(ctx, o, indexes)
	if err != nil {
		return err
	}
	ranges := merge(places)
	return each(ctx, len(ranges), func(ctx context.Context, i int) (err error) {
		r := ranges[i]
		data := start[min(r.from, int64(len(start))):]
		if int64(len(data)) < r.to-r.from {
			content, err := d.readRange(ctx, o, r.from, r.to-r.from)
			if data = content.Data; err != nil {
				return err
			}
		}
		for _, tile := range r.tiles {
			p := places[tile]
			trailer, end := p.Trailer(id, indexes[tile]), p.End()-r.from
			if int64(len(data)) < end || !bytes.HasPrefix(data[end:], trailer[:]) {
				return d.damaged(o)
			}
			into[tile] = append(into[tile][:0], data[p.Offset-r.from:end]...)
		}
		return nil
	})
}

func (d *Driver) damaged(o object) error {
	return fault.Corrupt.Errorf("the object %s/%s is cut short or damaged", d.bucket.Root, d.keyOf(o))
}

// byteRange is a request, and the tiles in it by their position in a call.
type byteRange struct {
	from, to int64
	tiles    []int
}

func merge(places []objectfile.Place) (ranges []byteRange) {
	order := make([]int, len(places))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(places[a].Offset, places[b].Offset) })
	for _, tile := range order {
		from, to := places[tile].Offset, places[tile].End()+objectfile.TrailerBytes
		if last := len(ranges) - 1; last < 0 || from > ranges[last].to+gapBytes || to > max(ranges[last].to, ranges[last].from+rangeBytes) {
			ranges = append(ranges, byteRange{from: from})
		}
		r := &ranges[len(ranges)-1]
		r.to, r.tiles = max(r.to, to), append(r.tiles, tile)
	}
	return ranges
}

func (d *Driver) readRange(ctx context.Context, o object, offset, length int64) (buckets.Content, error) {
	weight := min(max(length, leastWeight), maxBytesInFlight)
	if err := d.reading.Acquire(ctx, weight); err != nil {
		return buckets.Content{}, err
	}
	defer d.reading.Release(weight)
	content, err := d.bucket.Get(ctx, d.keyOf(o), offset, length)
	if d.isMissing(ctx, err) {
		err = fault.Corrupt.Errorf("the object %s/%s is missing", d.bucket.Root, d.keyOf(o))
	} else if errors.Is(err, buckets.ErrBeyondEnd) {
		err = d.damaged(o)
	}
	return content, err
}

// objectIndex has the places of an object's tiles, and the object's first bytes, which were read to learn its size.
type objectIndex struct {
	places []objectfile.Place
	start  []byte
}

// locate returns the places of some tiles. Mostly they are known from a document's appendix, and it need
// not read the object's index.
func (d *Driver) locate(ctx context.Context, o object, indexes []int64) (places []objectfile.Place, start []byte, err error) {
	if places = d.places.get(o, indexes); places != nil {
		return places, nil, nil
	}
	found, err := d.indexes.Do(ctx, o, func(ctx context.Context) (*objectIndex, error) { return d.readIndex(ctx, o) })
	if err != nil {
		return nil, nil, err
	}
	for _, index := range indexes {
		if index < 0 || index >= int64(len(found.places)) || found.places[index] == (objectfile.Place{}) {
			return nil, nil, d.damaged(o)
		}
		places = append(places, found.places[index])
	}
	return places, found.start, nil
}

// readIndex starts at the front, because not every service can give the last bytes of an object of unknown size.
func (d *Driver) readIndex(ctx context.Context, o object) (*objectIndex, error) {
	start, err := d.readRange(ctx, o, 0, startBytes)
	if err != nil {
		return nil, err
	}
	end := &objectEnd{ctx: ctx, driver: d, object: o, size: start.Size, offset: start.Size}
	if int64(len(start.Data)) == start.Size {
		end.offset, end.data = 0, start.Data
	}
	places, _, err := objectfile.ReadIndex(end, o.id, start.Size)
	if err != nil {
		return nil, err
	}
	d.places.put(o, 0, places)
	return &objectIndex{places, start.Data}, nil
}

// objectEnd reads an object from its end backwards, and takes enough at first that it mostly has the whole index.
type objectEnd struct {
	ctx    context.Context
	driver *Driver
	object
	size, offset int64
	data         []byte // from offset to the end
}

func (e *objectEnd) ReadAt(into []byte, offset int64) (int, error) {
	if offset < e.offset {
		from := max(0, min(offset, e.size-startBytes-e.size/1024))
		content, err := e.driver.readRange(e.ctx, e.object, from, e.offset-from)
		if err != nil {
			return 0, err
		} else if int64(len(content.Data)) != e.offset-from {
			return 0, e.driver.damaged(e.object)
		}
		e.offset, e.data = from, append(content.Data, e.data...)
	}
	if offset < e.offset {
		return 0, e.driver.damaged(e.object)
	}
	return copy(into, e.data[offset-e.offset:]), nil
}
