package store

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"math"
	"runtime"
	"slices"
	"time"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"isotach/field"
	"isotach/station"
	"isotach/store/internal/catalog"
)

// AddReports stages station reports of any times, and keeps no reference to them. Whether they conflict with
// others of the write or of the dataset is found by Commit.
func (p *Piece) AddReports(ctx context.Context, reports *station.Table) error {
	t, err := reports.Tidy()
	if err != nil || t.Len() == 0 {
		return err
	}
	if err := cmp.Or(checkTime(t.Time[0]), checkTime(t.Time[t.Len()-1])); err != nil {
		return err
	}
	p.adding.RLock()
	defer p.adding.RUnlock()
	if err := p.beginParcels(ctx, Stations); err != nil {
		return err
	}
	schema := t.Schema()
	err = p.against(ctx, func(now *Snapshot) (err error) {
		if _, err = now.Stations().Union(schema); err == nil {
			p.manifest.stations, err = p.manifest.stations.Union(schema)
		}
		if err != nil && t.Origin != "" {
			return fmt.Errorf("%s: %w", t.Origin, err)
		}
		return err
	})
	if err != nil {
		return err
	}
	for part := range t.ByTime {
		v, tiles := encodeReports(part)
		s := &staged{key: parcelKey(part.Time[0]), version: v, origin: t.Origin}
		if err := cmp.Or(ctx.Err(), p.write.keepAlive(ctx), p.stageParcel(ctx, parcelVariable(Stations, ""), s, tiles)); err != nil {
			return err
		}
	}
	return nil
}

func encodeReports(t *station.Table) (v version, tiles [][]byte) {
	tiles, index := station.Encode(t)
	v.parcel = parcel{pieces: len(tiles), adds: t.Len(), label: string(index)}
	for i, block := range tiles {
		tiles[i] = sealTile(append(make([]byte, parcelHeader, parcelHeader+len(block)), block...))
		v.bytes += int64(len(tiles[i]))
		sum := xxh3.Hash128(block).Bytes()
		v.digest = xxh3.Hash128(append(v.digest[:], sum[:]...)).Bytes()
	}
	return v, tiles
}

// settleReports returns a version with only the reports that are new or changed, or nil. So late reports take only their
// own space, and earlier versions still show what was known before.
func (m *merger) settleReports(ctx context.Context, _ *variable, old *entry, arrived []*staged) (*version, error) {
	first := arrived[0]
	switch {
	case len(arrived) > 1:
	case old == nil:
		m.receipt.Added += first.adds
		return &first.version, nil
	case old.digest == first.digest:
		m.receipt.Unchanged += first.adds
		return nil, nil
	}
	versions := make([]*version, len(arrived))
	for i, s := range arrived {
		versions[i] = &s.version
	}
	if old != nil {
		versions = slices.AppendSeq(versions, old.versions)
	}
	var batch reportBatch
	batch.add(first.key.Run, versions, nil)
	if err := cmp.Or(m.keepAlive(ctx), batch.fetch(ctx, m.base)); err != nil {
		return nil, err
	}
	tables, err := batch.decode(batch.times[0], station.Selection{})
	if err != nil {
		return nil, err
	}
	for i, s := range arrived {
		tables[i].Origin = s.origin
	}
	var held *station.Table
	if old != nil {
		held = station.Overlay(tables[len(arrived):])
		held.Origin = fmt.Sprintf("dataset %q", m.base.name)
	}
	changes, outcome := station.Merge(held, tables[:len(arrived)], m.options.Replace)
	for _, refusal := range outcome.Refused {
		if !m.options.KeepGoing {
			return nil, refusal.Err()
		}
		m.receipt.refuse(refusal)
	}
	m.receipt.Added += outcome.New + outcome.Completed
	m.receipt.Replaced += outcome.Replaced
	m.receipt.Unchanged += outcome.Unchanged
	if changes.Len() == 0 {
		return nil, nil
	}
	v, tiles := encodeReports(changes)
	v.adds = outcome.New
	room, err := m.merged.reserve(ctx, first.key.Run, len(tiles), v.bytes)
	if err == nil {
		err = room.putAll(ctx, tiles)
	}
	if err != nil {
		return nil, err
	}
	m.merged.release(ctx, room)
	v.tiles = room.Blob
	return &v, nil
}

func (r *Receipt) refuse(refusal station.Refusal) {
	i, found := slices.BinarySearchFunc(r.Refused, refusal, func(a, b station.Refusal) int { return cmp.Compare(a.Origin, b.Origin) })
	if found {
		r.Refused[i].Reports += refusal.Reports
	} else {
		r.Refused = slices.Insert(r.Refused, i, refusal)
	}
}

// Stations describes all the reports that the dataset has had.
func (s *Snapshot) Stations() station.Schema { return s.settings.Stations }

// ReportQuery selects reports.
type ReportQuery struct {
	// From and To are both included.
	From, To field.Time
	// Keep, unless nil, chooses among those times.
	Keep     func(field.Time) bool
	Backward bool
	// IDs and Elements, if nil, mean all.
	IDs, Elements []string
	// AsOf, unless zero, hides what became available later.
	AsOf time.Time
}

func momentOrLast(t time.Time) moment {
	if t.IsZero() {
		return math.MaxInt64
	}
	return catalog.MomentOf(t)
}

// maxReportTiles is about how many tiles are fetched together. The first batches are smaller, as a reader may
// want only one time.
const maxReportTiles = 512

// Reports yields a table for each time that has any of the reports asked for, sorted by id and level. A table
// has only the elements that came at its time, without their units.
func (s *Snapshot) Reports(ctx context.Context, q ReportQuery) iter.Seq2[*station.Table, error] {
	wanted := station.Selection{Elements: q.Elements}
	if q.IDs != nil {
		wanted.IDs = slices.Clone(q.IDs)
		slices.Sort(wanted.IDs)
		wanted.IDs = slices.Compact(wanted.IDs)
	}
	return func(yield func(*station.Table, error) bool) {
		if err := s.explain(ctx, s.reports(ctx, q, wanted, yield)); err != nil {
			yield(nil, err)
		}
	}
}

func (s *Snapshot) reports(ctx context.Context, q ReportQuery, wanted station.Selection, yield func(*station.Table, error) bool) error {
	var batch reportBatch
	var visit Visit
	flush := func() (more bool, err error) {
		if err := cmp.Or(ctx.Err(), batch.fetch(ctx, s)); err != nil {
			return false, err
		}
		tables, err := batch.overlayAll(wanted)
		if err != nil {
			return false, err
		}
		for _, t := range tables {
			if t.Len() == 0 {
				continue
			}
			if s.CountRead(&visit, t.Time[0]); !yield(t, nil) {
				return false, nil
			}
		}
		batch.times, batch.refs = batch.times[:0], batch.refs[:0]
		return true, nil
	}
	size, asOf := 1, momentOrLast(q.AsOf)
	for e, err := range s.parcels(Stations, "").Scan(ctx, catalog.Span{From: q.From, To: q.To, Backward: q.Backward}) {
		if err != nil {
			return err
		}
		if q.Keep != nil && !q.Keep(e.key.Run) {
			continue
		}
		if batch.add(e.key.Run, e.asOf(asOf), wanted.IDs); len(batch.refs) >= size {
			if more, err := flush(); !more {
				return err
			}
			size = min(4*size, maxReportTiles)
		}
	}
	_, err := flush()
	return err
}

// reportBatch is tiles of reports that are fetched together.
type reportBatch struct {
	times []reportTime
	refs  []TileRef
	tiles [][]byte
}

type reportTime struct {
	time field.Time
	// bounds says that version i has the batch's tiles from bounds[i] up to bounds[i+1].
	bounds []int
}

func (b *reportBatch) add(t field.Time, versions []*version, ids []string) {
	at := reportTime{t, append(make([]int, 0, len(versions)+1), len(b.refs))}
	for _, v := range versions {
		for _, block := range station.Index(v.label).Blocks(ids) {
			b.refs = append(b.refs, TileRef{v.tiles, block})
		}
		at.bounds = append(at.bounds, len(b.refs))
	}
	b.times = append(b.times, at)
}

func (b *reportBatch) fetch(ctx context.Context, s *Snapshot) error {
	b.tiles = make([][]byte, len(b.refs))
	if err := s.Tiles(ctx, b.refs, b.tiles); err != nil {
		return err
	}
	for i, tile := range b.tiles {
		b.tiles[i] = tile[parcelHeader:]
	}
	return nil
}

// overlayAll returns a table for each time, or nil where it has no such reports. It works on all cores.
func (b *reportBatch) overlayAll(wanted station.Selection) ([]*station.Table, error) {
	all, workers := make([]*station.Table, len(b.times)), min(len(b.times), runtime.GOMAXPROCS(0))
	var group errgroup.Group
	for worker := range workers {
		group.Go(func() error {
			for i := worker * len(all) / workers; i < (worker+1)*len(all)/workers; i++ {
				tables, err := b.decode(b.times[i], wanted)
				if err != nil {
					return err
				}
				if tables = slices.DeleteFunc(tables, func(t *station.Table) bool { return t.Len() == 0 }); len(tables) > 0 {
					all[i] = station.Overlay(tables)
				}
			}
			return nil
		})
	}
	return all, group.Wait()
}

// decode returns a table for each version.
func (b *reportBatch) decode(at reportTime, wanted station.Selection) (tables []*station.Table, err error) {
	tables = make([]*station.Table, len(at.bounds)-1)
	for i := range tables {
		if tables[i], err = station.Decode(b.tiles[at.bounds[i]:at.bounds[i+1]], at.time, wanted); err != nil {
			return nil, fmt.Errorf("the reports of %s: %w", at.time, err)
		}
	}
	return tables, nil
}
