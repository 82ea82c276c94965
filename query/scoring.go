package query

import (
	"context"
	"slices"

	"isotach/fault"
	"isotach/grid"
	"isotach/internal/admission"
	"isotach/internal/small"
	"isotach/query/internal/space"
	"isotach/query/internal/stage"
	"isotach/query/request"
)

// scoring is what the verifications of a request's datasets share.
type scoring struct {
	*request.Verify
	observed *observed // nil against an analysis
	// areas gather the observations, if those are scored by area.
	areas *space.Areas
	// inside has, for each area, a weight for each station: 1 if the station lies in the area, else 0.
	inside [][]float32
}

// newScoring also returns the request whose values are to be scored.
func newScoring(ctx context.Context, r *request.Request) (*scoring, *request.Request, error) {
	s := &scoring{Verify: r.Verify}
	if err := r.CheckVerify(); err != nil || s.Observations == nil {
		return s, r, err
	}
	err := admission.Charge(ctx, len(s.Observations.Time)*bytesOfObservation)
	if err != nil {
		return nil, nil, err
	}
	if s.observed, err = newObserved(s.Observations); err != nil {
		return nil, nil, err
	}
	atStations := *r
	atStations.Points, atStations.Areas, atStations.Reduce = &s.observed.stations, nil, ""
	if r.Areas != nil {
		err = fault.Blame("areas", s.gatherStations(ctx, r))
	}
	return s, &atStations, err
}

func (s *scoring) gatherStations(ctx context.Context, r *request.Request) (err error) {
	stations := &s.observed.stations
	if err := admission.Charge(ctx, 4*len(r.Areas.Shapes)*len(stations.Lat)); err != nil {
		return err
	}
	for _, shape := range r.Areas.Shapes {
		region, err := grid.Polygons(shape)
		if err != nil {
			return err
		}
		s.inside = append(s.inside, small.Collect(grid.Holds(region, stations.Lat, stations.Lon), func(holds bool) (weight float32) {
			if holds {
				weight = 1
			}
			return weight
		}))
	}
	s.areas, err = space.NewAreas(r, nil, nil)
	return err
}

// placesOfScores returns where the scores of a forecast lie, and how the forecast's places add up to them.
func (s *scoring) placesOfScores(forecast *stage.Cube) (space.Space, sharing) {
	where, byArea := forecast.Space, slices.Contains(s.By, request.ByArea)
	cells, isCells := where.(*space.Within)
	switch {
	case s.areas != nil:
		return s.areas.Result(), func(_ small.Interval, visit func(int, int, []float32)) {
			for area, weights := range s.inside {
				visit(area, 0, weights)
			}
		}
	case isCells && byArea:
		return cells.Areas(), cells.EachShare
	case isCells:
		return space.NoPlace(), func(places small.Interval, visit func(int, int, []float32)) {
			cells.EachShare(places, func(_, first int, weights []float32) { visit(0, first, weights) })
		}
	case byArea || slices.Contains(s.By, request.ByPoint) || slices.Contains(s.By, request.ByCell):
		return where, nil
	}
	return space.NoPlace(), func(places small.Interval, visit func(int, int, []float32)) {
		weights := make([]float32, places.Len())
		where.Weigh(weights, places)
		visit(0, 0, weights)
	}
}
