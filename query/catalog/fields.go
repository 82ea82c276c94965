package catalog

import (
	"cmp"
	"context"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"isotach/field"
	"isotach/store"
)

type variableRow struct {
	field.Variable
	store.Irregularities
	timeless bool
}

var variableColumns = []column[variableRow]{
	text("name", func(v variableRow) string { return v.Name }),
	text("full_name", variableRow.FullName),
	text("units", func(v variableRow) string { return v.Units }),
	text("level_type", func(v variableRow) string { return v.LevelType }),
	text("statistic", func(v variableRow) field.Statistic { return v.Statistic }),
	text("short_name", func(v variableRow) string { return v.ShortName }),
	text("level_units", func(v variableRow) string { return v.LevelUnits }),
	flag("single_level", func(v variableRow) bool { return v.SingleLevel }),
	text("kind", func(v variableRow) field.Kind { return v.Kind }),
	text("long_name", func(v variableRow) string { return v.LongName }),
	flag("difference", func(v variableRow) bool { return v.Difference }),
	flag("static", func(v variableRow) bool { return v.Static }),
	flag("timeless", func(v variableRow) bool { return v.timeless }),
	flag("unknown_period", func(v variableRow) bool { return v.UnknownPeriod }),
	text("other_units", func(v variableRow) string { return strings.Join(v.OtherUnits, ", ") }),
	text("vector", func(v variableRow) string { return v.Vector }),
	text("component", func(v variableRow) field.Component { return v.Component }),
}

func variables(ctx context.Context, s *selection) array.RecordReader {
	return stream(ctx, variableColumns, func(emit func(variableRow) error) error {
		return each(s.variables, func(v field.Variable) (err error) {
			name := v.FullName()
			if s.from != field.MinTime || s.to != field.MaxTime {
				if held, err := s.Holds(ctx, name, s.from, s.to); !held {
					return err
				}
			}
			row := variableRow{Variable: v}
			if row.Irregularities, err = s.Irregularities(ctx, name, s.from, s.to); err != nil {
				return err
			}
			if row.timeless, err = s.Holds(ctx, name, field.Timeless, field.Timeless); err != nil {
				return err
			}
			return emit(row)
		})
	})
}

type fieldRow struct {
	*store.Field
	of             field.Variable
	variable, grid string
	analysis       bool
}

func (f *fieldRow) hasTime() bool { return f.Run != field.Timeless }

var fieldColumns = []column[*fieldRow]{
	text("variable", func(f *fieldRow) string { return f.variable }),
	timestamp("run", func(f *fieldRow) (int64, bool) { return micros(f.Run), f.hasTime() }),
	optional("member", arrow.PrimitiveTypes.Int32, func(f *fieldRow) (int32, bool) { return int32(f.Member), f.Member != field.NoMember }),
	number("level", func(f *fieldRow) (float64, bool) { return f.Level.Value, !f.of.SingleLevel }),
	number("level_to", func(f *fieldRow) (float64, bool) { return f.Level.To, f.Level.Layer }),
	number("lead_hours", func(f *fieldRow) (float64, bool) { return f.Lead.Hours(), f.hasTime() }),
	timestamp("valid_time", func(f *fieldRow) (int64, bool) { return micros(f.Valid()), f.hasTime() }),
	number("period_hours", func(f *fieldRow) (float64, bool) { return f.Period.Hours(), f.Period != 0 }),
	timestamp("available", func(f *fieldRow) (int64, bool) { return f.Available.UnixMicro(), true }),
	text("layouts", func(f *fieldRow) string { return store.Layouts{Map: !f.Map.IsZero(), Series: f.Series != nil}.String() }),
	text("grid", func(f *fieldRow) string { return f.grid }),
	text("units", func(f *fieldRow) string { return cmp.Or(f.Units, f.of.Units) }),
	flag("unknown_period", func(f *fieldRow) bool {
		return f.of.Statistic != field.Instant && f.Period == 0 && (f.Lead != 0 || f.analysis)
	}),
}

func fields(ctx context.Context, s *selection) array.RecordReader {
	return stream(ctx, fieldColumns, func(emit func(*fieldRow) error) error {
		for _, v := range s.variables {
			row := fieldRow{of: v, variable: v.FullName(), analysis: s.Analysis()}
			for h, err := range s.Holdings(ctx, row.variable, s.from, s.to) {
				if err == nil {
					err = emitFields(h, row, emit)
				}
				if err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func emitFields(h *store.Holding, row fieldRow, emit func(*fieldRow) error) error {
	row.grid = h.Grid.String()
	for member := range h.Members {
		for level := range h.Levels {
			for step := range h.Steps {
				if row.Field = h.Field(member, level, step); row.Field == nil {
					continue
				}
				if err := emit(&row); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
