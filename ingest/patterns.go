package ingest

import (
	"slices"
	"strings"
	"time"

	"isotach/fault"
	"isotach/field"
	"isotach/ingest/remote"
	"isotach/ingest/source"
)

// mostPerRun bounds the files that patterns may name for one run, and mostRuns the runs of a backfill.
const (
	mostPerRun = 200_000
	mostRuns   = 10_000_000
)

// patterns are the paths as they were given, with the values for their placeholders.
type patterns struct {
	each    []remote.Pattern
	leads   []field.Seconds
	members []field.Member
	levels  []field.Level
}

func parsePatterns(paths []string, choice source.Choice, hasRuns bool) (p patterns, err error) {
	p.levels = choice.Levels
	for _, path := range paths {
		one, err := remote.ParsePattern(path)
		if err != nil {
			return p, err
		}
		needs := func(flag, placeholder string) error {
			return fault.Invalid.Keyf(flag, "give it to fill %s in %s", placeholder, remote.Redact(path))
		}
		switch isDated := one.Has("run", "valid"); {
		case isDated && !hasRuns:
			return p, needs("--runs", "the time")
		case hasRuns && !isDated:
			return p, fault.Invalid.Keyf("--runs", "it fills {run} in a pattern, and %s has none: ingest that by itself", remote.Redact(path))
		case one.Has("lead") && len(choice.Leads) == 0:
			return p, needs("--leads", "{lead}")
		case one.Has("member") && len(choice.Members) == 0:
			return p, needs("--members", "{member}")
		case one.Has("level") && len(choice.Levels) == 0:
			return p, needs("--levels", "{level}")
		}
		if one.Has("lead", "valid") {
			if p.leads, err = choice.Leads.Values(mostPerRun); err != nil {
				return p, fault.Blame("--leads", err)
			}
		}
		if one.Has("member") {
			if p.members, err = choice.Members.Values(mostPerRun); err != nil {
				return p, fault.Blame("--members", err)
			}
		}
		p.each = append(p.each, one)
	}
	if n := max(1, len(p.leads)) * max(1, len(p.members)) * max(1, len(p.levels)); n > mostPerRun {
		return p, fault.TooLarge.Errorf("these leads, members and levels make %d files for each run, and the limit is %d", n, mostPerRun)
	}
	return p, nil
}

// axis returns the values to loop over for a placeholder, or one dummy value if the pattern does not use it.
func axis[T any](values []T, isUsed bool) []T {
	if len(values) == 0 || !isUsed {
		return make([]T, 1)
	}
	return values
}

// paths lists the files of a run in the order in which a model writes them: by lead.
func (p patterns) paths(run field.Time) (paths []string) {
	isListed := map[string]bool{}
	for i, lead := range axis(p.leads, true) {
		for _, one := range p.each {
			if i > 0 && !one.Has("lead", "valid") {
				continue
			}
			for _, member := range axis(p.members, one.Has("member")) {
				for _, level := range axis(p.levels, one.Has("level")) {
					if path := one.Fill(remote.Place{Run: run, Lead: lead, Member: member, Level: level}); !isListed[path] {
						paths, isListed[path] = append(paths, path), true
					}
				}
			}
		}
	}
	return paths
}

// ParseRuns reads times and ranges FROM..TO/STEP. Without TO, a range is open-ended. A FROM such as -2d counts back from
// now, and is rounded down to a multiple of STEP.
func ParseRuns(texts []string, now time.Time) (runs field.Ranges[field.Time], _ error) {
	for _, text := range texts {
		r, err := parseRunRange(text, field.TimeOf(now))
		if err != nil {
			return nil, fault.Blame("--runs", err)
		}
		runs = append(runs, r)
	}
	return runs, nil
}

func parseRunRange(text string, now field.Time) (r field.Range[field.Time], err error) {
	first, rest, isRange := strings.Cut(text, "..")
	last, stride, _ := strings.Cut(rest, "/")
	if r.Step = 1; isRange {
		step, err := field.ParseSeconds(stride)
		if r.Step = field.Time(step); err != nil || step < field.Minute {
			return r, fault.Invalid.Errorf("the range %q needs a step of a minute or more, as in 2026-12-01..2026-12-31T18/6h", text)
		}
	}
	if ago, err := field.ParseSeconds(first); isRange && err == nil && strings.HasPrefix(first, "-") {
		r.From = now.Add(ago) - now.Add(ago)%r.Step
	} else if r.From, err = remote.ParseRun(first); err != nil {
		return r, err
	}
	switch {
	case !isRange:
		r.To = r.From
	case last == "":
		r.To = field.MaxTime
	default:
		if r.To, err = remote.ParseRun(last); err == nil && r.To < r.From {
			err = fault.Invalid.Errorf("the range %q ends before it starts", text)
		}
	}
	return r, err
}

// runsBetween lists the runs after one time, up to and including another.
func runsBetween(runs field.Ranges[field.Time], after, through field.Time) ([]field.Time, error) {
	runs = slices.Clone(runs)
	for i := range runs {
		r := &runs[i]
		if r.To = min(r.To, through); r.From <= after {
			r.From += ((after-r.From)/r.Step + 1) * r.Step
		}
	}
	values, err := slices.DeleteFunc(runs, func(r field.Range[field.Time]) bool { return r.To < r.From }).Values(mostRuns)
	return values, fault.Blame("--runs", err)
}
