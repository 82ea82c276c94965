package query

import (
	"context"
	"math"
	"slices"

	"isotach/field"
	"isotach/query/internal/stage"
)

// Aggregate is a statistic across members that skips those which are missing.
type Aggregate struct {
	// Column is the index of a column of the table, or negative to count rows.
	Column int
	// Statistic is written as for the key ensemble, such as "mean".
	Statistic string
}

// memberPool is an excerpt's rows, taken together across members.
type memberPool struct {
	cube *stage.Cube
	// aggregates has the column that computes each Aggregate, or nil for one that counts rows.
	aggregates []*stage.Column
}

// Pooled answers a GROUP BY on the columns keys. The excerpt that it returns has the table's columns, and then a float32
// column for each aggregate. It is nil unless the rows of each group differ only in their member, and the engine can
// work out every aggregate.
func (x *Excerpt) Pooled(ctx context.Context, keys []int, aggregates []Aggregate) *Excerpt {
	if len(x.times) == 0 || !x.cube.HasMembers() || !x.identifies(keys) {
		return nil
	}
	statistics := map[int][]string{}
	for _, a := range aggregates {
		if !slices.Contains(statistics[a.Column], a.Statistic) {
			statistics[a.Column] = append(statistics[a.Column], a.Statistic)
		}
	}
	c, made := *x.cube, map[int][]*stage.Column{}
	c.Members = []field.Member{field.NoMember}
	pooled := *x
	pooled.pool = &memberPool{cube: &c, aggregates: make([]*stage.Column, len(aggregates))}
	for i, a := range aggregates {
		if a.Column < 0 {
			continue
		}
		if made[a.Column] == nil {
			made[a.Column] = x.acrossMembers(ctx, a.Column, statistics[a.Column])
		}
		if made[a.Column] == nil {
			return nil
		}
		pooled.pool.aggregates[i] = made[a.Column][slices.Index(statistics[a.Column], a.Statistic)]
	}
	return &pooled
}

// acrossMembers returns a column for each statistic of one column of the table, or nil if the engine cannot compute them.
func (x *Excerpt) acrossMembers(ctx context.Context, column int, statistics []string) []*stage.Column {
	c, variable := *x.cube, column-x.Coordinates()
	// The engine averages directions on the circle, and SQL does not.
	if variable < 0 || c.Columns[variable].Kind == field.Direction {
		return nil
	}
	c.Columns = c.Columns[variable : variable+1]
	if c.AcrossMembers(ctx, statistics) != nil { // such as for a variable without members
		return nil
	}
	return c.Columns
}

// Coordinates is the number of the table's columns that come before its values.
func (x *Excerpt) Coordinates() int {
	return x.plan.schema.NumFields() - len(x.plan.outlines[0].Columns)
}

// identifies reports whether grouping by the columns keys puts together only rows that differ in nothing but their member.
func (x *Excerpt) identifies(keys []int) bool {
	grouped := map[string]bool{}
	for _, key := range keys {
		if grouped[x.plan.schema.Field(key).Name] = true; key >= x.Coordinates() {
			return false
		}
	}
	times := func(i int) []float64 {
		values, _ := x.timeValues(x.times[i])
		return values[:]
	}
	return !grouped["member"] && x.identifiesPlaces(grouped) && differ(len(x.times), times, timeColumns, grouped) &&
		differ(len(x.cube.Levels), func(i int) []float64 { return x.levelValues(x.cube.Levels[i]) }, levelColumns, grouped)
}

func (x *Excerpt) identifiesPlaces(grouped map[string]bool) bool {
	switch g := x.places; {
	case x.cells() <= 1:
		return true
	case g.IsMap():
		return grouped["lat"] && grouped["lon"]
	case grouped[g.Dimension] && len(slices.Compact(slices.Sorted(slices.Values(g.Ids)))) == len(g.Ids):
		return true
	default:
		return g.Lats != nil && differ(g.Size, func(i int) []float64 { return []float64{g.Lats[i], g.Lons[i]} }, cellColumns, grouped)
	}
}

// differ reports whether all labels of an axis are still distinct if only its grouped columns are compared.
func differ(length int, values func(int) []float64, columns []string, grouped map[string]bool) bool {
	seen := map[[3]uint64]bool{}
	for i := range length {
		var key [3]uint64
		for k, value := range values(i) {
			if grouped[columns[k]] {
				key[k] = math.Float64bits(value + 0) // -0 is 0
			}
		}
		if seen[key] {
			return false
		}
		seen[key] = true
	}
	return true
}
