package space

import (
	"context"
	"math"
	"slices"

	"isotach/fault"
	"isotach/grid"
	"isotach/internal/small"
	"isotach/query/places"
)

// This file finds points and areas in another list of them: that of an input, or of a dataset of saved series.

// maxListed bounds the areas or groups that are read of a saved list, as they make one chunk.
const maxListed = math.MaxUint16

// AsSites returns the grid on which the series of some points or areas are saved.
func (g *Places) AsSites() (*grid.Grid, error) {
	if g.Lats == nil && g.Size > maxListed {
		return nil, fault.TooLarge.Errorf("the series of %d %ss are more than the limit of %d that a dataset holds", g.Size, g.Dimension, maxListed)
	}
	return grid.OfSites(grid.Sites{Dimension: g.Dimension, Count: g.Size, IDs: g.Ids, Lats: g.Lats, Lons: g.Lons})
}

func placesOf(s *grid.Sites) Places {
	return Places{Size: s.Count, Dimension: s.Dimension, Ids: s.IDs, Lats: s.Lats, Lons: s.Lons}
}

// AllSites returns the whole of a saved list as a space.
func AllSites(s *grid.Sites) Space {
	if s.Lats == nil {
		return &PlaceList{places: placesOf(s)}
	}
	return &Points{places: placesOf(s), points: &places.Points{ID: s.IDs, Lat: s.Lats, Lon: s.Lons}}
}

// CheckOn refuses a grid on which a space cannot lie.
func CheckOn(ctx context.Context, where Space, g *grid.Grid) error {
	if g.Sites() != nil && where.Places().IsMap() {
		return notAMap(g.Sites())
	}
	_, err := where.On(ctx, g, false)
	return err
}

func notAMap(s *grid.Sites) error {
	return fault.Invalid.Errorf("the dataset holds %s, and no maps; read them all, or choose among them with %ss", s, s.Dimension)
}

// Match returns the number that each of the wanted places has among these, or -1. Places pair by their ids,
// or else by their positions, or else by their order.
func (g *Places) Match(wanted *Places) (indexes []int32, err error) {
	switch hasIDs, hasPositions := g.Ids != nil && wanted.Ids != nil, g.Lats != nil && wanted.Lats != nil; {
	case g.Dimension != wanted.Dimension || (g.Lats == nil) != (wanted.Lats == nil) || !hasPositions && (g.Ids == nil) != (wanted.Ids == nil):
		return nil, fault.Invalid.Errorf("its %ss are not the places of the request", g.Dimension)
	case hasIDs:
		indexes, err = matchKeys(g.Dimension, g.Ids, wanted.Ids)
	case hasPositions:
		indexes, err = matchKeys(g.Dimension, g.positions(), wanted.positions())
	case g.Size != wanted.Size:
		return nil, fault.Invalid.Errorf("it has %d %ss, and the request %d; give them ids, by which they pair", g.Size, g.Dimension, wanted.Size)
	default:
		return small.CountFrom(0, int32(g.Size)), nil
	}
	for i := 0; i < len(indexes) && g.Lats != nil; i++ {
		if at := indexes[i]; at >= 0 && grid.Distance(g.Lats[at], g.Lons[at], wanted.Lats[i], wanted.Lons[i]) > sameSiteKm {
			return nil, fault.Invalid.Errorf("its point %q is at %g, %g, and the request's at %g, %g", g.Ids[at], g.Lats[at], g.Lons[at], wanted.Lats[i], wanted.Lons[i])
		}
	}
	return indexes, err
}

// sameSiteKm allows for positions that were rounded, and for a station that has moved a little.
const sameSiteKm = 2

// positions returns a key for each place's position. 350 E and 10 W get the same key.
func (g *Places) positions() [][2]float32 {
	keys := make([][2]float32, g.Size)
	for i := range keys {
		keys[i] = [2]float32{float32(g.Lats[i]), float32(math.Remainder(g.Lons[i], 360))}
	}
	return keys
}

func matchKeys[K comparable](dimension string, own, wanted []K) ([]int32, error) {
	if slices.Equal(own, wanted) {
		return small.CountFrom(0, int32(len(own))), nil
	}
	numbers := make(map[K]int32, len(own))
	for i, key := range own {
		if numbers[key] != 0 {
			return nil, fault.Invalid.Errorf("it has the %s %v twice", dimension, key)
		}
		numbers[key] = int32(i + 1)
	}
	indexes := small.Collect(wanted, func(key K) int32 { return numbers[key] - 1 })
	if slices.Max(indexes) < 0 {
		return nil, fault.Invalid.Errorf("it has none of the request's %ss; its own are %s", dimension, fault.Summarise(own))
	}
	return indexes, nil
}

// locatorOf returns the stencil of each of some places on a grid.
func locatorOf(wanted *Places, g *grid.Grid, nearest bool) (func(place int32) grid.Stencil, error) {
	sites := g.Sites()
	if sites == nil {
		locate := locator(g, nearest)
		return func(i int32) grid.Stencil { return locate(wanted.Lats[i], wanted.Lons[i]) }, nil
	}
	saved := placesOf(sites)
	indexes, err := saved.Match(wanted)
	return func(i int32) grid.Stencil { return sites.Stencil(indexes[i]) }, err
}

// cut finds the places among those of a saved list.
func (p *PlaceList) cut(g *grid.Grid) (*listed, error) {
	switch n := p.places.Size; {
	case g.Sites() == nil:
		return nil, fault.Invalid.Errorf("the request has one value for each %s, and cannot pair those with the cells of a grid", p.places.Dimension)
	case n > maxListed:
		return nil, fault.TooLarge.Errorf("%d %ss are more than the limit of %d that can be read of saved series", n, p.places.Dimension, maxListed)
	}
	locate, err := locatorOf(&p.places, g, false)
	if err != nil {
		return nil, err
	}
	c := Chunk{stencils: make([]stencil, p.places.Size), Destination: p.Destination(0, small.Interval{})}
	for i := range c.stencils {
		c.addStencil(i, locate(int32(i)))
	}
	return newListed(g, []Chunk{c}), nil
}
