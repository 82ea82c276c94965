package tables

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"isotach/field"
	"isotach/sql/batches"
)

// Role says what a column holds.
type Role uint8

// The roles. Those up to Period are the same in all rows of a plane.
const (
	Run Role = iota
	Member
	Level
	LevelTo
	Lead
	ValidTime
	Period
	Lat
	Lon
	Value
	// Count is the number of a table's rows that one row of a summary stands for.
	Count
)

// Column is a column of a table.
type Column struct {
	arrow.Field
	Role Role
	// fullName names the variable of a Value column, or of a Period column that belongs to one variable. direction is set
	// if the values are angles.
	fullName  string
	direction bool
	aggregate *Aggregate
}

// Table is the variables of a dataset that share a vertical axis, or a summary of those. It never changes.
type Table struct {
	Name    string
	Columns []Column

	*Dataset
	form form
}

type form uint8

const (
	whole    form = iota
	pooled        // a row stands for all members
	perPlane      // a row stands for all cells
)

// FullName is such as "gfs.surface".
func (t *Table) FullName() string { return t.name + "." + t.Name }

// Fields describes the columns.
func (t *Table) Fields() []arrow.Field {
	fields := make([]arrow.Field, len(t.Columns))
	for i, c := range t.Columns {
		fields[i] = c.Field
	}
	return fields
}

// IsSummary reports whether a row stands for several.
func (t *Table) IsSummary() bool { return t.form != whole }

// column returns the index of the first column of a role, or -1.
func (t *Table) column(role Role) int {
	return slices.IndexFunc(t.Columns, func(c Column) bool { return c.Role == role })
}

const singleLevels = "surface"

func tableOf(v *field.Variable) string {
	switch {
	case v.SingleLevel:
		return singleLevels
	case strings.EqualFold(v.LevelType, singleLevels):
		return singleLevels + "_levels"
	}
	return v.LevelType
}

func (d *Dataset) newTable(name string, variables []*field.Variable) *Table {
	members, layers, periodsAgree := d.survey(name)
	t, levelUnits := &Table{Name: name, Dataset: d}, variables[0].LevelUnits
	add := func(wanted bool, name string, role Role, kind arrow.DataType, units string) {
		if wanted {
			t.Columns = append(t.Columns, Column{Field: newField(name, kind, map[string]string{"units": units}), Role: role})
		}
	}
	double := arrow.PrimitiveTypes.Float64
	timed := slices.ContainsFunc(d.runs, func(r run) bool { return r.stored.tables[name] != nil })
	add(timed, "run", Run, batches.Timestamp, "")
	add(members, "member", Member, arrow.PrimitiveTypes.Int32, "")
	add(name != singleLevels, "level", Level, double, levelUnits)
	add(layers, "level_to", LevelTo, double, levelUnits)
	add(timed, "lead_hours", Lead, double, "h")
	add(timed, "valid_time", ValidTime, batches.Timestamp, "")
	add(periodsAgree && slices.ContainsFunc(variables, hasPeriod), "period_hours", Period, double, "h")
	names := columnNames(variables)
	for i, v := range variables {
		if !periodsAgree && hasPeriod(v) {
			add(true, names[i]+periodSuffix, Period, double, "h")
			t.Columns[len(t.Columns)-1].fullName = v.FullName()
		}
	}
	add(true, "lat", Lat, double, "degrees_north")
	add(true, "lon", Lon, double, "degrees_east")
	for i, v := range variables {
		about := map[string]string{"units": v.Units, "long_name": v.LongName, "statistic": string(v.Statistic), "kind": string(v.Kind)}
		for key, isSet := range map[string]bool{"difference": v.Difference, "static": v.Static} {
			if isSet {
				about[key] = "true"
			}
		}
		t.Columns = append(t.Columns, Column{
			Field: newField(names[i], arrow.PrimitiveTypes.Float32, about), Role: Value, fullName: v.FullName(), direction: v.Kind == field.Direction,
		})
	}
	return t
}

// survey looks at every run of a table for what decides its columns.
func (d *Dataset) survey(table string) (members, layers, periodsAgree bool) {
	periodsAgree = true
	seen := map[*layout]bool{}
	for i := range d.runs {
		if l := d.runs[i].layout; !seen[l] {
			seen[l] = true
			for _, s := range l.tables[table] {
				members = members || s.hasMembers()
				layers = layers || slices.ContainsFunc(s.levels, func(level field.Level) bool { return level.Layer })
				periodsAgree = periodsAgree && s.periodsAgree()
			}
		}
	}
	return members, layers, periodsAgree
}

func hasPeriod(v *field.Variable) bool { return v.Statistic != field.Instant }

func newField(name string, kind arrow.DataType, about map[string]string) arrow.Field {
	maps.DeleteFunc(about, func(_, value string) bool { return value == "" })
	return arrow.Field{Name: name, Type: kind, Nullable: true, Metadata: arrow.MetadataFrom(about)}
}

const periodSuffix = "_period_hours"

// columnNames gives each variable its name, or where SQL could take that for another, its full name.
// SQL ignores case, so even full names may need a number.
func columnNames(variables []*field.Variable) []string {
	uses := map[string]int{}
	for _, name := range []string{"run", "member", "level", "level_to", "lead_hours", "valid_time", "period_hours", "lat", "lon"} {
		uses[name] = 1
	}
	taken := maps.Clone(uses)
	for _, v := range variables {
		uses[strings.ToLower(v.Name)]++
	}
	names := make([]string, len(variables))
	for i, v := range variables {
		plain := v.Name
		if uses[strings.ToLower(plain)] > 1 || strings.HasSuffix(strings.ToLower(plain), periodSuffix) {
			plain = v.FullName()
		}
		names[i] = plain
		for n := 2; taken[strings.ToLower(names[i])] > 0; n++ {
			names[i] = plain + "_" + strconv.Itoa(n)
		}
		taken[strings.ToLower(names[i])] = 1
	}
	return names
}

// isOfTime reports whether a run and a lead decide a column of that role.
func (r Role) isOfTime() bool { return r == Run || r == Lead || r == ValidTime || r == Period }

// axis numbers the groups of roles that are selected together. It is negative for values.
func (r Role) axis() int {
	switch {
	case r.isOfTime():
		return int(Run)
	case r == LevelTo:
		return int(Level)
	case r == Lon:
		return int(Lat)
	case r >= Value:
		return -1
	}
	return int(r)
}
