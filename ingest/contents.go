package ingest

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"isotach/field"
	"isotach/internal/small"
	"isotach/station"
)

// Content is what an input holds of one variable, or of one element of station reports.
type Content struct {
	field.Variable
	// IsElement is set for an element of station reports, which has only a name and units. Fields then counts reports, and
	// FirstRun and LastRun are their times.
	IsElement         bool
	Fields            int
	FirstRun, LastRun field.Time
	// These are in ascending order.
	Levels  []field.Level
	Members []field.Member
	Leads   []field.Seconds
	Grids   []string
}

// contents tallies what an input holds, by full name.
type contents map[string]*Content

func (c contents) note(name string, like Content, run field.Time) *Content {
	held := c[name]
	if held == nil {
		like.FirstRun, like.LastRun = run, run
		held, c[name] = &like, &like
	}
	held.Fields, held.FirstRun, held.LastRun = held.Fields+1, min(held.FirstRun, run), max(held.LastRun, run)
	return held
}

// addField counts one field. The name of its grid is empty if the grid is not known.
func (c contents) addField(h *field.Header, member field.Member, grid string) {
	held := c.note(h.Variable.FullName(), Content{Variable: h.Variable}, h.Run)
	held.Leads = small.Include(held.Leads, h.Lead, cmp.Compare)
	if !h.Variable.SingleLevel {
		held.Levels = small.Include(held.Levels, h.Level, field.Level.Compare)
	}
	if member != field.NoMember {
		held.Members = small.Include(held.Members, member, cmp.Compare)
	}
	if grid != "" {
		held.Grids = small.Include(held.Grids, grid, cmp.Compare)
	}
}

func (c contents) addReports(t *station.Table) {
	for _, column := range t.Columns {
		like := Content{Variable: field.Variable{Name: column.Name, Units: column.Units}, IsElement: true}
		for row, at := range t.Time {
			if column.Has(row) {
				if held, level := c.note(column.Name, like, at), t.LevelAt(row); level == level {
					held.Levels = small.Include(held.Levels, field.Level{Value: level}, field.Level.Compare)
				}
			}
		}
	}
}

// all returns the values that any variable has on one axis.
func all[T any](c contents, axis func(*Content) []T, compare func(T, T) int) (values []T) {
	for _, held := range c {
		values = append(values, axis(held)...)
	}
	slices.SortFunc(values, compare)
	return slices.CompactFunc(values, func(a, b T) bool { return compare(a, b) == 0 })
}

// Inspect lists what Files would store, in the order of the full names. It decodes no values of GRIB or NetCDF.
func Inspect(ctx context.Context, paths []string, opts Options) ([]*Content, Report, error) {
	opts.ListOnly = true
	flags := newFlagUse(opts.Settings)
	report, err := readAll(ctx, paths, nil, opts, flags)
	var listed []*Content
	for _, name := range slices.Sorted(maps.Keys(flags.listed)) {
		listed = append(listed, flags.listed[name])
	}
	return listed, report, err
}
