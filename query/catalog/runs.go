package catalog

import (
	"cmp"
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"isotach/field"
	"isotach/internal/small"
	"isotach/store"
)

// usualWithin is how far back a run is still the measure of those at the same time of day.
const usualWithin = 8 * field.Day

type runRow struct {
	store.Run
	*outline
	gaps string
}

var runColumns = []column[runRow]{
	timestamp("run", func(r runRow) (int64, bool) { return micros(r.Time), true }),
	text("state", func(r runRow) string {
		if r.Sealed {
			return "sealed"
		}
		return "open"
	}),
	optional("pinned", arrow.FixedWidthTypes.Boolean, func(r runRow) (bool, bool) { return r.Pinned, true }),
	count("variables", func(r runRow) int { return len(r.variables) }),
	count("members", func(r runRow) int { return len(r.members) }),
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
		// The runs just before the first are the measure of it. They are outlined only if it comes to that.
		all, err := s.Runs(ctx, s.from-field.Time(usualWithin), s.to)
		if err != nil {
			return err
		}
		usual := map[field.Seconds]*runRow{}
		for _, run := range all {
			row := &runRow{Run: run}
			timeOfDay := (field.Seconds(run.Time)%field.Day + field.Day) % field.Day
			if run.Time >= s.from {
				if err := s.describe(ctx, row, usual[timeOfDay]); err != nil {
					return err
				}
				if err := emit(*row); err != nil {
					return err
				}
			}
			if run.Sealed {
				usual[timeOfDay] = row
			}
		}
		return nil
	})
}

func (s *selection) describe(ctx context.Context, row, usual *runRow) (err error) {
	if usual == nil || usual.Time.Add(usualWithin) < row.Time {
		usual = &runRow{outline: &outline{}}
	}
	if usual.outline == nil {
		if usual.outline, err = s.outline(ctx, usual.Time); err != nil {
			return err
		}
	}
	if row.outline, err = s.outline(ctx, row.Time); err != nil {
		return err
	}
	row.gaps = row.outline.gaps(usual.outline)
	return nil
}

func (s *selection) outline(ctx context.Context, run field.Time) (*outline, error) {
	o := &outline{levels: map[string][]field.Level{}}
	for _, v := range s.variables {
		name := v.FullName()
		for h, err := range s.Holdings(ctx, name, run, run) {
			if err != nil {
				return nil, err
			}
			o.add(name, v, h)
		}
	}
	return o, ctx.Err()
}

// outline is what a run holds, variable by variable and as a whole, without the fields.
type outline struct {
	variables []variableOutline // by name
	members   []field.Member
	leads     []field.Seconds
	levels    map[string][]field.Level // by level type
}

type variableOutline struct {
	name, levelType string
	announced       int
	members         []field.Member
	levels          []field.Level
	leads           []field.Seconds
	steps           []field.Step
	holes           []string
}

func (o *outline) add(name string, v field.Variable, h *store.Holding) {
	held := variableOutline{
		name: name, levelType: v.LevelType, announced: h.EnsembleSize,
		members: h.Members, steps: h.Steps, leads: leadsOf(h.Steps), holes: holes(h),
	}
	if held.members[0] == field.NoMember {
		held.members = held.members[1:]
	}
	if !v.SingleLevel {
		held.levels = h.Levels
		o.levels[v.LevelType] = small.Union(o.levels[v.LevelType], held.levels, field.Level.Compare)
	}
	o.members = small.Union(o.members, held.members, cmp.Compare)
	o.leads = small.Union(o.leads, held.leads, field.Seconds.Compare)
	o.variables = append(o.variables, held)
}

func leadsOf(steps []field.Step) []field.Seconds {
	leads := make([]field.Seconds, len(steps))
	for i, step := range steps {
		leads[i] = step.Lead
	}
	return slices.Compact(leads)
}
