package catalog

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"isotach/field"
	"isotach/store"
)

var variableColumns = []column[field.Variable]{
	text("name", func(v field.Variable) string { return v.Name }),
	text("full_name", field.Variable.FullName),
	text("units", func(v field.Variable) string { return v.Units }),
	text("level_type", func(v field.Variable) string { return v.LevelType }),
	text("statistic", func(v field.Variable) field.Statistic { return v.Statistic }),
	text("short_name", func(v field.Variable) string { return v.ShortName }),
	text("level_units", func(v field.Variable) string { return v.LevelUnits }),
	optional("single_level", arrow.FixedWidthTypes.Boolean, func(v field.Variable) (bool, bool) { return v.SingleLevel, true }),
	text("kind", func(v field.Variable) field.Kind { return v.Kind }),
	text("long_name", func(v field.Variable) string { return v.LongName }),
}

func variables(ctx context.Context, s *selection) array.RecordReader {
	return stream(ctx, variableColumns, func(emit func(field.Variable) error) error {
		if s.from == field.MinTime && s.to == field.MaxTime {
			return each(s.variables, emit)
		}
		for _, v := range s.variables {
			for _, err := range s.Holdings(ctx, v.FullName(), s.from, s.to) {
				if err == nil {
					err = emit(v)
				}
				if err != nil {
					return err
				}
				break
			}
		}
		return nil
	})
}

type fieldRow struct {
	*store.Field
	variable, grid string
	hasLevels      bool
}

var fieldColumns = []column[*fieldRow]{
	text("variable", func(f *fieldRow) string { return f.variable }),
	timestamp("run", func(f *fieldRow) (int64, bool) { return micros(f.Run), true }),
	optional("member", arrow.PrimitiveTypes.Int32, func(f *fieldRow) (int32, bool) { return int32(f.Member), f.Member != field.NoMember }),
	number("level", func(f *fieldRow) (float64, bool) { return f.Level.Value, f.hasLevels }),
	number("level_to", func(f *fieldRow) (float64, bool) { return f.Level.To, f.Level.Layer }),
	number("lead_hours", func(f *fieldRow) (float64, bool) { return f.Lead.Hours(), true }),
	timestamp("valid_time", func(f *fieldRow) (int64, bool) { return micros(f.Valid()), true }),
	number("period_hours", func(f *fieldRow) (float64, bool) { return f.Period.Hours(), f.Period != 0 }),
	timestamp("available", func(f *fieldRow) (int64, bool) { return f.Available.UnixMicro(), true }),
	text("layouts", func(f *fieldRow) string { return store.Layouts{Map: !f.Map.IsZero(), Series: f.Series != nil}.String() }),
	text("grid", func(f *fieldRow) string { return f.grid }),
}

func fields(ctx context.Context, s *selection) array.RecordReader {
	return stream(ctx, fieldColumns, func(emit func(*fieldRow) error) error {
		for _, v := range s.variables {
			row := fieldRow{variable: v.FullName(), hasLevels: !v.SingleLevel}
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
