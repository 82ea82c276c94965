package ingest

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"isotach/fault"
	"isotach/field"
	"isotach/ingest/source"
	"isotach/station"
)

// choiceUse tracks what --variables, --levels, --members and --leads have matched.
type choiceUse struct {
	// offered holds the names of the input's variables, and chosen the entries of --variables that matched one.
	offered, chosen map[string]bool
	// named is what the input holds of the chosen variables, and listed what inspect shows.
	named, listed contents
	// kept says of each entry of --variables whether the other flags have left any of its fields.
	kept    map[string]bool
	hasKept bool
}

func newChoiceUse() choiceUse {
	return choiceUse{offered: map[string]bool{}, chosen: map[string]bool{}, kept: map[string]bool{}, named: contents{}, listed: contents{}}
}

// meet records a field of the input, and reports whether the flags choose it. For a surveyed format, such as NetCDF,
// --variables was already applied by the survey.
func (u *flagUse) meet(h *field.Header, isSurveyed bool) (isChosen bool) {
	if u.given&source.ChoiceFlags == 0 {
		return true
	}
	entries := u.Choosing(h.Variable)
	if len(u.Variables) > 0 && !isSurveyed {
		if u.take(source.Part{Offered: []string{h.Variable.Name}, Chosen: entries}); len(entries) == 0 {
			return false
		}
	}
	u.named.addField(h, u.MemberOf(h), "")
	isChosen = u.WantsPlace(h)
	for _, entry := range entries {
		u.kept[entry] = u.kept[entry] || isChosen
	}
	u.hasKept = u.hasKept || isChosen
	return isChosen
}

// announce lowers the size of an ensemble to the members that are chosen, so that its runs do not wait for the others.
func (u *flagUse) announce(h *field.Header) {
	if len(u.Members) > 0 && h.EnsembleSize > 0 {
		if members, err := u.Members.Values(h.EnsembleSize); err == nil {
			h.EnsembleSize = len(members)
		}
	}
}

// chooseReports leaves in a table what --levels and --box choose.
func (u *flagUse) chooseReports(t *station.Table) (err error) {
	if u.given&(source.LevelsFlag|source.BoxFlag) == 0 {
		return nil
	}
	u.named.addReports(t)
	var inside []bool
	if u.Box != nil {
		if inside, err = u.Box.Holds(t.Lat, t.Lon); err != nil {
			return err
		}
	}
	var rows []int
	for row := range t.Len() {
		if level := t.LevelAt(row); (inside == nil || inside[row]) && (math.IsNaN(level) || u.WantsLevel(field.Level{Value: level})) {
			rows = append(rows, row)
		}
	}
	*t, u.hasKept = *t.Take(rows), u.hasKept || len(rows) > 0
	return nil
}

// axisUse says what one of --levels, --members and --leads has matched.
type axisUse struct {
	flag       source.Flags
	noun, held string
	// lacking lists the values that were asked for and are not there, or is empty.
	lacking  string
	hasMatch bool
}

func useOfRanges[T ~int32 | ~int64](flag source.Flags, noun string, asked field.Ranges[T], held []T) axisUse {
	use := axisUse{flag: flag, noun: noun, held: fault.Summarise(held), hasMatch: slices.ContainsFunc(held, asked.Holds)}
	const most = 100_000
	values, _ := asked.Values(most) // a range without a step lacks nothing
	if values = slices.DeleteFunc(values, func(value T) bool { _, ok := slices.BinarySearch(held, value); return ok }); len(values) > 0 {
		use.lacking = fault.Summarise(values)
	}
	return use
}

func (u *flagUse) axes() []axisUse {
	levels := all(u.named, func(c *Content) []field.Level { return c.Levels }, field.Level.Compare)
	use := axisUse{flag: source.LevelsFlag, noun: "levels", held: fault.Summarise(levels), hasMatch: slices.ContainsFunc(levels, u.WantsLevel)}
	if lacking := slices.DeleteFunc(slices.Clone(u.Levels), func(l field.Level) bool { return slices.ContainsFunc(levels, l.Matches) }); len(lacking) > 0 {
		use.lacking = fault.Summarise(lacking)
	}
	return slices.DeleteFunc([]axisUse{
		use,
		useOfRanges(source.MembersFlag, "members", u.Members, all(u.named, func(c *Content) []field.Member { return c.Members }, cmp.Compare)),
		useOfRanges(source.LeadsFlag, "leads", u.Leads, all(u.named, func(c *Content) []field.Seconds { return c.Leads }, cmp.Compare)),
	}, func(use axisUse) bool { return u.given&use.flag == 0 })
}

// unmatched returns a refusal for each choice that has matched nothing.
func (u *flagUse) unmatched() (refusals []error) {
	for _, entry := range u.Variables {
		if !u.chosen[entry] {
			names := slices.Sorted(maps.Keys(u.offered))
			refusals = append(refusals, fault.NotFound.Keyf("--variables", "the input has no %s, but %s", entry, fault.Alternatives(entry, names)))
		}
	}
	subject := "the input"
	if len(u.Variables) > 0 {
		subject = "these variables in the input"
	}
	for _, use := range u.axes() {
		if !use.hasMatch {
			refusals = append(refusals, fault.NotFound.Keyf(use.flag.String(), "it matches nothing: the %s of %s are %s", use.noun, subject, use.held))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(u.named)) {
		held := u.named[name]
		isLost := func(entry string) bool { return !u.kept[entry] }
		if !u.hasKept || !held.IsElement && slices.ContainsFunc(u.Choosing(held.Variable), isLost) {
			return append(refusals, fault.NotFound.Keyf((u.given&(source.ChoiceFlags|source.BoxFlag)).String(), "nothing of %s is chosen: it has the levels %s; the members %s; the leads %s",
				held.Name, fault.Summarise(held.Levels), fault.Summarise(held.Members), fault.Summarise(held.Leads)))
		}
	}
	return refusals
}

// lacks returns notes about the levels, members and leads that were asked for but are not in the input.
func (u *flagUse) lacks() (sentences []string) {
	for _, use := range u.axes() {
		if use.hasMatch && use.lacking != "" {
			sentences = append(sentences, fmt.Sprintf("%s: the input lacks %s", use.flag, use.lacking))
		}
	}
	return sentences
}
