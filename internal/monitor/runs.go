package monitor

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"isotach/access"
	"isotach/store"
)

// storePatience keeps a store that does not answer from holding up the other metrics.
const storePatience = 3 * time.Second

// waitingRuns returns metrics of the open runs that hold `latest` back. They cover every dataset, and name only
// those that the caller may read. The others count together under an empty name.
func waitingRuns(caller *access.Caller, st *store.Store) prometheus.Gatherer {
	registry := prometheus.NewRegistry()
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return promauto.With(registry).NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, append([]string{"dataset"}, labels...))
	}
	runs := gauge("isotach_waiting_runs", "Open runs that are newer than every sealed one.")
	age := gauge("isotach_waiting_run_age_seconds", "How long ago the first of those runs was begun.")
	gaps := gauge("isotach_waiting_run_gaps", "The gaps of that run, counted by variable, by what is missing.", "missing")

	ctx, cancel := context.WithTimeout(context.Background(), storePatience)
	defer cancel()
	datasets, err := st.List(ctx)
	if err != nil {
		return registry // /readyz reports the failure, and a missing metric misleads less than a 0
	}
	oldest := map[string]time.Duration{"": 0}
	runs.WithLabelValues("")
	for _, d := range datasets {
		if d.Snapshot == nil {
			continue
		}
		backlog, err := d.Snapshot.Backlog(ctx)
		if err != nil || len(backlog.Runs) == 0 {
			continue
		}
		label := d.Name
		if access.CheckRead(access.With(ctx, caller), d.Name) != nil {
			label = ""
		}
		runs.WithLabelValues(label).Add(float64(len(backlog.Runs)))
		oldest[label] = max(oldest[label], time.Since(backlog.Runs[0].Stored))
		for _, gap := range backlog.Gaps.List {
			gaps.WithLabelValues(label, string(gap.Kind)).Inc()
		}
	}
	for label, waited := range oldest {
		age.WithLabelValues(label).Set(waited.Seconds())
	}
	return registry
}
