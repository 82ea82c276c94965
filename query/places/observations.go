package places

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"isotach/fault"
	"isotach/field"
	"isotach/station"
)

// Observations is measured values, each at a place and a time, against which forecasts are scored.
type Observations struct {
	Lat, Lon []float64
	Weight   []float64 // nil if none was given
	Time     []field.Time
	// Station tells apart stations that share a place. Only stored reports have it.
	Station []string
	Values  map[string][]float32 // by the name of the column; NaN where missing
}

// ReadObservations reads a file of CSV, or of the JSON that UnmarshalJSON takes.
func ReadObservations(r io.Reader) (*Observations, error) { return readFile(r, observationsOfText) }

// UnmarshalJSON reads an object of columns, in which null is missing, or {"text": a file}.
func (o *Observations) UnmarshalJSON(data []byte) error {
	return unmarshal(o, "observations", data, observationsOfJSON, observationsOfText)
}

// MarshalJSON writes an object of columns.
func (o Observations) MarshalJSON() ([]byte, error) {
	times := make([]string, len(o.Time))
	for i, t := range o.Time {
		times[i] = t.String()
	}
	columns := map[string]any{"lat": o.Lat, "lon": o.Lon, "time": times}
	if o.Weight != nil {
		columns["weight"] = o.Weight
	}
	for name, values := range o.Values {
		cells := make([]*float32, len(values))
		for i, v := range values {
			if v == v {
				cells[i] = &values[i]
			}
		}
		columns[name] = cells
	}
	return json.Marshal(columns)
}

// Column returns the values of a variable, whose name may differ in letter case if that is unambiguous.
func (o *Observations) Column(name string) ([]float32, error) {
	if values, ok := o.Values[name]; ok {
		return values, nil
	}
	names := slices.Sorted(maps.Keys(o.Values))
	if alike := slices.DeleteFunc(slices.Clone(names), func(n string) bool { return !strings.EqualFold(n, name) }); len(alike) == 1 {
		return o.Values[alike[0]], nil
	}
	return nil, fault.NotFound.Keyf("observations", "no column of numbers is called %q; there are: %s", name, strings.Join(names, ", "))
}

func observationsOfText(text string) (*Observations, error) {
	if looksLikeJSON(text) {
		return parseJSON(text, observationsOfJSON)
	}
	t, err := readCSV(text, 0, func(c column) bool { return c.name != "" })
	if err != nil {
		return nil, err
	}
	return t.observations()
}

func observationsOfJSON(value gjson.Result) (*Observations, error) {
	if !value.IsObject() {
		return nil, fault.Invalid.Errorf(`expected {"lat": [...], "lon": [...], "time": [...]} with a list for each variable, not %s`, excerpt(value.Raw))
	}
	t, err := tableOfColumns(value, "observation")
	if err != nil {
		return nil, err
	}
	return t.observations()
}

func (t *table) observations() (*Observations, error) {
	if t.units != nil {
		return nil, fault.Invalid.Errorf("observations are taken to be in the request's units, so a row of units cannot be heeded: remove it and give units, or ingest the file as stations")
	}
	o, when := Observations{Values: map[string][]float32{}}, t.timeColumns()
	var placeErr, timeErr, weightErr error
	o.Lat, o.Lon, placeErr = t.coordinates()
	o.Time, timeErr = t.times()
	o.Weight, weightErr = convert(t, t.find(weightRole), t.parseWeight)
	if err := cmp.Or(t.checkNames(latRole, lonRole, timeRole, dateRole, weightRole), placeErr, timeErr, weightErr); err != nil {
		return nil, err
	}
	reserved := slices.Concat(pointNames, timeRole, dateRole)
	for i, c := range t.columns {
		if c.name == "" || slices.Contains(reserved, c.simple) || slices.Contains(when.all(), &t.columns[i]) {
			continue
		}
		values, err := convert(t, &c, t.parseValue)
		switch {
		case err != nil && !slices.ContainsFunc(c.cells, t.isNumber): // a column of remarks
		case err != nil:
			return nil, err
		case o.Values[c.name] != nil:
			return nil, fault.Invalid.Errorf("two columns are called %q", c.name)
		default:
			o.Values[c.name] = values
		}
	}
	if len(o.Values) == 0 {
		return nil, fault.Invalid.Errorf("no column holds observed numbers; the columns are: %s", t.names())
	}
	return &o, nil
}

var missingMarks = []string{"", "na", "n/a", "#n/a", "nan", "null", "none", "m", "mm", "missing", ".", "?"}

// isMissing also takes runs of dashes, of Fortran's stars and of the slashes of synoptic reports.
func isMissing(cell string) bool {
	return slices.Contains(missingMarks, strings.ToLower(cell)) || strings.Trim(cell, "-–—*/") == ""
}

func (t *table) parseValue(cell string) (float32, error) {
	v, err := t.parseNumber(cell)
	switch {
	case err != nil && isMissing(cell):
		return float32(math.NaN()), nil
	case v < 0 && station.IsUsualCode(v):
		return 0, fmt.Errorf("%s looks like a code for a missing value, and would be scored as a number: leave the cell empty", cell)
	case math.IsInf(float64(float32(v)), 0):
		return 0, fmt.Errorf("%s is too large", excerpt(cell))
	}
	return float32(v), err
}

func (t *table) isNumber(cell string) bool {
	_, err := t.parseNumber(cell)
	return err == nil
}
