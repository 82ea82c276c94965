package space

import (
	"isotach/grid"
	"isotach/internal/small"
)

// Locator fills the latitude and longitude of each value of a chunk. It leaves those of any padding as they are.
type Locator func(chunk int, lats, lons []float64)

// LocatorOf returns nil for places that have no position, as areas have none.
func LocatorOf(where Chunking, bands small.Interval) Locator {
	switch where := where.(type) {
	case CellsOf:
		return func(chunk int, lats, lons []float64) {
			where.Sampling.Chunk(chunk, bands, nil).eachCell(func(i int32, cell grid.Cell) {
				lats[i], lons[i] = where.Grid.Position(int(cell.Row), int(cell.Col))
			})
		}
	case *Points:
		return func(chunk int, lats, lons []float64) {
			for i, point := range where.InChunk(chunk) {
				lats[i], lons[i] = where.points.Lat[point], where.points.Lon[point]
			}
		}
	case Space:
		if where.Places().IsMap() {
			return func(chunk int, lats, lons []float64) {
				to := where.Destination(chunk, bands)
				for row := range to.Height {
					where.Places().Positions(lats[row*to.Width:][:to.Width], lons[row*to.Width:][:to.Width], to.Origin+row*to.Pitch)
				}
			}
		}
	}
	return nil
}

// InChunk returns the number of the point of each of a chunk's values.
func (p *Points) InChunk(chunk int) []int32 { return p.members[chunk] }

// Column returns one of the points' columns of numbers.
func (p *Points) Column(name string) ([]float64, error) { return p.given.Column(name) }
