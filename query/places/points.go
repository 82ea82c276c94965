package places

import (
	"cmp"
	"encoding/json"
	"io"
	"slices"

	"github.com/tidwall/gjson"

	"isotach/fault"
)

// Points is places at which values are wanted. The optional columns are nil if they were not given.
type Points struct {
	Lat    []float64 `json:"lat"`
	Lon    []float64 `json:"lon"`
	Weight []float64 `json:"weight,omitempty"`
	ID     []string  `json:"id,omitempty"`
	Group  []string  `json:"group,omitempty"`
	// Numbers are the other columns that hold numbers.
	Numbers []Numbers `json:"-"`
	// Stations, if set, stands for all the columns. It is a request for reports, whose stations are the points.
	Stations json.RawMessage `json:"-"`
}

// ReadPoints reads a file of CSV, or of any JSON that UnmarshalJSON takes.
func ReadPoints(r io.Reader) (*Points, error) { return readFile(r, pointsOfText) }

// UnmarshalJSON reads [[lat, lon], ...], an object of columns, GeoJSON, {"text": a file}, or {"stations": a dataset, ...}.
func (p *Points) UnmarshalJSON(data []byte) error {
	if data[0] == '{' && gjson.GetBytes(data, "stations").Type == gjson.String {
		*p = Points{Stations: slices.Clone(data)}
		return nil
	}
	return unmarshal(p, "points", data, pointsOfJSON, pointsOfText)
}

// MarshalJSON writes an object of columns.
func (p Points) MarshalJSON() ([]byte, error) {
	if p.Stations != nil {
		return p.Stations, nil
	}
	type columns Points
	text, err := json.Marshal(columns(p))
	if err != nil {
		return nil, err
	}
	text = text[:len(text)-1]
	for _, column := range p.Numbers {
		text = column.appendJSON(append(text, ','))
	}
	return append(text, '}'), nil
}

// Dataset returns the name of the dataset whose stations the points are, if they are any. They may be nil.
func (p *Points) Dataset() string {
	if p == nil {
		return ""
	}
	return gjson.GetBytes(p.Stations, "stations").Str
}

func describesPoint(c column) bool { return slices.Contains(pointNames, c.simple) }

func pointsOfText(text string) (*Points, error) {
	if looksLikeJSON(text) {
		return parseJSON(text, pointsOfJSON)
	}
	t, err := readCSV(text, 0, func(c column) bool { return c.name != "" })
	if err != nil {
		return nil, err
	}
	return t.points()
}

func pointsOfJSON(value gjson.Result) (*Points, error) {
	var t *table
	var err error
	switch {
	case value.IsArray():
		t, err = tableOfPairs(value)
	case !value.IsObject():
		err = fault.Invalid.Errorf(`expected [[lat, lon], ...], {"lat": [...], "lon": [...]} or GeoJSON, not %s`, excerpt(value.Raw))
	case isGeoJSON(value):
		t, err = tableOfFeatures(value)
	default:
		t, err = tableOfColumns(value, "point")
	}
	if err != nil {
		return nil, err
	}
	return t.points()
}

func (t *table) points() (*Points, error) {
	var p Points
	var placeErr, weightErr, idErr, groupErr error
	p.Lat, p.Lon, placeErr = t.coordinates()
	p.Weight, weightErr = convert(t, t.find(weightRole), t.parseWeight)
	p.ID, idErr = convert(t, t.find(idRole), parseLabel)
	p.Group, groupErr = convert(t, t.find(groupRole), parseLabel)
	if err := cmp.Or(t.checkNames(latRole, lonRole, weightRole, idRole, groupRole), placeErr, weightErr, idErr, groupErr); err != nil {
		return nil, err
	}
	p.Numbers = t.otherNumbers()
	return &p, nil
}

func tableOfPairs(list gjson.Result) (*table, error) {
	if list.Get("0").Type == gjson.Number { // a lone pair
		list = gjson.Parse("[" + list.Raw + "]")
	}
	t := &table{columns: []column{newColumn("lat"), newColumn("lon")}, noun: "point"}
	for _, pair := range list.ForEach {
		size := 0
		for _, value := range pair.ForEach {
			if size < 2 {
				t.columns[size].cells = append(t.columns[size].cells, cellOf(value))
			}
			size++
		}
		switch rows := len(t.columns[0].cells); {
		case size != 2 || !pair.IsArray():
			return nil, fault.Invalid.Errorf("%s is not a pair [lat, lon]", excerpt(pair.Raw))
		case rows > MaxPoints:
			return nil, errTooManyRows
		}
	}
	return t, nil
}

func tableOfFeatures(value gjson.Result) (*table, error) {
	features, err := featuresOf(objectOf(value))
	if err != nil {
		return nil, err
	}
	t := &table{columns: []column{newColumn("lat"), newColumn("lon")}, noun: "point", decimalMark: '.'}
	var owners []feature // of each point
	var ownerIndexes []int
	for i, f := range features {
		positions := gjson.Parse(f.geometry.coordinates)
		switch f.geometry.kind {
		case "Point":
			positions = gjson.Parse("[" + positions.Raw + "]")
		case "MultiPoint":
		default:
			return nil, fault.Invalid.Errorf("feature %d has %s, not a Point; polygons go in areas", i, f.geometry.describe())
		}
		for _, position := range positions.ForEach {
			if _, err := parsePosition(position); err != nil {
				return nil, fault.Invalid.Errorf("feature %d: %w", i, err)
			}
			t.columns[0].cells = append(t.columns[0].cells, position.Get("1").Raw)
			t.columns[1].cells = append(t.columns[1].cells, position.Get("0").Raw)
			ownerIndexes = append(ownerIndexes, i)
			if owners = append(owners, f); len(owners) > MaxPoints {
				return nil, errTooManyRows
			}
		}
	}
	for _, r := range []role{idRole, weightRole, groupRole} {
		if cells := property(owners, r); cells != nil {
			t.columns = append(t.columns, column{r[0], r[0], cells})
		}
	}
	return t, t.addProperties(value, ownerIndexes)
}
