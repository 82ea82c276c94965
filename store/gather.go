package store

import (
	"context"

	"isotach/field"
	"isotach/store/internal/catalog"
)

// A bucket charges for each request. So if a sealed run's maps lie in more than fewObjects small objects,
// they are moved into one large object.
const (
	smallObjectBytes = 8 << 20
	fewObjects       = 8
)

// gatherMaps moves the maps of some runs out of small objects.
func (d dataset) gatherMaps(ctx context.Context, runs []*runEntry) error {
	s, err := d.newest(ctx)
	if err != nil {
		return err
	}
	var scattered []storedField
	var times []field.Time
	for _, r := range runs {
		own, err := s.scatteredMaps(ctx, r.time)
		if err != nil {
			return err
		} else if len(own) > 0 {
			scattered, times = append(scattered, own...), append(times, r.time)
		}
	}
	if len(scattered) == 0 {
		return nil
	}
	m, err := d.newMover(ctx)
	if err != nil {
		return err
	}
	// This mapDrop only moves maps. It drops none, because it has inspected no segment.
	plan := mapDrop{mover: m, moved: map[Blob]Blob{}, rebuilt: map[field.Time]bool{}}
	for i := 0; err == nil && i < len(scattered); i++ {
		plan.moved[scattered[i].version.tiles], err = m.moveMap(scattered[i])
	}
	return m.finish(ctx, err, func(c *change) (err error) {
		for i := 0; err == nil && i < len(c.next.variables.all); i++ {
			err = plan.apply(ctx, c, c.next.variables.all[i], times)
		}
		return err
	})
}

func (s *Snapshot) scatteredMaps(ctx context.Context, run field.Time) (scattered []storedField, _ error) {
	var all []storedField
	sizes := map[ObjectID]int64{}
	for _, variable := range s.variables.all {
		for e, err := range s.fieldTree(variable).Scan(ctx, catalog.Span{From: run, To: run}) {
			if err != nil {
				return nil, err
			}
			for v := range e.versions {
				if !v.tiles.IsZero() {
					all = append(all, storedField{s.dataset, variable, e, v})
					sizes[v.tiles.Object] += v.bytes
				}
			}
		}
	}
	small := map[ObjectID]bool{}
	for _, f := range all {
		if id := f.version.tiles.Object; sizes[id] < smallObjectBytes {
			scattered, small[id] = append(scattered, f), true
		}
	}
	if len(small) <= fewObjects {
		return nil, nil
	}
	return scattered, nil
}
