package store

import (
	"context"
	"log/slog"
	"slices"

	"isotach/store/internal/catalog"
)

func (m *misdating) covers(stamp moment) bool { return stamp >= m.from && stamp <= m.to }

func (m *misdating) correct(stamps ...*moment) {
	for _, stamp := range stamps {
		if m.covers(*stamp) {
			*stamp = m.right
		}
	}
}

// redate corrects the times that a wrong clock has given to runs, seals and fields.
func (c *change) redate(ctx context.Context, wrong *misdating) error {
	c.dirty = true
	wrong.correct(&c.next.settings.Retention.Since)
	var runs []*runEntry
	for r, err := range c.heldRuns.Scan(ctx, catalog.EveryRun(0)) {
		if err != nil {
			return unlessDamaged(c.base.explain(ctx, err)) // damage must not hold up every write
		}
		if r.grown >= wrong.commit && slices.ContainsFunc([]moment{r.stored, r.arrived, r.latest, r.sealedAt}, wrong.covers) {
			if r, err = c.editRun(ctx, r.time); err != nil {
				return err
			}
			wrong.correct(&r.stored, &r.arrived, &r.latest, &r.sealedAt)
			runs = append(runs, r)
		}
	}
	for i := 0; i < len(c.next.variables.all) && len(runs) > 0; i++ {
		v := c.next.variables.all[i]
		if root, err := c.redateFields(ctx, v, runs, wrong); err == nil {
			v.fields = root
		} else if err = unlessDamaged(c.base.explain(ctx, err)); err != nil {
			return err
		}
	}
	slog.Warn("the clock has been wrong, and the times that it gave are corrected", "dataset", c.base.name, "showed", wrong.to.Time(), "runs", len(runs))
	return nil
}

func (c *change) redateFields(ctx context.Context, v *variable, runs []*runEntry, wrong *misdating) (catalog.Link, error) {
	held := c.base.fieldTree(v)
	edit := held.Edit(c.out)
	for _, r := range runs {
		for old, err := range held.Scan(ctx, catalog.Span{From: r.time, To: r.time}) {
			if err != nil {
				return catalog.Link{}, err
			}
			e := old.clone()
			for version := range e.versions {
				wrong.correct(&version.available)
				r.arrived, r.latest = min(r.arrived, version.available), max(r.latest, version.available)
			}
			if !e.equal(old) {
				edit.Put(ctx, e)
			}
		}
	}
	return edit.Finish(ctx)
}

// keepTime records the clock's reading in the head, except in a dry run, and returns the updated head.
func (s *Snapshot) keepTime(ctx context.Context, now moment, opts ExpireOptions) (head, error) {
	r, err := s.readHead(ctx)
	if err != nil {
		return head{}, err
	}
	h, wrong := s.readClock(r.value, now)
	trusts := opts.TrustClock && (h.Clock.Doubted > 0 || h.Clock.Prior.Seen > now+clockSlack)
	if trusts || opts.Suppose != nil {
		h.Clock.Doubted = 0
	}
	switch {
	case opts.DryRun:
	case wrong != nil, trusts:
		// publish first makes a commit that corrects the wrong timestamps, so an empty change is enough for that.
		_, err = s.amend(ctx, false, func(c *change) (Receipt, error) {
			if !trusts {
				return Receipt{}, nil
			}
			future := &misdating{0, now + clockSlack, c.head.Clock.Prior.Seen, now}
			c.head.Clock.Doubted, c.head.Clock.Prior = 0, stretch{}
			return Receipt{}, c.redate(ctx, future)
		})
	case s.Policy().Expires():
		h, err = s.updateHead(ctx, func(h *head) error {
			if next, wrong := s.readClock(*h, now); wrong == nil {
				*h = next
			}
			return nil
		})
	}
	return h, err
}
