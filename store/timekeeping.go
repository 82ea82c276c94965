package store

import (
	"time"

	"isotach/field"
	"isotach/store/retention"
)

// A clock can be wrong, and nothing but its own earlier readings can show that. So each head remembers them, in
// stretches that have no jump.

const (
	// clockSlack is how far the clocks of a store's users may differ.
	clockSlack = moment(time.Hour / time.Microsecond)
	// A stretch ends with a pause of more than a day.
	longestStep = 25 * clockSlack
	// A pause of more than longestPause is doubted. After a long pause, twice that one is trusted, up to longestRegularPause.
	longestPause, longestRegularPause = 14 * 24 * clockSlack, 100 * 24 * clockSlack
)

// stretch is a period, from Since to Seen, in which the clock's readings had no jump.
type stretch struct {
	Since moment `json:"since"`
	Seen  moment `json:"seen"`
	// Commit is the first that may have been made in it.
	Commit int64 `json:"commit,omitempty"`
	// Doubted is how much of a forward jump may be an error of the clock. It does not count towards the age of runs
	// stored before Leap, the time of the jump. It shrinks as time goes by, so those runs catch up gradually.
	Doubted moment `json:"doubted,omitempty"`
	Leap    moment `json:"leap,omitempty"`
}

// timekeeping is what a head remembers of the clock.
type timekeeping struct {
	stretch
	Prior stretch `json:"prior,omitzero"`
}

// misdating says that the commits from some number on were stamped by a wrong clock, between two moments.
type misdating struct {
	commit   int64
	from, to moment
	// right takes the place of those stamps.
	right moment
}

// observe records a reading of the clock, taken for the given commit. If the clock has jumped again, to about where the
// prior stretch left off, the current stretch was wrong, and observe also returns the timestamps to correct.
func (t timekeeping) observe(now moment, commit int64, policy retention.Policy) (timekeeping, *misdating) {
	step, prior := now-t.Seen, t.Prior
	if t.Seen == 0 {
		return timekeeping{stretch: stretch{Since: now, Seen: now, Commit: commit}}, nil
	}
	if prior.Seen != 0 && now >= prior.Seen-clockSlack {
		wasAhead := now < t.Since-clockSlack
		// A clock that was set back for good passes its old reading too, but without a jump.
		wasBehind := t.Seen < prior.Seen && step > max(clockSlack, (prior.Seen-t.Since)/2) &&
			t.Seen-t.Since <= max(longestStep, prior.Seen-prior.Since)
		if wasAhead || wasBehind {
			resumed, _ := timekeeping{stretch: prior}.observe(now, commit, policy)
			if wasAhead {
				return resumed, &misdating{0, t.Since, t.Seen, now}
			}
			return resumed, &misdating{t.Commit, t.Since, t.Seen, prior.Seen}
		}
	}
	next := t
	if step > t.believedPause(policy) {
		next.Doubted, next.Leap = t.Doubted+step, now
	} else if step > 0 || step < -clockSlack {
		next.Doubted = max(0, t.Doubted-max(step, -step))
	}
	if next.Seen = max(t.Seen, now); step < -clockSlack || step > longestStep {
		next.Since, next.Seen, next.Commit, next.Prior = now, now, commit, t.stretch
	}
	return next, nil
}

// believedPause returns the longest forward step of the clock that counts towards ages at once. It follows the lifetime,
// so that a wrong jump does not expire runs that were new before it. docs/retention.md has the table.
func (t timekeeping) believedPause(policy retention.Policy) moment {
	pause := longestPause
	if policy.Lifetime > 0 {
		pause = min(pause, moment(policy.Lifetime+policy.MaxReward)*1e6)
	}
	switch {
	case t.Seen-t.Since > longestStep: // the dataset is looked after every day
		pause /= 2
	case t.Prior.Seen != 0:
		pause = max(pause, min(2*(t.Since-t.Prior.Seen), longestRegularPause))
	}
	return max(pause, longestStep)
}

// age returns how long ago a run was stored, without the time that is in doubt.
func (s stretch) age(stored, now moment) field.Seconds {
	if stored < s.Leap {
		now -= s.Doubted
	}
	return max(0, now.Since(stored))
}

// readClock returns h with the reading now recorded in its clock, and any timestamps that this shows to be wrong.
func (s *Snapshot) readClock(h head, now moment) (head, *misdating) {
	if h.Clock.Seen == 0 && s.exists() {
		h.Clock.stretch = stretch{Since: s.time, Seen: s.time, Commit: s.number}
	}
	doubted := h.Clock.Doubted
	var wrong *misdating
	if h.Clock, wrong = h.Clock.observe(now, h.Commit+1, s.Policy()); wrong != nil || h.Clock.Doubted > doubted {
		h.ReadsSince = now // or the skipped time would count as periods without reads
	}
	return h, wrong
}

// stamp returns the time of a commit. It is no earlier than that of the one before, unless the clock has jumped back.
func stamp(now, last moment) moment {
	if now < last-clockSlack {
		return now
	}
	return max(now, last)
}
