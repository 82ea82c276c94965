package space

import "isotach/field"

// Track has the times and levels of a trajectory's rows. Along a trajectory, a column's Periods has an unused entry for
// the result's one plane, and then the period of each row.
type Track struct {
	// Runs is nil for an analysis, and Levels if the rows have none.
	Times, Runs []field.Time
	Levels      []float64
	LevelUnits  string
}

// Along returns the points as a list whose places have times.
func (p *Points) Along(t *Track) *PlaceList {
	list := &PlaceList{places: p.places}
	list.places.Track = t
	return list
}

// Pick returns some of the points, with the same interpolation and coast.
func (p *Points) Pick(rows []int32) *Points {
	some := p.given.Pick(rows)
	return &Points{
		places: Places{Size: len(rows), Dimension: p.places.Dimension, Ids: some.ID, Lats: some.Lat, Lons: some.Lon},
		points: some, given: some, nearest: p.nearest, coast: p.coast,
	}
}
