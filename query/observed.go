package query

import (
	"cmp"

	"isotach/fault"
	"isotach/field"
	"isotach/query/internal/stage"
	"isotach/query/places"
	"isotach/query/request"
)

// observed is a table of observations, indexed by time.
type observed struct {
	*places.Observations
	stations places.Points // each place once
	byTime   map[field.Time][]report
}

// bytesOfObservation is its row and its entries in the indexes. Each column adds a value.
const bytesOfObservation = 96

// report is a row of the table.
type report struct{ row, station int }

func newObserved(table *places.Observations) (*observed, error) {
	if n := len(table.Lat); n == 0 || len(table.Lon) != n || len(table.Time) != n || table.Weight != nil && len(table.Weight) != n {
		return nil, fault.Invalid.Keyf("verify", "observations need at least one row, and columns of one length")
	}
	type visit struct {
		station int
		time    field.Time
	}
	o := &observed{Observations: table, byTime: map[field.Time][]report{}}
	type site struct {
		lat, lon float64
		id       string
	}
	stations, visits := map[site]int{}, map[visit]int{}
	for row, time := range table.Time {
		place := site{lat: table.Lat[row], lon: table.Lon[row]}
		if table.Station != nil {
			place.id = table.Station[row]
		}
		station, known := stations[place]
		if !known {
			station, stations[place] = len(stations), len(stations)
			o.stations.Lat, o.stations.Lon = append(o.stations.Lat, place.lat), append(o.stations.Lon, place.lon)
			if table.Station != nil {
				o.stations.ID = append(o.stations.ID, place.id)
			}
		}
		if other, twice := visits[visit{station, time}]; twice {
			return nil, fault.Invalid.Keyf("verify", "observations %d and %d are both of %g, %g at %s", other+1, row+1, place.lat, place.lon, time)
		}
		if table.Station == nil { // stored reports cannot come twice
			visits[visit{station, time}] = row
		}
		o.byTime[time] = append(o.byTime[time], report{row, station})
	}
	return o, nil
}

// valuesFor returns the observed values of a column, in its units.
func (o *observed) valuesFor(c *stage.Column, given request.Units) ([]float32, error) {
	values, err := o.Column(c.Name)
	if err != nil {
		return nil, err
	}
	if len(values) != len(o.Time) {
		return nil, fault.Invalid.Errorf("the observations have %d values of %s for %d rows", len(values), c.Name, len(o.Time))
	}
	from := cmp.Or(given[c.Name], given[request.AllColumns])
	if from == "" {
		return values, nil
	}
	if c.Units == "" {
		return nil, fault.Invalid.Errorf("the units of %s are not known, so observations in %s cannot be converted to them", c.Name, from)
	}
	change, err := stage.NewConversion(&field.Variable{Difference: c.Difference}, c.Name, from, c.Units)
	values = append([]float32{}, values...)
	change.Apply(values)
	return values, err
}

// stageOf returns the stage that gives a column of the table at the stations.
func (o *observed) stageOf(column []float32) stage.Stage {
	return &stage.Observed{Points: len(o.stations.Lat), At: func(valid field.Time, values []float32) {
		for _, r := range o.byTime[valid] {
			values[r.station] = column[r.row]
		}
	}}
}
