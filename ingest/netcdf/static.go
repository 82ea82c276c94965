package netcdf

import (
	"slices"

	"isotach/fault"
	"isotach/field"
	nc "isotach/ingest/netcdf/libnetcdf"
	"isotach/ingest/source"
)

// placeStatic finds out whether a variable is static, such as a mask, and gives it a run if it has none.
// Beside variables that have times it takes their first run, so that a later file may bring another mask.
func (p *plan) placeStatic() error {
	t, v := &p.timing, &p.variable
	if t.valid.exists() || t.hasLeads() && t.run.exists() || len(t.run.values) > 1 {
		return nil
	}
	timed := p.timedNeighbour()
	switch {
	case t.run.exists() && timed == nil:
		return nil
	case t.run.exists():
	case t.hasLeads():
		return fault.Invalid.Errorf("the file gives it no time: give one with --run")
	case timed != nil:
		k, err := timed.timing.key(make([]int, len(timed.Dimensions)))
		if err != nil {
			return err
		}
		t.run = constant(k.Run)
	case p.lostItsTime() && !p.dataset.settings.Static && !v.Complete().Static:
		return fault.Invalid.Errorf("the file gives it no time: give one with --run, and --lead if it is a forecast; or say with --static that it has none")
	default:
		// Even a sum or a mean is then just a map, such as that of the annual rainfall.
		t.run, v.Statistic = constant(field.Timeless), field.Instant
	}
	if v.Static = v.Statistic == field.Instant; v.Static {
		p.used |= source.StaticFlag
	}
	return nil
}

// timedNeighbour returns the plan of another variable of the file that has a valid time, a lead or a run that this one
// lacks, or nil.
func (p *plan) timedNeighbour() *plan {
	for _, v := range p.dataset.Variables {
		if !mayHoldFields(v) || nc.Product(v.Shape()...) == 0 {
			continue
		}
		other, err := p.dataset.plan(v)
		if err != nil || !other.timing.hasTime() {
			continue
		}
		if other.timing.valid.exists() || other.timing.hasLeads() || !p.timing.run.exists() && other.roles[roleRun] != nil {
			return other
		}
	}
	return nil
}

// timeAttributes are where files that have no time coordinate often say when they are.
var timeAttributes = []string{"time_coverage_start", "ValidTime", "valid_time", "RunTime", "GRIB_stepType", "initial_time"}

// lostItsTime reports whether a variable without a time seems to need one: it has members, a time dimension, or an
// attribute that holds a time.
func (p *plan) lostItsTime() bool {
	if p.roles[roleTime] != nil { // The time is WRF's date of zeros, which says that there really is none.
		return false
	}
	return p.roles[roleMember] != nil ||
		slices.ContainsFunc(p.Dimensions, func(d nc.Dimension) bool { return p.dataset.roleOfDimension(d.Name) == roleTime }) ||
		slices.ContainsFunc(timeAttributes, func(name string) bool { return p.Text(name)+p.dataset.Text(name) != "" })
}
