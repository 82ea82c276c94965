package catalog

import (
	"cmp"
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/array"

	"isotach/fault"
	"isotach/field"
	"isotach/store"
	"isotach/store/inventory"
)

type runRow struct {
	store.Run
	holds inventory.Run
	leads []field.Seconds
	gaps  string
}

var runColumns = []column[runRow]{
	timestamp("run", func(r runRow) (int64, bool) { return micros(r.Time), r.Time != field.Timeless }),
	text("state", func(r runRow) string {
		switch {
		case r.Time == field.Timeless:
			return staticRun
		case r.Sealed:
			return "sealed"
		}
		return "open"
	}),
	flag("pinned", func(r runRow) bool { return r.Pinned }),
	count("variables", func(r runRow) int { return len(r.holds) }),
	count("members", func(r runRow) int { return len(r.holds.Members()) }),
	count("leads", func(r runRow) int { return len(r.leads) }),
	number("last_lead_hours", func(r runRow) (float64, bool) {
		if len(r.leads) == 0 {
			return 0, false
		}
		return r.leads[len(r.leads)-1].Hours(), true
	}),
	count("fields", func(r runRow) int { return r.Fields }),
	count("bytes", func(r runRow) int64 { return r.Bytes }),
	timestamp("arrived", func(r runRow) (int64, bool) { return r.Arrived.UnixMicro(), true }),
	timestamp("sealed_at", func(r runRow) (int64, bool) { return r.SealedAt.UnixMicro(), r.Sealed }),
	text("gaps", func(r runRow) string { return r.gaps }),
}

func runs(ctx context.Context, s *selection) array.RecordReader {
	return stream(ctx, runColumns, func(emit func(runRow) error) error {
		all, err := s.runs(ctx)
		if err != nil {
			return err
		}
		assess := s.Assessor()
		for _, run := range all {
			a, err := assess(ctx, run.Time)
			if err == nil {
				err = emit(s.describe(run, a))
			} else if fault.KindOf(err) == fault.Corrupt {
				// One run's damage must not hide the others, nor keep it from being named for removal.
				err = emit(runRow{Run: run, gaps: "unknown, as " + err.Error()})
			}
			if err = cmp.Or(err, ctx.Err()); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *selection) runs(ctx context.Context) ([]store.Run, error) {
	if s.to != field.Timeless {
		return s.Runs(ctx, s.from, s.to)
	}
	run, err := s.Timeless(ctx)
	return []store.Run{run}, err
}

func (s *selection) describe(run store.Run, a *store.Assessment) runRow {
	holds, gaps := a.Holds, a.Gaps
	if len(s.variables) < len(s.Variables()) {
		selected := func(name string) bool {
			return slices.ContainsFunc(s.variables, func(v field.Variable) bool { return v.FullName() == name })
		}
		holds = slices.DeleteFunc(slices.Clone(holds), func(v *inventory.Variable) bool { return !selected(v.Name) })
		gaps = gaps.Of(selected, len(holds))
	}
	return runRow{run, holds, holds.Leads(), gaps.String()}
}
