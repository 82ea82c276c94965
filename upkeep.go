package isotach

import (
	"context"
	"log/slog"
	"time"

	"github.com/dustin/go-humanize"

	"isotach/store"
	"isotach/store/retention"
)

const upkeepInterval = 10 * time.Minute

// KeepUp finishes series layouts that were interrupted, applies retention policies and frees dead space, at once
// and then at intervals, until ctx ends.
func (s *Store) KeepUp(ctx context.Context, log *slog.Logger) {
	if why := s.ReadOnly(); why != nil {
		log.Info("serving for reading only", "cause", why)
		return
	}
	report := func(job string, err error, attributes ...any) {
		if err != nil && ctx.Err() == nil {
			log.Error(job+" failed", append(attributes, "error", err)...)
		}
	}
	for {
		freed, err := s.SweepIfDue(ctx)
		report("sweeping the store", err)
		if freed > 0 {
			log.Info("swept the store", "freed", humanize.Bytes(uint64(freed)))
		}
		datasets, err := s.Datasets(ctx)
		report("listing the datasets", err)
		for _, dataset := range datasets {
			report("building the series layout", s.BuildSeries(ctx, dataset, nil), "dataset", dataset)
			expiry, err := s.Expire(ctx, dataset, store.ExpireOptions{})
			report("applying the retention policy", err, "dataset", dataset)
			if expiry.Doubted > 0 {
				log.Warn("the clock has jumped, and expiry holds back: if it is right, isotach expire --trust-clock says so", "dataset", dataset, "doubted", retention.Span(expiry.Doubted))
			}
			for _, v := range expiry.Verdicts {
				log.Info("applied the retention policy", "dataset", dataset, "run", v.Run, "fate", v.Fate, "why", v.Why)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(upkeepInterval):
		}
	}
}
