// Package station holds tables of station reports: how they are checked, merged and coded. It does no I/O.
package station

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"isotach/field"
)

// Table is reports, one to a row. A report is identified by its time, its station's id and its level.
type Table struct {
	Time     []field.Time
	ID       []string
	Lat, Lon []float64
	// Level is nil if no report has one, and otherwise NaN for those without.
	Level   []float64
	Columns []Column
	// Origin tells people where the reports came from. It is not stored.
	Origin string
}

// Element describes something that stations report.
type Element struct {
	// Name is stored in lower case.
	Name  string `json:"name"`
	Units string `json:"units,omitempty"`
	Text  bool   `json:"text,omitempty"`
}

// Column is an element's values: Texts if it is Text, and otherwise Numbers. Missing is "" and NaN, and a
// column without either slice is missing throughout.
type Column struct {
	Element
	Numbers []float64
	Texts   []string
}

// Len returns the number of reports. A nil table has none.
func (t *Table) Len() int {
	if t == nil {
		return 0
	}
	return len(t.ID)
}

// Column returns an element's values, or nil.
func (t *Table) Column(name string) *Column {
	for i := range t.Columns {
		if t.Columns[i].Name == name {
			return &t.Columns[i]
		}
	}
	return nil
}

// LevelAt returns a report's level, or NaN.
func (t *Table) LevelAt(row int) float64 {
	if t.Level == nil {
		return math.NaN()
	}
	return t.Level[row]
}

// Has reports whether a row has a value.
func (c *Column) Has(row int) bool {
	return c.Texts != nil && c.Texts[row] != "" || c.Numbers != nil && !math.IsNaN(c.Numbers[row])
}

func (c *Column) blank() bool {
	for row := range max(len(c.Numbers), len(c.Texts)) {
		if c.Has(row) {
			return false
		}
	}
	return true
}

// Slice returns the rows [from, to), sharing their memory.
func (t *Table) Slice(from, to int) *Table {
	return t.derive(func(v []field.Time) []field.Time { return v[from:to:to] },
		func(v []string) []string { return v[from:to:to] }, func(v []float64) []float64 { return v[from:to:to] })
}

// Take returns a copy of some rows.
func (t *Table) Take(rows []int) *Table {
	return t.derive(taking[field.Time](rows), taking[string](rows), taking[float64](rows))
}

func taking[T any](rows []int) func([]T) []T {
	return func(values []T) []T {
		taken := make([]T, len(rows))
		for i, row := range rows {
			taken[i] = values[row]
		}
		return taken
	}
}

func (t *Table) derive(times func([]field.Time) []field.Time, texts func([]string) []string, numbers func([]float64) []float64) *Table {
	d := &Table{Time: times(t.Time), ID: texts(t.ID), Lat: numbers(t.Lat), Lon: numbers(t.Lon), Columns: make([]Column, len(t.Columns)), Origin: t.Origin}
	if t.Level != nil {
		d.Level = numbers(t.Level)
	}
	for i, c := range t.Columns {
		if c.Texts != nil {
			c.Texts = texts(c.Texts)
		} else if c.Numbers != nil {
			c.Numbers = numbers(c.Numbers)
		}
		d.Columns[i] = c
	}
	return d
}

// ByTime yields the reports of each time in a sorted table.
func (t *Table) ByTime(yield func(*Table) bool) {
	for from, to := 0, 0; from < t.Len(); from = to {
		for to < t.Len() && t.Time[to] == t.Time[from] {
			to++
		}
		if !yield(t.Slice(from, to)) {
			return
		}
	}
}

func compareReports(a *Table, i int, b *Table, j int) int {
	if a.Time[i] != b.Time[j] {
		return cmp.Compare(a.Time[i], b.Time[j])
	}
	if a.ID[i] != b.ID[j] {
		return cmp.Compare(a.ID[i], b.ID[j])
	}
	return cmp.Compare(a.LevelAt(i), b.LevelAt(j))
}

func (t *Table) describe(row int) string {
	text := fmt.Sprintf("station %.60q at %s", t.ID[row], t.Time[row])
	if level := t.LevelAt(row); !math.IsNaN(level) {
		text += ", level " + strconv.FormatFloat(level, 'g', -1, 64)
	}
	return text
}

func (t *Table) from() string {
	if t.Origin == "" {
		return ""
	}
	return " in " + t.Origin
}

// Missing returns n numbers that are missing.
func Missing(n int) []float64 { return slices.Repeat([]float64{math.NaN()}, n) }

var usualCodes = []float64{-999, -999.9, -9999, -9999.9, -99999, 9999, 9999.9, 99999, 999999}

// IsUsualCode reports whether a number is one that tables often have in place of a missing value.
func IsUsualCode(value float64) bool {
	return math.Abs(value) >= 999 && slices.Contains(usualCodes, value)
}
