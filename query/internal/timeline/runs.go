package timeline

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"isotach/fault"
	"isotach/field"
	"isotach/query/request"
	"isotach/store"
)

// The words that the key `run` takes.
const (
	latestRun = "latest"
	newestRun = "newest"
	allRuns   = "all"
	BestRun   = "best"
)

// timeKeys is the part of a request that selects along time.
type timeKeys struct {
	word  string // empty if runs are given by time
	runs  request.Choice[field.Time]
	leads request.Choice[field.Seconds]
	times request.Choice[field.Time]
	Rule  PeriodRule
	// fillsStatics is as Request.FillsStatics says.
	fillsStatics bool
}

// parseWhen reads the keys about time. paired is as Needs.Paired.
func parseWhen(r *request.Request, v *View, paired bool) (w timeKeys, err error) {
	run := r.Run
	w.fillsStatics = r.FillsStatics
	switch {
	case slices.ContainsFunc([]string{latestRun, newestRun, allRuns, BestRun}, run.Is):
		w.word, run = strings.ToLower(string(run.Values[0])), request.Selector{}
	case run.Is(previousRun):
		return w, fault.Invalid.Keyf("run", `previous is for an input, as in inputs={"before": {"run": "previous"}}`)
	case !run.IsZero():
	case v.result != nil || slices.Contains(r.Pool, request.PoolRuns) && !r.Time.IsZero():
		w.word = allRuns
	case !r.Time.IsZero() || v.asOf.relative != nil || v.Analysis():
		w.word = BestRun
	default:
		w.word = latestRun
	}
	if w.word == BestRun && v.Analysis() {
		w.word = allRuns
	}
	if v.asOf.relative != nil && w.word != BestRun && !paired {
		return w, fault.Invalid.Keyf("as_of", "a time relative to each valid time chooses among a forecast's runs, so it needs run=best")
	}
	if w.runs, err = request.ParseTimes("run", run); err != nil {
		if run.Form == request.OneValue {
			err = fmt.Errorf("%w; or write latest, newest, all or best", err)
		}
		return w, err
	}
	if w.leads, err = request.ParseLeads(r.Lead); err != nil {
		return w, err
	}
	if w.times, err = request.ParseTimes("time", r.Time); err != nil {
		return w, err
	}
	w.Rule.Disjoint = w.word == BestRun || r.CombinesTimes()
	if r.Period != "" {
		w.Rule.Asked, err = parseLength("period", string(r.Period))
		w.Rule.Strict = true
	}
	return w, err
}

func parseLength(key, text string) (field.Seconds, error) {
	length, err := field.ParseSeconds(text)
	if err == nil && length <= 0 {
		return 0, fault.Invalid.Keyf(key, "%q is not a length of time above zero", text)
	}
	return length, fault.Blame(key, err)
}

// oneRun reports whether the request asks for a single run, not in a list.
func (w *timeKeys) oneRun() bool {
	return w.word == latestRun || w.word == newestRun || w.runs.Form == request.OneValue
}

// selectRuns returns the runs that may hold what is asked for: as listed, or else ascending.
func (w *timeKeys) selectRuns(ctx context.Context, v *View) ([]field.Time, error) {
	if w.word == latestRun || w.word == newestRun {
		return w.lastRun(ctx, v)
	}
	if w.runs.Names() {
		for _, run := range w.runs.Values {
			found, err := knownRuns(ctx, v, run, run)
			if err != nil {
				return nil, err
			}
			if len(found) == 0 {
				return nil, NoRuns(ctx, v, "run", "no run "+run.String())
			}
		}
		return w.runs.Values, nil
	}
	if v.Analysis() && w.times.Names() {
		return slices.DeleteFunc(slices.Clone(w.times.Sorted), func(t field.Time) bool { return !w.runs.Has(t) }), nil
	}
	least, greatest := v.LeadBounds()
	from := max(w.runs.From, w.times.From.Add(-min(greatest, w.leads.To)))
	to := min(w.runs.To, w.times.To.Add(-max(least, w.leads.From)))
	runs, err := knownRuns(ctx, v, from, to)
	switch {
	case err != nil || len(runs) > 0:
		return runs, err
	case w.times.Form != request.AllValues:
		return nil, NoRuns(ctx, v, "time", "no run that reaches the time asked for")
	}
	return nil, NoRuns(ctx, v, "run", "no run in that range")
}

func (w *timeKeys) lastRun(ctx context.Context, v *View) ([]field.Time, error) {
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
		return nil, NoRuns(ctx, v, "run", "no run")
	}
	return newest, nil
}

func knownRuns(ctx context.Context, v *View, from, to field.Time) ([]field.Time, error) {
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

// NoRuns says what the dataset lacks, and names its newest runs.
func NoRuns(ctx context.Context, v *View, key, lack string) error {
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
	return fault.NotFound.Keyf(key, "dataset %q has %s; its runs, newest first, are %s", v.Name(), lack, fault.Summarise(newest))
}

// NothingThen says that a dataset of reports or files has none at the times asked for, and when it has some.
func NothingThen(snapshot *store.Snapshot, what, asOf string) error {
	totals := snapshot.Totals()
	if totals.Runs == 0 {
		return fault.NotFound.Keyf("time", "%s", what)
	}
	if what += " at those times"; asOf != "" {
		what += ", as of " + asOf
	}
	return fault.NotFound.Keyf("time", "%s; the dataset's times go from %s to %s", what, totals.FirstRun, totals.LastRun)
}
