package query

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"isotach/fault"
	"isotach/field"
)

// The words that the key `run` takes.
const (
	latestRun = "latest"
	newestRun = "newest"
	allRuns   = "all"
	bestRun   = "best"
)

// when is the part of a request that selects along time.
type when struct {
	word  string // empty if runs are given by time
	runs  choice[field.Time]
	leads choice[field.Seconds]
	times choice[field.Time]
	rule  periodRule
	// fillsStatics is as Request.FillsStatics says.
	fillsStatics bool
}

// parseWhen reads the keys about time. paired is as in needs.
func parseWhen(r *Request, v *view, paired bool) (w when, err error) {
	run := r.Run
	w.fillsStatics = r.FillsStatics
	switch {
	case slices.ContainsFunc([]string{latestRun, newestRun, allRuns, bestRun}, run.is):
		w.word, run = strings.ToLower(string(run.values[0])), Selector{}
	case run.is(previousRun):
		return w, fault.Invalid.Keyf("run", `previous is for an input, as in inputs={"before": {"run": "previous"}}`)
	case !run.IsZero():
	case v.result != nil || slices.Contains(r.Pool, poolRuns) && !r.Time.IsZero():
		w.word = allRuns
	case !r.Time.IsZero() || v.asOf.relative != nil || v.Analysis():
		w.word = bestRun
	default:
		w.word = latestRun
	}
	if w.word == bestRun && v.Analysis() {
		w.word = allRuns
	}
	if v.asOf.relative != nil && w.word != bestRun && !paired {
		return w, fault.Invalid.Keyf("as_of", "a time relative to each valid time chooses among a forecast's runs, so it needs run=best")
	}
	if w.runs, err = parseTimes("run", run); err != nil {
		if run.form == one {
			err = fmt.Errorf("%w; or write latest, newest, all or best", err)
		}
		return w, err
	}
	if w.leads, err = parseLeads(r.Lead); err != nil {
		return w, err
	}
	if w.times, err = parseTimes("time", r.Time); err != nil {
		return w, err
	}
	w.rule.disjoint = w.word == bestRun || r.Over != ""
	if r.Period != "" {
		w.rule.asked, err = parseLength("period", string(r.Period))
		w.rule.strict = true
	}
	return w, err
}

func parseLength(key, text string) (field.Seconds, error) {
	length, err := field.ParseSeconds(text)
	if err == nil && length <= 0 {
		return 0, fault.Invalid.Keyf(key, "%q is not a length of time above zero", text)
	}
	return length, blame(key, err)
}

// oneRun reports whether the request asks for a single run, not in a list.
func (w *when) oneRun() bool { return w.word == latestRun || w.word == newestRun || w.runs.form == one }

// selectRuns returns the runs that may hold what is asked for: as listed, or else ascending.
func (w *when) selectRuns(ctx context.Context, v *view) ([]field.Time, error) {
	if w.word == latestRun || w.word == newestRun {
		return w.lastRun(ctx, v)
	}
	if w.runs.names() {
		for _, run := range w.runs.values {
			found, err := knownRuns(ctx, v, run, run)
			if err != nil {
				return nil, err
			}
			if len(found) == 0 {
				return nil, noRuns(ctx, v, "run", "no run "+run.String())
			}
		}
		return w.runs.values, nil
	}
	if v.Analysis() && w.times.names() {
		return slices.DeleteFunc(slices.Clone(w.times.sorted), func(t field.Time) bool { return !w.runs.has(t) }), nil
	}
	least, greatest := v.LeadBounds()
	from := max(w.runs.from, w.times.from.Add(-min(greatest, w.leads.to)))
	to := min(w.runs.to, w.times.to.Add(-max(least, w.leads.from)))
	runs, err := knownRuns(ctx, v, from, to)
	switch {
	case err != nil || len(runs) > 0:
		return runs, err
	case w.times.form != everything:
		return nil, noRuns(ctx, v, "time", "no run that reaches the time asked for")
	}
	return nil, noRuns(ctx, v, "run", "no run in that range")
}

func (w *when) lastRun(ctx context.Context, v *view) ([]field.Time, error) {
	var newest []field.Time
	for run, err := range v.RunsBackward(ctx, field.MaxTime) {
		switch {
		case err != nil:
			return nil, err
		case !v.asOf.knows(run.Arrived):
		case w.word == newestRun || run.Sealed && v.asOf.knows(run.SealedAt):
			return []field.Time{run.Time}, nil
		case newest == nil:
			newest = []field.Time{run.Time}
		}
	}
	if newest == nil {
		return nil, noRuns(ctx, v, "run", "no run")
	}
	return newest, nil
}

func knownRuns(ctx context.Context, v *view, from, to field.Time) ([]field.Time, error) {
	if from > to {
		return nil, nil
	}
	runs, err := v.Runs(ctx, from, to)
	times := make([]field.Time, 0, len(runs))
	for i := range runs {
		if v.asOf.knows(runs[i].Arrived) {
			times = append(times, runs[i].Time)
		}
	}
	return times, err
}

// noRuns says what the dataset lacks, and names its newest runs.
func noRuns(ctx context.Context, v *view, key, lack string) error {
	const shown = 4
	var newest []string
	for run, err := range v.RunsBackward(ctx, field.MaxTime) {
		if err != nil {
			return err
		}
		if len(newest) == shown {
			newest = append(newest, "...")
			break
		}
		text := run.Time.String()
		if !v.asOf.knows(run.Arrived) {
			text += " (available from " + field.TimeOf(run.Arrived).String() + ")"
		}
		newest = append(newest, text)
	}
	if !v.asOf.fixed.IsZero() {
		lack += " as of " + field.TimeOf(v.asOf.fixed).String()
	}
	return fault.NotFound.Keyf(key, "dataset %q has %s; its runs, newest first, are %s", v.Name(), lack, summarise(newest))
}
