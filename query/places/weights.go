package places

import (
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"isotach/fault"
)

// Numbers is a column of the points that has no fixed role, such as capacity_mw. A cell that is no number is NaN.
type Numbers struct {
	Name   string
	Values []float64
}

func (c *Numbers) appendJSON(text []byte) []byte {
	name, _ := json.Marshal(c.Name) // a string cannot fail
	text = append(append(text, name...), ":["...)
	for i, value := range c.Values {
		if i > 0 {
			text = append(text, ',')
		}
		if math.IsNaN(value) {
			text = append(text, "null"...)
		} else {
			text = strconv.AppendFloat(text, value, 'g', -1, 64)
		}
	}
	return append(text, ']')
}

// WeighedBy returns the points with the weights of a column, or with none for "1".
func (p *Points) WeighedBy(name string) (*Points, error) {
	weighed := *p
	if number, err := strconv.ParseFloat(name, 64); err == nil && number == 1 {
		weighed.Weight = nil
		return &weighed, nil
	}
	var err error
	if weighed.Weight, err = p.column(name, "1"); err != nil {
		return nil, err
	}
	if row := slices.IndexFunc(weighed.Weight, func(w float64) bool { return !(0 <= w && w <= math.MaxFloat32) }); row >= 0 {
		return nil, fault.Invalid.Errorf("point %d, %s: a weight must be a number, and 0 or more", row, name)
	}
	return &weighed, nil
}

// Column returns a column of numbers, in any letter case.
func (p *Points) Column(name string) ([]float64, error) {
	switch name {
	case "lat":
		return p.Lat, nil
	case "lon":
		return p.Lon, nil
	}
	return p.column(name, "lat", "lon")
}

// column finds a column of numbers by name. If there is none, the error lists choices along with the columns.
func (p *Points) column(name string, choices ...string) ([]float64, error) {
	columns := slices.Clone(p.Numbers)
	if p.Weight != nil {
		columns = append(columns, Numbers{weightRole[0], p.Weight})
	}
	i := slices.IndexFunc(columns, func(c Numbers) bool { return c.Name == name })
	if i < 0 {
		i = slices.IndexFunc(columns, func(c Numbers) bool {
			return strings.EqualFold(c.Name, name) || c.Name == weightRole[0] && name == weightRole[1]
		})
	}
	if i < 0 {
		for _, c := range columns {
			choices = append(choices, c.Name)
		}
		return nil, fault.Invalid.Errorf("the points have no column of numbers named %q; choose from %s", name, fault.Alternatives(name, choices))
	}
	if len(columns[i].Values) != len(p.Lat) {
		return nil, fault.Invalid.Errorf("%s has %d values for %d points", name, len(columns[i].Values), len(p.Lat))
	}
	return columns[i].Values, nil
}

// otherNumbers returns the columns without a role in which there are numbers. A few other cells do not hide one.
func (t *table) otherNumbers() (all []Numbers) {
	const sample = 16
	number := func(cell string) (float64, error) {
		if value, err := t.parseNumber(cell); err == nil {
			return value, nil
		}
		return math.NaN(), nil
	}
	for i := range t.columns {
		c := &t.columns[i]
		if describesPoint(*c) || c.name == "" {
			continue
		}
		filled, numeric := 0, 0
		for k := 0; k < len(c.cells) && filled < sample; k++ {
			if cell := c.cells[k]; cell != "" {
				if filled++; looksNumeric(cell) {
					numeric++
				}
			}
		}
		if 2*numeric > filled {
			values, _ := convert(t, c, number)
			all = append(all, Numbers{strings.ToValidUTF8(strings.Clone(c.name), "?"), values})
		}
	}
	return all
}

// looksNumeric also takes what parseNumber finds ambiguous, as 1,234.
func looksNumeric(cell string) bool {
	_, err := (&table{decimalMark: '.'}).parseNumber(cell)
	return err == nil
}

// addProperties adds a column for each property that is a number in some feature. owners has the feature of each row.
func (t *table) addProperties(root gjson.Result, owners []int) error {
	features := []gjson.Result{root}
	if o := objectOf(root); o.kind == "FeatureCollection" {
		features = features[:0]
		for _, member := range gjson.Parse(o.members).ForEach {
			features = append(features, member)
		}
	}
	indexes := map[string]int{}
	for row, owner := range owners {
		for key, value := range features[owner].Get("properties").ForEach {
			if value.Type != gjson.Number {
				continue
			}
			if _, known := indexes[key.Str]; !known {
				c := newColumn(key.Str)
				if indexes[key.Str] = -1; !describesPoint(c) {
					c.cells = make([]string, len(owners))
					indexes[key.Str], t.columns = len(t.columns), append(t.columns, c)
				}
				if len(t.columns)*len(owners) > maxCells {
					return errTooManyCells
				}
			}
			if i := indexes[key.Str]; i >= 0 {
				t.columns[i].cells[row] = value.Raw
			}
		}
	}
	return nil
}
