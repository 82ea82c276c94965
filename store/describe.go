package store

import (
	"context"
	"slices"

	"isotach/field"
	"isotach/store/internal/catalog"
)

// The marks of a tree of fields. They find the irregular fields of a long archive without reading the others.
const (
	markOwnUnits catalog.Marks = 1 << iota
	markNoPeriodAtStart
	markNoPeriodLater
)

func (e *entry) marks() (m catalog.Marks) {
	switch {
	case e.key.Period != 0:
	case e.key.Lead == 0:
		m = markNoPeriodAtStart
	default:
		m = markNoPeriodLater
	}
	if e.units != "" {
		m |= markOwnUnits
	}
	return m
}

// Irregularities say how some of a variable's fields depart from its description.
type Irregularities struct {
	// UnknownPeriod is set if some sum, mean or extreme does not say what span it covers.
	UnknownPeriod bool
	// OtherUnits are those of the first and the last field that is not stored in the variable's own.
	OtherUnits []string
}

// Irregularities describes a variable's fields in the runs from one time to another.
func (s *Snapshot) Irregularities(ctx context.Context, fullName string, from, to field.Time) (found Irregularities, _ error) {
	v := s.variables.byName[fullName]
	fields := s.fieldTree(v)
	for _, backward := range []bool{false, true} {
		e, err := fields.First(ctx, catalog.Span{From: from, To: to, Marks: markOwnUnits, Backward: backward})
		if err != nil {
			return found, s.explain(ctx, err)
		}
		if e != nil && !slices.Contains(found.OtherUnits, e.units) {
			found.OtherUnits = append(found.OtherUnits, e.units)
		}
	}
	if v == nil || v.Statistic == field.Instant {
		return found, nil
	}
	// In a forecast, a running total rightly has no period at lead 0, so only later leads count.
	unknown := markNoPeriodLater
	if s.Analysis() {
		unknown = markNoPeriodAtStart
	}
	e, err := fields.First(ctx, catalog.Span{From: from, To: to, Marks: unknown})
	found.UnknownPeriod = e != nil
	return found, s.explain(ctx, err)
}

// Holds reports whether the runs from one time to another have any field of a variable.
func (s *Snapshot) Holds(ctx context.Context, fullName string, from, to field.Time) (bool, error) {
	e, err := s.fieldTree(s.variables.byName[fullName]).First(ctx, catalog.Span{From: from, To: to})
	return e != nil, s.explain(ctx, err)
}

// Timeless describes the static fields that came without any time, as if they were a run.
func (s *Snapshot) Timeless(ctx context.Context) (Run, error) {
	r, err := s.newExaminer(&s.catalogue).entryOf(ctx, field.Timeless)
	if err != nil {
		return Run{}, s.explain(ctx, err)
	}
	return r.describe(), nil
}
