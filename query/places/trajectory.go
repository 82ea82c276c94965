package places

import (
	"cmp"
	"encoding/json"
	"io"
	"slices"

	"github.com/tidwall/gjson"

	"isotach/fault"
	"isotach/field"
	"isotach/internal/small"
)

// LevelColumn is the column of numbers that has the level of each row of a trajectory.
const LevelColumn = "level"

// Trajectory is places that each have a time, and perhaps a level. They may come in any order.
type Trajectory struct {
	Points Points
	Time   []field.Time
}

// ReadTrajectory reads a file of CSV, or of the JSON that UnmarshalJSON takes.
func ReadTrajectory(r io.Reader) (*Trajectory, error) { return readFile(r, trajectoryOfText) }

// UnmarshalJSON reads an object of columns, or {"text": a file}.
func (t *Trajectory) UnmarshalJSON(data []byte) error {
	return unmarshal(t, "trajectory", data, trajectoryOfJSON, trajectoryOfText)
}

// MarshalJSON writes an object of columns.
func (t Trajectory) MarshalJSON() ([]byte, error) {
	points, err := t.Points.MarshalJSON()
	if err != nil {
		return nil, err
	}
	times, err := json.Marshal(small.Collect(t.Time, field.Time.String))
	return slices.Concat(points[:len(points)-1], []byte(`,"time":`), times, []byte("}")), err
}

// Levels returns nil if the rows have none.
func (t *Trajectory) Levels() []float64 {
	levels, _ := t.Points.Column(LevelColumn)
	return levels
}

func trajectoryOfText(text string) (*Trajectory, error) {
	if looksLikeJSON(text) {
		return parseJSON(text, trajectoryOfJSON)
	}
	t, err := readCSV(text, 0, func(c column) bool { return c.name != "" })
	if err != nil {
		return nil, err
	}
	return t.trajectory()
}

func trajectoryOfJSON(value gjson.Result) (*Trajectory, error) {
	if !value.IsObject() {
		return nil, fault.Invalid.Errorf(`expected {"lat": [...], "lon": [...], "time": [...]}, perhaps with "level", not %s`, excerpt(value.Raw))
	}
	t, err := tableOfColumns(value, "row")
	if err != nil {
		return nil, err
	}
	return t.trajectory()
}

func (t *table) trajectory() (*Trajectory, error) {
	points, err := t.points()
	if err != nil {
		return nil, err
	}
	times, err := t.times()
	if err = cmp.Or(t.checkNames(timeRole, dateRole), err); err != nil {
		return nil, err
	}
	when := t.timeColumns().all()
	points.Numbers = slices.DeleteFunc(points.Numbers, func(n Numbers) bool {
		return slices.ContainsFunc(when, func(c *column) bool { return c.name == n.Name })
	})
	made := &Trajectory{*points, times}
	if levels := t.find(role{LevelColumn}); levels != nil && made.Levels() == nil {
		return nil, fault.Invalid.Errorf("the column %s holds no numbers: write pressures in hPa and heights in metres, without their units", levels.name)
	}
	return made, nil
}

// Pick returns some of the points.
func (p *Points) Pick(rows []int32) *Points {
	some := &Points{Lat: pick(p.Lat, rows), Lon: pick(p.Lon, rows), Weight: pick(p.Weight, rows), ID: pick(p.ID, rows)}
	for _, column := range p.Numbers {
		some.Numbers = append(some.Numbers, Numbers{column.Name, pick(column.Values, rows)})
	}
	return some
}

func pick[T any](all []T, rows []int32) []T {
	if all == nil {
		return nil
	}
	return small.Collect(rows, func(row int32) T { return all[row] })
}
