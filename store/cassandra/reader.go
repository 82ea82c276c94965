package cassandra

import (
	"bytes"
	"context"
	"encoding/binary"
	"hash/crc32"
	"slices"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"isotach/fault"
	"isotach/store"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// withChecksum returns a tile as it is stored. The store checks tiles too, but only here can another replica be asked.
func withChecksum(tile []byte) []byte {
	stored := append(make([]byte, 0, len(tile)+crc32.Size), tile...)
	return binary.LittleEndian.AppendUint32(stored, crc32.Checksum(tile, castagnoli))
}

func withoutChecksum(stored []byte) (tile []byte, sound bool) {
	size := len(stored) - crc32.Size
	if size < 0 {
		return nil, false
	}
	return stored[:size], binary.LittleEndian.Uint32(stored[size:]) == crc32.Checksum(stored[:size], castagnoli)
}

// partRead is the search for some tiles of one partition.
type partRead struct {
	object  *object
	part    int64
	wanted  []int8 // not found yet
	found   [tilesInPart][]byte
	damaged bool
}

type tileRow struct {
	tile int8
	data borrowed
}

// borrowed is a CQL blob that points into the reply instead of being copied. That is safe because gocql
// does not reuse a reply's memory.
type borrowed []byte

func (b *borrowed) UnmarshalCQL(_ gocql.TypeInfo, data []byte) error {
	*b = slices.Clip(data)
	return nil
}

func (t *tileRow) columns() []any { return []any{&t.tile, &t.data} }

// Read implements store.Driver, with one query for each partition.
func (d *Driver) Read(ctx context.Context, dataset string, id store.ObjectID, indexes []int64, into [][]byte) error {
	o, byPart := &object{dataset: dataset, id: id}, map[int64]*partRead{}
	var reads []*partRead
	for _, index := range indexes {
		if index < 0 || index >= maxTiles {
			return fault.Corrupt.Errorf("object %s has no tile %d", id, index)
		}
		r := byPart[index/tilesInPart]
		if r == nil {
			r = &partRead{object: o, part: index / tilesInPart}
			byPart[r.part], reads = r, append(reads, r)
		}
		if tile := int8(index % tilesInPart); !slices.Contains(r.wanted, tile) {
			r.wanted = append(r.wanted, tile)
		}
	}
	if err := each(ctx, len(reads), func(ctx context.Context, i int) error { return d.readPart(ctx, reads[i]) }); err != nil {
		return err
	}
	given := make(map[int64]bool, len(indexes))
	for i, index := range indexes {
		// The caller may write to its buffers, so a tile that is asked for twice is copied.
		if into[i] = byPart[index/tilesInPart].found[index%tilesInPart]; given[index] {
			into[i] = bytes.Clone(into[i])
		}
		given[index] = true
	}
	return nil
}

// readPart asks one replica, which is enough because tiles never change. If that one missed the write, a quorum
// has it. If a copy is damaged, a quorum may prefer that copy, so then each node is asked for its own.
func (d *Driver) readPart(ctx context.Context, r *partRead) error {
	if err := d.reading.Acquire(ctx, 1); err != nil {
		return err
	}
	defer d.reading.Release(1)
	err := d.fetch(ctx, r, &d.tileReads, gocql.LocalOne)
	if len(r.wanted) > 0 && (err == nil || d.at.datacenter != "") {
		err = d.fetch(ctx, r, &d.rowReads, gocql.Quorum)
	}
	if len(r.wanted) > 0 && r.damaged {
		for _, host := range d.session.Load().GetHosts() {
			rows, _ := scan(ctx, d.tileQuery(r, r.wanted, gocql.One).SetHostID(host.HostID()), (*tileRow).columns)
			if r.take(rows); len(r.wanted) == 0 {
				return nil
			}
		}
	}
	switch {
	case len(r.wanted) == 0:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		return err
	case r.damaged:
		return fault.Corrupt.Errorf("no node of %s that answers has a sound copy of tile %d of object %s", d.at, r.firstWanted(), r.object.id)
	}
	return fault.Corrupt.Errorf("%s has no tile %d of object %s", d.at, r.firstWanted(), r.object.id)
}

func (d *Driver) tileQuery(r *partRead, tiles []int8, from gocql.Consistency) *gocql.Query {
	// A node reads a range in one pass, and looks up each tile of a list. A part is never more than a page.
	if first, last := slices.Min(tiles), slices.Max(tiles); len(tiles) > 1 && int(last-first) == len(tiles)-1 {
		return d.query(d.cql.getTileRange, append(r.object.key(), r.part, first, last)...).Consistency(from).PageSize(0)
	}
	return d.query(d.cql.getTiles, append(r.object.key(), r.part, tiles)...).Consistency(from).PageSize(0)
}

func (d *Driver) fetch(ctx context.Context, r *partRead, p *pace, from gocql.Consistency) error {
	tiles := slices.Clone(r.wanted)
	rows, err := ask(ctx, d.connection, p, func(ctx context.Context) ([]tileRow, error) {
		return scan(ctx, d.tileQuery(r, tiles, from), (*tileRow).columns)
	})
	r.take(rows)
	return err
}

func (r *partRead) take(rows []tileRow) {
	for _, row := range rows {
		if tile, sound := withoutChecksum(row.data); sound {
			r.found[row.tile] = tile
		} else {
			r.damaged = true
		}
	}
	r.wanted = slices.DeleteFunc(r.wanted, func(tile int8) bool { return r.found[tile] != nil })
}

func (r *partRead) firstWanted() int64 { return r.part*tilesInPart + int64(r.wanted[0]) }
