package space

import (
	"context"
	"math"

	"isotach/grid"
	"isotach/query/stats"
)

// This file keeps points near a coast to the cells on their own side of it.

// Coast tells land from sea.
type Coast struct {
	// Mask reads the share of each cell that is land, from 0 to 1.
	Mask CellWeights
	// OnLand is set if the points take land cells, and else they take sea cells.
	OnLand bool
}

// coastReach is how far, in the grid's usual steps, a point looks for a cell if none round it is on its side.
const coastReach = 2

// keepToSide drops from each point's bilinear stencil the corners on the wrong side of the coast. If no corner is left,
// it takes the nearest cell on the right side within coastReach.
func (c *Coast) keepToSide(ctx context.Context, g *grid.Grid, stencils []grid.Stencil, points *Places, members []int32, nearest bool) error {
	corners := &Chunk{}
	for i := range stencils {
		for _, cell := range stencils[i].Cells[:stencils[i].N] {
			corners.addCell(cell)
		}
	}
	fits, err := c.read(ctx, g, corners)
	for i := 0; i < len(members) && err == nil; i++ {
		s, n := &stencils[i], stencils[i].N
		if *s, fits = keepCorners(s, fits, nearest), fits[n:]; s.N == 0 && n > 0 {
			*s, err = c.nearestTo(ctx, g, points.Lats[members[i]], points.Lons[members[i]])
		}
	}
	return err
}

// read says which of a chunk's cells are on the points' side. One that the mask lacks is on neither.
func (c *Coast) read(ctx context.Context, g *grid.Grid, cells *Chunk) (fits []bool, err error) {
	if cells.Cells == 0 {
		return nil, nil
	}
	err = c.Mask(ctx, CellsOf{Sampling: newListed(g, []Chunk{*cells}), Grid: g, only: true}, func(_ int, shares []float32) error {
		for _, share := range shares {
			fits = append(fits, !stats.IsMissing(share) && share >= 0.5 == c.OnLand)
		}
		return nil
	})
	return fits, err
}

func keepCorners(s *grid.Stencil, fits []bool, nearest bool) (kept grid.Stencil) {
	total := 0.0
	for k, weight := range s.Weights[:s.N] {
		switch {
		case !fits[k], nearest && weight <= total:
		case nearest:
			kept, total = grid.Stencil{Cells: [4]grid.Cell{s.Cells[k]}, Weights: [4]float64{weight}, N: 1}, weight
		default:
			kept.Cells[kept.N], kept.Weights[kept.N] = s.Cells[k], weight
			kept.N, total = kept.N+1, total+weight
		}
	}
	for k := 0; k < kept.N && kept.N < s.N; k++ {
		kept.Weights[k] /= total
	}
	return kept
}

func (c *Coast) nearestTo(ctx context.Context, g *grid.Grid, lat, lon float64) (found grid.Stencil, err error) {
	own, reach := g.Nearest(lat, lon).Cells[0], coastReach*g.SpacingKilometres()
	distanceTo := func(cell grid.Cell) float64 {
		cellLat, cellLon := g.Position(int(cell.Row), int(cell.Col))
		return grid.Distance(lat, lon, cellLat, cellLon)
	}
	var near []grid.Cell
	var cells Chunk
	for _, s := range g.Around([]grid.Stretch{{Row: own.Row, From: own.Col, To: own.Col + 1}}, reach+distanceTo(own)) {
		for col := s.From; col < s.To; col++ {
			near = append(near, grid.Cell{Row: s.Row, Col: col})
			cells.addCell(near[len(near)-1])
		}
	}
	fits, err := c.read(ctx, g, &cells)
	for i, least := 0, math.Nextafter(reach, math.Inf(1)); i < len(fits); i++ {
		if distance := distanceTo(near[i]); fits[i] && distance < least {
			found, least = grid.Stencil{Cells: [4]grid.Cell{near[i]}, Weights: [4]float64{1}, N: 1}, distance
		}
	}
	return found, err
}
