package inventory

import (
	"cmp"
	"slices"
	"strings"

	"isotach/fault"
	"isotach/field"
)

// Expectation is one part of a declaration of what a whole run holds. What it leaves out is as recent runs had it.
// Members, leads and hours may be ranges: "0..50", "0..240h/6h".
type Expectation struct {
	// Hours are the times of day, in UTC, of the runs that it is about. None means all.
	Hours []string `json:"hours,omitempty"`
	// Variables are names, short names or full names. None means all. If the first part that is about a run names
	// variables, the run waits only for named ones.
	Variables []string `json:"variables,omitempty"`
	// These take the place of what earlier parts say of the same variables.
	Members []string `json:"members,omitempty"`
	Levels  []string `json:"levels,omitempty"`
	Leads   []string `json:"leads,omitempty"`
}

func (e Expectation) String() string {
	var words []string
	add := func(key string, values []string) {
		if len(values) > 0 {
			words = append(words, key+" "+strings.Join(values, ","))
		}
	}
	add("hours", e.Hours)
	add("variables", e.Variables)
	add("members", e.Members)
	add("levels", e.Levels)
	add("leads", e.Leads)
	return strings.Join(words, " ")
}

// Declaration is a list of expectations that has been read.
type Declaration []part

type part struct {
	hours     []field.Seconds
	variables []string
	members   []field.Member
	levels    []field.Level
	leads     []field.Seconds
}

// Every commit stores and reads the declaration, so it must stay small.
const (
	maxValues = 100_000
	maxText   = 64 << 10
)

// Declare reads and checks expectations.
func Declare(expected []Expectation) (Declaration, error) {
	declaration, values, text := make(Declaration, len(expected)), 0, 0
	for i, e := range expected {
		p := &declaration[i]
		if err := p.read(e); err != nil {
			return nil, err
		}
		if values, text = values+len(p.hours)+len(p.members)+len(p.leads), text+len(e.String()); values > maxValues || text > maxText {
			return nil, errTooMany
		}
	}
	return declaration, nil
}

var errTooMany = fault.TooLarge.Errorf("a declaration may name %d members and leads, in %d bytes of text", maxValues, maxText)

func (p *part) read(e Expectation) (err error) {
	switch p.variables = e.Variables; {
	case len(e.Variables)+len(e.Members)+len(e.Levels)+len(e.Leads) == 0:
		return fault.Invalid.Errorf("say what a whole run holds: variables, members, levels or leads")
	case len(e.Levels) > 0 && len(e.Variables) == 0:
		return fault.Invalid.Keyf("levels", "name the variables that have these levels")
	case slices.Contains(e.Variables, ""):
		return fault.Invalid.Keyf("variables", "a name is empty")
	}
	if p.hours, err = readRanges("hours", e.Hours, parseHour, 0); err != nil {
		return err
	}
	if p.members, err = readRanges("members", e.Members, field.ParseMember, 1); err != nil {
		return err
	}
	if p.leads, err = readRanges("leads", e.Leads, field.ParseSeconds, 0); err != nil {
		return err
	}
	for _, text := range e.Levels {
		level, err := field.ParseLevel(text)
		if err != nil {
			return fault.Invalid.Keyf("levels", "%w", err)
		}
		p.levels = append(p.levels, level)
	}
	slices.SortFunc(p.levels, field.Level.Compare)
	p.levels = slices.Compact(p.levels)
	return nil
}

func parseHour(text string) (field.Seconds, error) {
	hour, err := field.ParseSeconds(text)
	if err != nil || hour < 0 || hour >= field.Day {
		return 0, fault.Invalid.Errorf("%q is not a time of day: write it like 6, 18 or 12h30m", text)
	}
	return hour, nil
}

// readRanges turns values and ranges into an axis. Without a default step, a range must give one.
func readRanges[T ~int32 | ~int64](key string, texts []string, parse func(string) (T, error), defaultStep T) (axis []T, err error) {
	ranges, err := field.ParseRanges(texts, parse, defaultStep)
	if err == nil {
		axis, err = ranges.Values(maxValues)
	}
	return axis, fault.Blame(key, err)
}

// At returns the parts that are about the runs of one time of day.
func (d Declaration) At(hour field.Seconds) Declaration {
	return keep(d, func(p part) bool { return p.hours == nil || slices.Contains(p.hours, hour) })
}

// GivesLeads reports whether the declaration says how long a run is.
func (d Declaration) GivesLeads() bool {
	return slices.ContainsFunc(d, func(p part) bool { return p.leads != nil })
}

func goesBy(v *field.Variable, name string) bool {
	return name == v.Name || name == v.ShortName || name == v.FullName()
}

// demand is what a declaration says of one variable. An axis of which it says nothing is nil.
type demand struct {
	part
	// awaited is unset for a variable that a list of variables leaves out.
	awaited bool
	// These are set if a part that names this variable gave the axis. Then withoutHabit does not apply: the whole axis is
	// required, whatever earlier runs had.
	ownMembers, ownLeads bool
}

func (d Declaration) of(v *field.Variable) (asked demand) {
	asked.awaited = len(d) == 0 || len(d[0].variables) == 0
	for _, p := range d {
		named := slices.ContainsFunc(p.variables, func(name string) bool { return goesBy(v, name) })
		if !named && len(p.variables) > 0 {
			continue
		}
		if asked.awaited = asked.awaited || named; p.members != nil {
			asked.members, asked.ownMembers = p.members, named
		}
		if p.levels != nil && !v.SingleLevel {
			asked.levels = p.levels
		}
		if p.leads != nil {
			asked.leads, asked.ownLeads = p.leads, named
		}
	}
	return asked
}

// narrow cuts a variable down to the declared members, levels and leads. It returns nil for nil, or if no field is left.
func (d demand) narrow(v *Variable) *Variable {
	if v == nil || d.members == nil && d.levels == nil && d.leads == nil {
		return v
	}
	isMember, isLead := among(d.members, cmp.Compare), among(d.leads, field.Seconds.Compare)
	return v.where(
		func(member field.Member) bool {
			return d.members == nil || member == field.NoMember || isMember(member)
		},
		func(level field.Level) bool {
			return d.levels == nil || slices.ContainsFunc(d.levels, level.Matches)
		},
		func(step field.Step) bool { return d.leads == nil || isLead(step.Lead) },
	)
}
