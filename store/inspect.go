package store

import (
	"context"

	"isotach/fault"
)

// inspector reads stored tiles to tell whether they are damaged. Its zero value is ready for use.
type inspector struct {
	// segments says of each segment read so far whether it is damaged, as many fields share one segment.
	segments map[Blob]bool
}

// flaws says which of a version's layouts cannot be read.
type flaws struct{ inMap, inSeries bool }

func (i *inspector) inspect(ctx context.Context, f storedField) (found flaws, err error) {
	if found.inMap, err = f.mapIsDamaged(ctx); err == nil {
		found.inSeries, err = i.segmentIsDamaged(ctx, f)
	}
	return found, err
}

func (f storedField) mapIsDamaged(ctx context.Context) (bool, error) {
	if f.version.tiles.IsZero() {
		return false, nil
	}
	x, err := f.mapExtent(ctx)
	return f.unreadable(ctx, x, err)
}

func (i *inspector) segmentIsDamaged(ctx context.Context, f storedField) (bool, error) {
	at := f.version.series.segment
	if damaged, known := i.segments[at]; known || at.IsZero() {
		return damaged, nil
	}
	x, _, err := f.seriesExtent(ctx)
	damaged, err := f.unreadable(ctx, x, err)
	if err != nil {
		return false, err
	}
	if i.segments == nil {
		i.segments = map[Blob]bool{}
	}
	i.segments[at] = damaged
	return damaged, nil
}

// unreadable reads all of an extent, and reports whether it is damaged. It takes the error of looking the extent up, and
// returns only errors other than damage.
func (d dataset) unreadable(ctx context.Context, x extent, err error) (bool, error) {
	if err == nil {
		err = d.readExtent(ctx, x, func(_ int, _ []byte, err error) error { return err })
	}
	if fault.KindOf(err) == fault.Corrupt {
		return true, nil
	}
	return false, err
}

// without returns a version that lacks its damaged layouts, and whether any values are left.
func (v version) without(found flaws) (_ version, readable bool) {
	if found.inMap {
		v.tiles, v.bytes = Blob{}, 0
	}
	if found.inSeries {
		v.series = placement{}
	}
	return v, v.inMapLayout() || !v.series.segment.IsZero()
}

// current is the field's current version in a dataset.
func (e *entry) current(d dataset) storedField {
	return storedField{dataset: d, entry: e, version: &e.version}
}
