package store

import (
	"context"
	"encoding/binary"
	"hash/crc32"

	"isotach/fault"
	"isotach/field"
	"isotach/store/internal/catalog"
)

// parcel describes a version whose tiles are not a field's: a file, or reports of one time. Its entry has no
// grid, and it has no series layout. In all else it is kept, copied, checked and swept like a field.
type parcel struct {
	// pieces is the number of its tiles, and 0 in a field.
	pieces int
	// adds is how many files or reports it has that the versions before it lack.
	adds int
	// label is a file's name, or the station.Index of reports.
	label string
}

func (p *parcel) code(c *catalog.Coder) {
	if catalog.Number(c, &p.pieces); p.pieces > 0 {
		catalog.Number(c, &p.adds)
		c.Text(&p.label)
	}
}

// parcelHeader is the size of the header of a parcel's tile. As in a field's tile, it has a checksum, a byte for the
// format, and a byte that here says that there are no offsets.
const parcelHeader = crc32.Size + 2

// sealTile fills in the header of a tile.
func sealTile(tile []byte) []byte {
	tile[crc32.Size], tile[crc32.Size+1] = 1, 0
	binary.LittleEndian.PutUint32(tile, crc32.Checksum(tile[crc32.Size:], catalog.Castagnoli))
	return tile
}

// admit records the piece's kind of data, and refuses one that differs from the dataset's or from what the piece has so
// far. The caller holds p.mutex.
func (p *Piece) admit(now *Snapshot, kind Kind) (err error) {
	if err := now.takes(kind); err != nil {
		return err
	}
	p.manifest.kind, err = joinKinds(p.manifest.kind, kind)
	return err
}

// beginParcels is the start of adding reports or a file. The caller holds p.adding.
func (p *Piece) beginParcels(ctx context.Context, kind Kind) error {
	if err := p.write.keepAlive(ctx); err != nil {
		return err
	}
	return p.against(ctx, func(now *Snapshot) error { return p.admit(now, kind) })
}

// stageParcel lists a parcel in the manifest, and stores those of its tiles that are given.
func (p *Piece) stageParcel(ctx context.Context, of field.Variable, s *staged, tiles [][]byte) error {
	var room slot
	err := p.against(ctx, func(now *Snapshot) error {
		from, err := p.source(now, of)
		if err != nil {
			return err
		}
		if s.variable = from.index; len(tiles) > 0 {
			if room, p.over = p.packer.reserve(ctx, s.key.Run, len(tiles), s.bytes); p.over != nil {
				return p.over
			}
			s.tiles = room.Blob
		}
		_, p.over = p.manifest.add(s)
		return p.over
	})
	if err != nil || room.IsZero() {
		return err
	}
	return p.fill(ctx, room, tiles)
}

func checkTime(t field.Time) error {
	if !inCalendar(t) {
		return fault.Invalid.Errorf("the time %s is outside the years 1 to 9999", t)
	}
	return nil
}

// mergeParcels adds the staged parcels of a variable to its tree. For each time, settle gets the stored entry and the
// staged parcels, and returns the version to add, or nil if they bring nothing new.
func (m *merger) mergeParcels(ctx context.Context, v *variable, all []incoming, settle func(context.Context, *variable, *entry, []*staged) (*version, error)) (err error) {
	held := &catalog.Finder[entry]{Tree: *m.base.fieldTree(v)}
	edit := held.Edit(m.out)
	for len(all) > 0 {
		key := all[0].key
		var arrived []*staged
		for ; len(all) > 0 && all[0].key == key; all = all[1:] {
			s, _, err := m.pieces[all[0].piece].read(all[0].at)
			if err != nil {
				return err
			}
			arrived = append(arrived, s)
		}
		m.touched = append(m.touched, key.Run)
		old, err := held.Find(ctx, key)
		if err != nil {
			return err
		}
		renewed, err := m.renewParcels(ctx, old, arrived)
		if err != nil {
			return err
		}
		next, err := settle(ctx, v, renewed, arrived)
		if err == nil && next != nil {
			err = m.addVersion(ctx, v.id, entry{key: key, version: *next}, renewed, nil, edit)
		} else if err == nil && !renewed.equal(old) {
			err = m.putMended(ctx, v.id, old, *renewed, edit)
		}
		if err != nil {
			return err
		}
	}
	v.fields, err = edit.Finish(ctx)
	return err
}

// asOf returns the versions that were available at a moment, oldest first.
func (e *entry) asOf(when moment) (known []*version) {
	for v := range e.versions {
		if v.available <= when {
			known = append(known, v)
		}
	}
	return known
}
