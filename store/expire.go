package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"isotach/access"
	"isotach/fault"
	"isotach/field"
	"isotach/store/internal/catalog"
	"isotach/store/retention"
)

// ExpireOptions say what Expire does and reports.
type ExpireOptions struct {
	// DryRun changes no run.
	DryRun bool `json:"dry_run,omitempty"`
	// All also reports the runs that stay as they are.
	All bool `json:"all,omitempty"`
	// TrustClock vouches for the clock, so that a jump of it counts towards ages at once.
	TrustClock bool `json:"trust_clock,omitempty"`
	// Suppose, in a dry run, takes the place of the dataset's policy.
	Suppose *retention.Policy `json:"suppose,omitempty"`
}

// Expiry says what a policy does to a dataset now.
type Expiry struct {
	Dataset string           `json:"dataset"`
	Policy  retention.Policy `json:"policy"`
	// Runs and Pinned count all runs beforehand. Without a lifetime, Pinned is only counted by DryRun or All.
	Runs   int `json:"runs"`
	Pinned int `json:"pinned"`
	// Doubted is the part of a jump of the clock that does not count towards ages yet.
	Doubted field.Seconds `json:"doubted,omitempty"`
	// Verdicts ascend by run.
	Verdicts []Verdict `json:"verdicts"`
}

// Fate is what becomes of a run.
type Fate string

// The fates.
const (
	Keep     Fate = "keep"
	DropMaps Fate = "drop_maps"
	Expire   Fate = "expire"
)

// Verdict is a run's fate, and the figures that it follows from.
type Verdict struct {
	Run    field.Time      `json:"run"`
	Fate   Fate            `json:"fate"`
	Pinned bool            `json:"pinned"`
	Bytes  int64           `json:"bytes"`
	Age    field.Seconds   `json:"age"`
	Reads  retention.Tally `json:"reads"`
	Reward field.Seconds   `json:"reward"`
	Why    string          `json:"why"`
}

// assessor applies policies at one moment.
type assessor struct {
	now     moment
	head    head
	tallies tallies
}

func (a assessor) assess(p *policy, r *runEntry) Verdict {
	v := Verdict{Run: r.time, Fate: Keep, Pinned: r.pinned, Bytes: r.bytes, Age: a.head.Clock.age(r.stored, a.now)}
	// After the counts of reads were lost, it takes up to two periods until a whole period has been counted again.
	if p.Adaptive() && a.now.Since(a.head.ReadsSince) >= 2*p.Period {
		v.Reads = p.tally(r, a.tallies, a.now).Tally
	}
	v.Reward = p.Reward(v.Reads)
	over := func(lifetime field.Seconds) bool { return lifetime > 0 && p.Left(lifetime, v.Age, v.Reads) <= 0 }
	switch {
	case r.pinned:
	case over(p.Lifetime):
		v.Fate = Expire
	case over(p.MapLifetime) && !r.mapsDropped && r.marks() == 0: // sealed, and its series built from the maps
		v.Fate = DropMaps
	}
	return v
}

// explained returns the verdict with its reason in words.
func (v Verdict) explained(p retention.Policy) Verdict {
	what, lifetime := "lifetime", p.Lifetime
	if v.Fate == DropMaps || lifetime == 0 {
		what, lifetime = "map lifetime", p.MapLifetime
	}
	switch {
	case v.Pinned:
		v.Why = "pinned"
		return v
	case lifetime == 0:
		v.Why = p.String()
		return v
	}
	v.Why = fmt.Sprintf("%s %s - age %s + reward %s = %s", what,
		retention.Span(lifetime), retention.Span(v.Age), retention.Span(v.Reward), retention.Span(p.Left(lifetime, v.Age, v.Reads)))
	if p.Adaptive() && v.Reads.Periods == 0 {
		v.Why += "; no whole period has been counted yet"
	} else if p.Adaptive() {
		v.Why += fmt.Sprintf("; reads in a period: last %d, least %d, mean %.1f", v.Reads.Last, v.Reads.Least, v.Reads.Mean())
	}
	return v
}

// Expire applies a dataset's policy. It is safe to repeat and to race. Like Remove it only commits: snapshots
// hold for the grace period, and the space comes back with the first Sweep after that.
func (s *Store) Expire(ctx context.Context, name string, opts ExpireOptions) (Expiry, error) {
	check := access.CheckWrite
	if opts.DryRun {
		check = access.CheckRead
	}
	if err := check(ctx, name); err != nil {
		return Expiry{}, err
	}
	if s.readOnly != nil && !opts.DryRun {
		return Expiry{}, s.readOnly
	}
	if opts.Suppose != nil && !opts.DryRun {
		return Expiry{}, fault.Invalid.Keyf("suppose", "another policy can only be tried in a dry run")
	}
	if err := s.freeing(func() error { return s.recordReads(ctx, false) }); err != nil {
		// A failure may be another dataset's, which must not keep this one from expiring.
		s.reads.mutex.Lock()
		_, ours := s.reads.pending[name]
		s.reads.mutex.Unlock()
		if ours && fault.KindOf(err) != fault.Corrupt {
			return Expiry{}, err
		}
	}
	d := dataset{s, name}
	snapshot, err := d.newest(ctx)
	if err != nil {
		return Expiry{}, err
	}
	a, p := assessor{now: catalog.MomentOf(s.now())}, snapshot.settings.Retention
	if opts.Suppose != nil {
		if p, err = snapshot.adopt(*opts.Suppose, a.now); err != nil {
			return Expiry{}, err
		}
	}
	err = s.freeing(func() (err error) {
		a.head, err = snapshot.keepTime(ctx, a.now, opts)
		return err
	})
	if err == nil && p.Adaptive() {
		err = a.readTallies(ctx, d, opts.DryRun)
	}
	if err != nil {
		return Expiry{}, err
	}
	expiry := Expiry{Dataset: name, Policy: p.Policy, Runs: snapshot.Totals().Runs, Verdicts: []Verdict{}}
	if p.Expires() {
		expiry.Doubted = a.head.Clock.Doubted.Since(0)
	}
	if !p.Expires() && !opts.DryRun && !opts.All {
		// Gateways ask at intervals, and would otherwise read every run of an archive each time.
		return expiry, snapshot.pruneTallies(ctx)
	}
	due := map[Fate][]*runEntry{}
	for r, err := range snapshot.runTree().Scan(ctx, catalog.Span{From: field.Timeless + 1, To: field.MaxTime}) {
		if err != nil {
			return Expiry{}, snapshot.explain(ctx, err)
		}
		v := a.assess(&p, r)
		if v.Fate != Keep {
			due[v.Fate] = append(due[v.Fate], r)
		}
		if v.Fate == Keep && opts.All || v.Fate != Keep && opts.DryRun {
			expiry.Verdicts = append(expiry.Verdicts, v.explained(p.Policy))
		}
		if r.pinned {
			expiry.Pinned++
		}
	}
	if opts.DryRun {
		return expiry, nil
	}
	done, err := a.apply(ctx, d, due)
	expiry.Verdicts = append(expiry.Verdicts, done...)
	slices.SortFunc(expiry.Verdicts, func(a, b Verdict) int { return cmp.Compare(a.Run, b.Run) })
	return expiry, err
}

// readTallies loads the counts of reads. If one of their records is damaged, it drops them all and counting starts anew.
func (a *assessor) readTallies(ctx context.Context, d dataset, dryRun bool) (err error) {
	if a.tallies, err = d.readTallies(ctx); fault.KindOf(err) != fault.Corrupt {
		return err
	}
	if a.head.ReadsSince = a.now; dryRun {
		return nil
	}
	_, err = d.updateHead(ctx, func(h *head) error {
		h.ReadsSince = a.now
		return nil
	})
	if err != nil {
		return err
	}
	return d.store.driver.Drop(ctx, readsTable(d.name))
}

// newest returns the newest snapshot without trusting the cached head, for upkeep that is about to act on it.
func (d dataset) newest(ctx context.Context) (*Snapshot, error) {
	d.refresh()
	return d.store.Snapshot(ctx, d.name, 0)
}

// apply returns the verdicts that it has carried out, also after an error.
func (a assessor) apply(ctx context.Context, d dataset, due map[Fate][]*runEntry) (done []Verdict, err error) {
	if runs := due[Expire]; len(runs) > 0 {
		err := d.store.freeing(func() error {
			_, err := d.amend(ctx, false, func(c *change) (_ Receipt, err error) {
				if done, err = a.confirm(ctx, c, runs, Expire); len(done) == 0 {
					return Receipt{}, err
				}
				c.dirty = true
				return Receipt{}, c.removeRuns(ctx, runsOf(done))
			})
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	for runs := due[DropMaps]; len(runs) > 0; {
		count := 0
		for fields := 0; count < len(runs) && fields < batchFields; count++ {
			fields += runs[count].fields
		}
		var confirmed []Verdict
		err := d.dropMaps(ctx, runs[:count], func(c *change) (_ []field.Time, err error) {
			confirmed, err = a.confirm(ctx, c, runs[:count], DropMaps)
			return runsOf(confirmed), err
		})
		if err != nil {
			return done, err
		}
		done, runs = append(done, confirmed...), runs[count:]
	}
	s, err := d.newest(ctx)
	if err != nil {
		return done, err
	}
	return done, s.pruneTallies(ctx)
}

// confirm assesses runs again within the commit, as a pin or another policy may have come first.
func (a assessor) confirm(ctx context.Context, c *change, runs []*runEntry, fate Fate) (confirmed []Verdict, err error) {
	p := &c.base.settings.Retention
	if p.Adaptive() && a.tallies == nil {
		return nil, nil
	}
	for _, was := range runs {
		r, err := c.run(ctx, was.time)
		if err != nil {
			return nil, err
		}
		if r == nil {
			continue
		}
		if v := a.assess(p, r); v.Fate == fate {
			confirmed = append(confirmed, v.explained(p.Policy))
		}
	}
	return confirmed, nil
}

func runsOf(verdicts []Verdict) []field.Time {
	runs := make([]field.Time, len(verdicts))
	for i, v := range verdicts {
		runs[i] = v.Run
	}
	return runs
}
