package store

import (
	"context"
	"fmt"
	"math"

	"golang.org/x/sync/errgroup"

	"isotach/fault"
	"isotach/tiling"
)

// lostTiles is a tile index that no object has. It serves as the map of a field that has none and whose segment's
// document is damaged, so that reading this field fails, but reading others of its run does not.
const lostTiles = math.MinInt64

// parallelObjects is how many objects of a remote store one call reads at once.
const parallelObjects = 64

// TileError names a tile that is damaged or gone. It comes within a fault.Corrupt.
type TileError struct {
	Ref TileRef
	Err error
}

func (e *TileError) Error() string {
	at := e.Ref.address()
	if at.First < 0 {
		return fmt.Sprintf("a segment's document in object %s is damaged, and the field has no map", at.Object)
	}
	return fmt.Sprintf("tile %d of object %s: %v", at.First, at.Object, e.Err)
}

func (e *TileError) Unwrap() error { return e.Err }

// Tiles sets into[i] to the tile refs[i], with its checksum verified. Tiles are shared through a cache,
// so they must not be changed.
func (s *Snapshot) Tiles(ctx context.Context, refs []TileRef, into [][]byte) error {
	missing := s.store.tiles.GetAll(func(i int) Blob { return refs[i].address() }, into[:len(refs)])
	if missing == nil {
		return nil
	}
	read := s.readTiles
	if s.remote() {
		read = s.fetchTiles
	}
	if err := read(ctx, refs, missing, into); err != nil {
		return s.explain(ctx, err)
	}
	if !s.store.keepsTiles {
		return nil
	}
	for _, i := range missing {
		s.store.tiles.Put(refs[i].address(), into[i], cap(into[i]))
	}
	return nil
}

// readTiles reads and verifies refs[i] for each wanted i. It bypasses the cache, and reuses the capacity of into[i].
func (d dataset) readTiles(ctx context.Context, refs []TileRef, wanted []int, into [][]byte) error {
	byObject := map[ObjectID][]int{}
	for _, i := range wanted {
		byObject[refs[i].Blob.Object] = append(byObject[refs[i].Blob.Object], i)
	}
	if len(byObject) > 1 && d.remote() {
		reads, reading := errgroup.WithContext(ctx)
		reads.SetLimit(parallelObjects)
		for _, group := range byObject {
			reads.Go(func() error { return d.readOfObject(reading, refs, group, into) })
		}
		return reads.Wait()
	}
	for _, group := range byObject {
		if err := d.readOfObject(ctx, refs, group, into); err != nil {
			return err
		}
	}
	return nil
}

// readOfObject is readTiles for a group of refs that lie in one object.
func (d dataset) readOfObject(ctx context.Context, refs []TileRef, group []int, into [][]byte) error {
	indexes, tiles := make([]int64, len(group)), make([][]byte, len(group))
	for n, i := range group {
		indexes[n], tiles[n] = refs[i].address().First, into[i]
	}
	err := d.store.driver.Read(ctx, d.name, refs[group[0]].Blob.Object, indexes, tiles)
	if fault.KindOf(err) == fault.Corrupt {
		return d.findUnreadable(ctx, refs, group, err)
	}
	if err != nil {
		return err
	}
	for n, i := range group {
		if err := tiling.Verify(tiles[n]); err != nil {
			return d.damaged(refs[i], err)
		}
		into[i] = tiles[n]
	}
	return nil
}

// findUnreadable tells which tile of a batch the driver could not read.
func (d dataset) findUnreadable(ctx context.Context, refs []TileRef, group []int, cause error) error {
	var tile [1][]byte
	for _, i := range group {
		at := refs[i].address()
		if err := d.store.driver.Read(ctx, d.name, at.Object, []int64{at.First}, tile[:]); fault.KindOf(err) == fault.Corrupt {
			return d.damaged(refs[i], err)
		}
	}
	return d.damaged(refs[group[0]], cause)
}

func (d dataset) damaged(ref TileRef, cause error) error {
	return fault.Corrupt.Errorf("dataset %q is damaged: %w", d.name, &TileError{ref, cause})
}
