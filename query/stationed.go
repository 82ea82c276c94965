package query

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"isotach/fault"
	"isotach/field"
	"isotach/internal/admission"
	"isotach/query/internal/stage"
	"isotach/query/places"
	"isotach/query/request"
	"isotach/query/stations"
	"isotach/query/stats"
	"isotach/station"
	"isotach/store"
)

// This file lets stored stations be a request's points, and the truth of its verification.

// maxObservations bounds the reports that one verification holds in memory.
const maxObservations = 5_000_000

// requireKind refuses a dataset that cannot serve the key of a request that names it.
func requireKind(snapshot *store.Snapshot, key string) error {
	if key == "points" || key == "verify" && snapshot.Kind() == store.Stations {
		return snapshot.Require(store.Stations)
	}
	return snapshot.Require(store.Grids)
}

// withStations returns a request with points and observations in place of the station datasets that it names.
func withStations(ctx context.Context, given *request.Request, snapshots map[string]*store.Snapshot) (*request.Request, error) {
	own, err := withStationPoints(ctx, given, snapshots)
	if err != nil {
		return nil, err
	}
	r := *own
	if r.Verify == nil {
		return &r, nil
	}
	truth := snapshots[r.Verify.Against.Dataset]
	if truth == nil || truth.Kind() != store.Stations || r.Verify.Observations != nil {
		return &r, nil
	}
	alone, observed := r, *r.Verify
	observed.Against, observed.Observations = request.Truth{}, &places.Observations{}
	// A box and areas narrow the stations.
	areas := r.Areas
	if alone.Box, alone.Verify = nil, &observed; !slices.Contains(observed.By, request.ByArea) {
		areas = nil
	}
	alone.Areas = areas
	if err := alone.CheckVerify(); err != nil {
		return nil, err
	}
	// A plan of the forecast alone says which reports are needed. It reads a dummy point, since a map would refuse
	// several grids.
	alone.Verify, alone.Areas, alone.Reduce = nil, nil, ""
	alone.Points = &places.Points{Lat: []float64{0}, Lon: []float64{0}}
	forecasts, _, err := (&planner{snapshots: snapshots}).plan(ctx, &alone, nil, nil)
	if err != nil {
		return nil, err
	}
	r.Verify, err = observe(ctx, truth, &r, forecasts)
	r.Box, r.Areas = nil, areas
	return &r, fault.Blame("verify", err)
}

// withStationPoints returns a copy of a request, and of those within it, in which stations have become points.
func withStationPoints(ctx context.Context, given *request.Request, snapshots map[string]*store.Snapshot) (_ *request.Request, err error) {
	r := *given
	if name := r.Points.Dataset(); name != "" {
		if r.Points, err = stationPoints(ctx, snapshots[name], r.Points.Stations); err != nil {
			return nil, fault.KindOf(err).Keyf("points", "%w", err)
		}
	}
	nested := func(inner *request.Nested) *request.Nested {
		if inner == nil || err != nil {
			return inner
		}
		var own *request.Request
		own, err = withStationPoints(ctx, (*request.Request)(inner), snapshots)
		return (*request.Nested)(own)
	}
	r.Then, r.Inputs = nested(r.Then), maps.Clone(r.Inputs)
	for name, input := range r.Inputs {
		r.Inputs[name] = nested(input)
	}
	return &r, err
}

// stationPoints returns each station of some reports once, where it was last.
func stationPoints(ctx context.Context, snapshot *store.Snapshot, keys []byte) (*places.Points, error) {
	var r request.StationRequest
	if err := request.SetKeys(&r, keys); err != nil {
		return nil, err
	}
	if r.Snapshot != nil {
		return nil, fault.Invalid.Errorf("the stations' commit goes last in the request's own snapshot")
	}
	r.Elements = []string{}
	plan, err := stations.NewPlan(ctx, snapshot, &r)
	if err != nil {
		return nil, err
	}
	points, index := &places.Points{}, map[string]int{}
	err = plan.Visit(ctx, func(t *station.Table) error {
		for row, id := range t.ID {
			i, known := index[id]
			if !known {
				i, index[id] = len(index), len(index)
				points.ID, points.Lat, points.Lon = append(points.ID, id), append(points.Lat, 0), append(points.Lon, 0)
			}
			points.Lat[i], points.Lon[i] = t.Lat[row], t.Lon[row]
		}
		if len(index) > places.MaxPoints {
			return fault.TooLarge.Errorf("there are more than %d stations: select fewer", places.MaxPoints)
		}
		return nil
	})
	if err == nil && len(index) == 0 {
		err = fault.NotFound.Errorf("no station of dataset %q is in that place", snapshot.Name())
	}
	return points, err
}

// observe returns a copy of the request's Verify whose observations are the stored reports at the forecasts' valid times.
func observe(ctx context.Context, truth *store.Snapshot, r *request.Request, forecasts []*stage.Cube) (*request.Verify, error) {
	first := forecasts[0]
	v := new(*r.Verify)
	v.Against, v.Units, v.Observations = request.Truth{}, request.Units{}, &places.Observations{Values: map[string][]float32{}}
	maps.Copy(v.Units, r.Verify.Units)
	elements, err := matchElements(truth.Stations(), r.Verify, first.Columns, v.Units)
	if err = cmp.Or(err, checkOneLevel(first)); err != nil {
		return nil, err
	}
	level := math.NaN()
	if first.Vertical != nil && truth.Stations().Levels {
		level = first.Levels[0].Value
	}
	valid := map[field.Time]bool{}
	for _, forecast := range forecasts {
		for _, m := range forecast.Calendar.ResultTimes {
			valid[m.Valid()] = true
		}
	}
	times := slices.Sorted(maps.Keys(valid))
	plan, err := stations.PlanAt(truth, times, slices.Collect(maps.Values(elements)), &request.StationRequest{Box: r.Box, Areas: r.Areas})
	if err != nil {
		return nil, err
	}
	err = plan.Visit(ctx, func(t *station.Table) error {
		before := len(v.Observations.Time)
		if appendObservations(v.Observations, t, elements, level); len(v.Observations.Time) > maxObservations {
			return fault.TooLarge.Errorf("there are more than %d reports to compare with: select fewer runs or leads, or a box", maxObservations)
		}
		return admission.Charge(ctx, (len(v.Observations.Time)-before)*len(elements)*2*arrow.Float32SizeBytes)
	})
	if err == nil && len(v.Observations.Time) == 0 {
		totals := truth.Totals()
		err = fault.NotFound.Errorf("dataset %q has no report at the forecast's level, place and valid times, which are %s; its times go from %s to %s",
			truth.Name(), fault.Summarise(times), totals.FirstRun, totals.LastRun)
	}
	return v, err
}

// matchElements returns the element of each column, and adds their units to those that the request gives.
func matchElements(schema station.Schema, asked *request.Verify, columns []*stage.Column, units request.Units) (map[string]string, error) {
	elements := map[string]string{}
	for _, c := range columns {
		e, err := schema.Find(cmp.Or(asked.Against.Variables[c.Name], c.Name))
		switch given := cmp.Or(units[c.Name], units[request.AllColumns]); {
		case err != nil:
			return nil, fault.NotFound.Errorf(`%w; say which one is %s with {"against": {"dataset": ..., "variables": {%[2]q: ...}}}`, err, c.Name)
		case e.Text:
			return nil, fault.Invalid.Errorf("the element %s holds text", e.Name)
		case given == "" && e.Units == "" && c.Units != "":
			return nil, fault.Invalid.Errorf(`%s is in %s, and the units of the element %s are not known: give them as the verification's "units"`, c.Name, c.Units, e.Name)
		case given == "" && c.Units != "":
			units[c.Name] = e.Units
		}
		elements[c.Name] = e.Name
	}
	for name := range asked.Against.Variables {
		if elements[name] == "" {
			return nil, fault.Invalid.Errorf("against names %q, which is not among the variables", name)
		}
	}
	return elements, nil
}

// appendObservations adds the reports of a level, which is NaN for those without one.
func appendObservations(o *places.Observations, t *station.Table, elements map[string]string, level float64) {
	var rows []int
	for row := range t.ID {
		if cmp.Compare(t.LevelAt(row), level) == 0 {
			rows = append(rows, row)
		}
	}
	t = t.Take(rows)
	o.Time, o.Station, o.Lat, o.Lon = append(o.Time, t.Time...), append(o.Station, t.ID...), append(o.Lat, t.Lat...), append(o.Lon, t.Lon...)
	for name, element := range elements {
		values, c := o.Values[name], t.Column(element)
		for row := range rows {
			if c != nil && c.Has(row) {
				values = append(values, float32(c.Numbers[row]))
			} else {
				values = append(values, stats.Missing)
			}
		}
		o.Values[name] = values
	}
}
