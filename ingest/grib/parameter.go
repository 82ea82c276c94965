package grib

import (
	"cmp"
	"fmt"
	"slices"

	"isotach/field"
)

// firstLocal is where the codes that each centre defines for itself begin, in edition 2's tables.
const firstLocal = 192

// parameter is a row of a parameter table.
type parameter struct {
	// code is "discipline.category.number" in edition 2, and "table.number" in edition 1.
	code string
	// owner is the centre whose table it is, or 0 for WMO's.
	owner int
	// keeper, unless 0, is the centre under which to look up a local table that several centres share. See sharedTables.
	keeper int
	traits
}

// traits is what Isotach knows of a parameter beyond what its messages say. Identities rest on
// these tables, never on ecCodes', which change between versions.
type traits struct {
	// heights lists the heights in metres at which the parameter is a single-level variable of its own, such as t2m.
	heights []float64
	// isOwnLayer is set where each layer is a variable of its own, as low cloud is.
	isOwnLayer bool
	// surface is the type of surface that one of ECMWF's edition 1 parameters implies: 2t is coded at the ground, but is at
	// a height. That height is heights[0].
	surface int
	// statistic is the parameter's true statistic, for messages that call it instantaneous or give only a time range.
	statistic field.Statistic
	// period goes with statistic. A sum without one runs from the start of the run.
	period field.Seconds
	// isObserved is set if the period may begin before the run.
	isObserved bool
	// restart is the time of day, in UTC, at which a sum starts again from zero. Midnight is a whole day.
	restart field.Seconds
	kind    field.Kind
	// staticOn lists the types of surface on which it does not change with time.
	staticOn []int
	// vector is what it is a component of.
	vector    vector
	component field.Component
	// name, longName and units overrule ecCodes.
	name, longName, units string
	// missing lists the values that its producer writes in place of a missing one.
	missing []float32
}

// traitTable is keyed by owner and code, such as "98:128.228". WMO's tables 1 to 3 of edition 1 are all "0:1".
type traitTable map[string]traits

// change edits the traits of some numbers in a table, such as "98:128".
func (t traitTable) change(edit func(*traits), table string, numbers ...int) {
	for _, number := range numbers {
		key := fmt.Sprintf("%s.%d", table, number)
		row := t[key]
		edit(&row)
		t[key] = row
	}
}

func (t traitTable) add(row traits, table string, numbers ...int) {
	t.change(func(old *traits) { *old = row }, table, numbers...)
}

var knownParameters = func() traitTable {
	known := traitTable{}
	for _, fill := range []func(traitTable){addLevelsAndPeriods, addStatics, addUnits, addVectors, addMRMS} {
		fill(known)
	}
	return known
}()

func readParameter(m message) parameter {
	var p parameter
	if m.edition == 1 {
		const firstLocal = 128
		table, number := m.Int("table2Version"), m.Int("indicatorOfParameter")
		switch {
		case table >= firstLocal && m.Int("subCentre") == ecmwf: // how others say that they use ECMWF's tables
			p.owner = ecmwf
		case table > 3 || number >= firstLocal:
			p.owner = m.centre
		default:
			table = 1
		}
		p.code = fmt.Sprintf("%d.%d", table, number)
		p.keeper = keeperOf(p.owner, table)
	} else {
		codes := []int{m.Int("discipline"), m.Int("parameterCategory"), m.Int("parameterNumber")}
		if slices.Max(codes) >= firstLocal {
			p.owner = m.centre
		}
		p.code = fmt.Sprintf("%d.%d.%d", codes[0], codes[1], codes[2])
		p.traits = knownParameters[fmt.Sprintf("%d:%d", p.owner, codes[0])] // what holds for a whole discipline
		if p.owner == ecmwf && codes[0] == firstLocal {                     // edition 1's tables, carried over
			p.traits = knownParameters[fmt.Sprintf("%d:%d.%d", ecmwf, codes[1], codes[2])]
			return p
		}
	}
	if row, isListed := knownParameters[fmt.Sprintf("%d:%s", cmp.Or(p.keeper, p.owner), p.code)]; isListed {
		p.traits = row
	}
	return p
}
