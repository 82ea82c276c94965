package spark

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"isotach/fault"
	"isotach/field"
	"isotach/field/cf"
	"isotach/query/request"
)

// columns is a DataFrame's schema, interpreted as the keys and variables of the fields to write.
type columns struct {
	schema
	// keys tell fields apart. The others, but for lat and lon, are variables.
	keys       []column
	variables  []variable
	isAnalysis bool
}

type variable struct {
	field.Variable
	alongGrid bool
	// period names the column of its periods, if it has any.
	period string
}

const periodColumn = "period_hours"

var (
	timeColumns = []string{"run", "valid_time"}
	// flags are boolean properties of a variable. Each is set in a column's metadata, or by an option of
	// that name which lists columns.
	flags      = []string{"difference", "static"}
	statistics = []string{"instant", "sum", "mean", "max", "min", "span"}
)

func isKey(name string) bool {
	return slices.Contains([]string{"run", "valid_time", "lead_hours", "member", "level", "level_to", periodColumn}, name) ||
		strings.HasSuffix(name, "_"+periodColumn)
}

func (c *columns) has(name string) bool { return c.find(name) != nil }

// notes returns a column's metadata as text.
func (c *columns) notes(name string) cf.Attributes {
	notes := cf.Attributes{}
	for key, value := range c.find(name).Metadata {
		if notes[key] = fmt.Sprint(value); slices.Contains(flags, key) {
			notes[key] = strings.ToLower(notes[key])
		}
	}
	return notes
}

func newColumns(of schema, o options) (c *columns, err error) {
	c = &columns{schema: of}
	if err := c.check(); err != nil {
		return nil, err
	}
	var names []string
	times, wasAnalysis := 0, false
	for _, f := range of.Fields {
		if isKey(f.Name) {
			c.keys = append(c.keys, f)
		} else if f.Name != "lat" && f.Name != "lon" {
			names = append(names, f.Name)
		}
		if f.Name == "lead_hours" || slices.Contains(timeColumns, f.Name) {
			times, wasAnalysis = times+1, wasAnalysis || f.Metadata[analysisNote] == "true"
		}
	}
	if c.isAnalysis, err = o.flag("analysis", wasAnalysis || times == 1); err != nil {
		return nil, err
	}
	return c, c.describe(names, o)
}

func (c *columns) check() error {
	switch {
	case c.has("point") || c.has("area"):
		return fault.Invalid.Errorf("a dataset holds maps, so rows of points or areas cannot be written: keep those as Parquet")
	case !c.has("lat") || !c.has("lon"):
		return fault.Invalid.Errorf("a DataFrame needs the columns lat and lon; this one has %s", fault.Summarise(c.names()))
	}
	seen := map[string]bool{}
	for _, f := range c.Fields {
		kind, _ := f.Type.(string)
		wanted, kinds := "numbers", []string{"byte", "short", "integer", "long", "float", "double", "decimal"}
		if slices.Contains(timeColumns, f.Name) {
			wanted, kinds = "timestamps", []string{"timestamp", "timestamp_ntz", "date"}
		}
		if family, _, _ := strings.Cut(kind, "("); !slices.Contains(kinds, family) {
			return fault.Invalid.Errorf("%s holds %s: cast it to %s, or drop it", f.Name, cmp.Or(kind, "nested values"), wanted)
		}
		if seen[f.Name] {
			return fault.Invalid.Errorf("two columns are named %s", f.Name)
		}
		seen[f.Name] = true
	}
	return nil
}

// describe works out a variable for each named column from its metadata. The writer's options override the metadata.
func (c *columns) describe(names []string, o options) error {
	if len(names) == 0 {
		return fault.Invalid.Errorf("the DataFrame has coordinates, and no column of values")
	}
	given, err := overrulings(names, o)
	if err != nil {
		return err
	}
	notes, descriptions := make([]cf.Attributes, len(names)), make([]*cf.Description, len(names))
	for i, name := range names {
		own := c.notes(name)
		for option, values := range given {
			if value := cmp.Or(values[name], values[request.AllColumns]); value != "" {
				own[option] = value
			}
		}
		if own["statistic"] == "" && own["static"] == "true" {
			own["statistic"] = string(field.Instant)
		}
		// A column that was read from Isotach with a period but no statistic, such as a quantile over time, is a "span":
		// it covers its period, but cannot be combined with other periods.
		if own["statistic"] == "" && own["level_type"] != "" && c.periodOf(name) != "" {
			own["statistic"] = "span"
		}
		notes[i], descriptions[i] = own, new(cf.Describe(name, own, nil, nil))
	}
	cf.Pair(descriptions)
	for i, d := range descriptions {
		v := variable{Variable: d.Variable, alongGrid: d.AlongGrid}
		if err := cmp.Or(c.setTime(&v, notes[i]), c.setLevel(&v, notes[i], o["level_type"])); err != nil {
			return err
		}
		c.variables = append(c.variables, v)
	}
	return nil
}

// overrulings returns the options that override columns' metadata, by option and then by column.
func overrulings(names []string, o options) (given map[string]map[string]string, err error) {
	given = map[string]map[string]string{}
	for _, option := range append([]string{"units", "statistic"}, flags...) {
		if slices.Contains(flags, option) {
			var listed []string
			listed, err = o.items(option)
			given[option] = map[string]string{}
			for _, name := range listed {
				given[option][name] = "true"
			}
		} else {
			given[option], err = o.byColumn(option)
		}
		if err != nil {
			return nil, err
		}
		for name := range given[option] {
			if name != request.AllColumns && !slices.Contains(names, name) {
				return nil, fault.Invalid.Keyf(option, "there is no column %.80s; there are %s", name, fault.Alternatives(name, names))
			}
		}
	}
	return given, nil
}

// periodOf returns the column of a variable's periods. tp_period_hours is for tp, and for its statistics such as tp_q90.
func (c *columns) periodOf(name string) (longest string) {
	for _, key := range c.keys {
		if prefix, ok := strings.CutSuffix(key.Name, periodColumn); ok && strings.HasPrefix(name+"_", prefix) && len(key.Name) > len(longest) {
			longest = key.Name
		}
	}
	return longest
}

func (c *columns) setTime(v *variable, notes cf.Attributes) error {
	hasHours := slices.ContainsFunc(c.keys, func(key column) bool { return strings.HasSuffix(key.Name, "_hours") })
	period, stated := c.periodOf(v.Name), notes["statistic"]
	switch {
	case !slices.ContainsFunc(timeColumns, c.has) && (hasHours || !v.Static):
		return fault.Invalid.Errorf("%s needs either run and lead_hours or valid_time beside it; or, if it does not change with time, "+
			"no times and the option static='%[1]s'", v.Name)
	case period == "" && stated != "" && stated != string(field.Instant):
		return fault.Invalid.Errorf("%s is a %s over a period: add the column period_hours", v.Name, stated)
	case period == "":
		// cf.Describe may have recognised an amount, such as precipitation. That stays a sum, with an unknown period.
		v.Statistic = cmp.Or(v.Statistic, field.Instant)
	case stated == "" || !slices.Contains(statistics, stated) && stated != c.notes(v.Name)["statistic"]:
		return fault.Invalid.Keyf("statistic", "the DataFrame has %s, so say what %s is of that period, with an option such as statistic='%[2]s=sum'; there are %s",
			period, v.Name, strings.Join(statistics, ", "))
	default:
		if v.Statistic = field.Statistic(stated); v.Statistic != field.Instant {
			v.period = period
		}
	}
	return nil
}

func (c *columns) setLevel(v *variable, notes cf.Attributes, levelType string) error {
	if v.SingleLevel = !c.has("level") || notes["single_level"] != ""; v.SingleLevel {
		v.LevelType = cmp.Or(levelType, notes["level_type"], "surface")
		return nil
	}
	level := c.notes("level")
	if v.LevelType = cmp.Or(levelType, notes["level_type"], level["level_type"]); v.LevelType == "" {
		return fault.Invalid.Keyf("level_type", "say what the column level holds, such as isobaric (in hPa), height or hybrid")
	}
	v.LevelUnits = cmp.Or(level["units"], notes["level_units"], map[string]string{"isobaric": "hPa", "height": "m"}[v.LevelType])
	return nil
}
