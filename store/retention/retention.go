// Package retention holds the arithmetic of lifetimes that grow with use. It does no I/O.
// docs/retention.md explains the rule.
package retention

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"isotach/fault"
	"isotach/field"
)

// Policy says how long a dataset keeps its runs. Under the zero value nothing expires.
type Policy struct {
	// Lifetime is that of a run, and MapLifetime that of its map layout, before any reward. Zero is for ever.
	Lifetime    field.Seconds `json:"lifetime,omitempty"`
	MapLifetime field.Seconds `json:"map_lifetime,omitempty"`
	// The reward for use lies between these, and lengthens both lifetimes.
	MinReward field.Seconds `json:"min_reward,omitempty"`
	MaxReward field.Seconds `json:"max_reward,omitempty"`
	// Period is the span over which reads are counted.
	Period field.Seconds `json:"period,omitempty"`
	// Steepness says how quickly the reward nears MaxReward as use rises above the run's own mean.
	Steepness float64 `json:"steepness,omitempty"`
}

// Expires reports whether anything ever goes.
func (p Policy) Expires() bool { return p.Lifetime > 0 || p.MapLifetime > 0 }

// Adaptive reports whether reads matter.
func (p Policy) Adaptive() bool { return p.MaxReward > p.MinReward }

// Complete fills in the defaults, and refuses a policy that makes no sense.
func (p Policy) Complete() (Policy, error) {
	spans := []field.Seconds{p.Lifetime, p.MapLifetime, p.MinReward, p.MaxReward, p.Period}
	longest := max(p.Lifetime, p.MapLifetime)
	for _, span := range spans {
		if span < 0 || span > field.MaxSeconds {
			return p, fault.Invalid.Errorf("a lifetime, a reward or a period cannot be %s", span)
		}
	}
	var flaw string
	switch {
	case p == Policy{}:
		return p, nil
	case !p.Expires():
		flaw = "a reward lengthens a lifetime, and there is none"
	case p.Lifetime > 0 && p.MapLifetime >= p.Lifetime:
		flaw = fmt.Sprintf("the maps' lifetime, %s, must be shorter than the run's, %s", Span(p.MapLifetime), Span(p.Lifetime))
	case p.MinReward > p.MaxReward:
		flaw = fmt.Sprintf("the least reward, %s, is more than the greatest, %s", Span(p.MinReward), Span(p.MaxReward))
	case !(p.Steepness >= 0) || math.IsInf(p.Steepness, 0):
		flaw = fmt.Sprintf("the steepness must be a number above 0, not %g", p.Steepness)
	case !p.Adaptive() && (p.Period != 0 || p.Steepness != 0):
		flaw = "a period and a steepness shape the reward for use, so they need a greatest reward above the least"
	case p.Period > longest:
		flaw = fmt.Sprintf("the period, %s, must be no longer than the lifetime, %s", Span(p.Period), Span(longest))
	}
	if flaw != "" {
		return p, fault.Invalid.Errorf("%s", flaw)
	}
	if p.Adaptive() {
		p.Period, p.Steepness = cmp.Or(p.Period, min(field.Day, longest)), cmp.Or(p.Steepness, 1)
	}
	return p, nil
}

// Reward returns the extra lifetime that a run has earned by its reads, P in docs/retention.md. The tally must be up to date.
func (p Policy) Reward(t Tally) field.Seconds {
	switch {
	case t.Periods == 0:
		// Nothing is known yet. A new policy must not take an old run that is in daily use.
		return p.MaxReward
	case t.Last == 0:
		return p.MinReward
	}
	x := 0.0
	if t.Sum != t.Least*t.Periods {
		x = float64(t.Last-t.Least) / (t.Mean() - float64(t.Least))
	}
	return p.MinReward + field.Seconds(math.Round(float64(p.MaxReward-p.MinReward)/(1+math.Exp(-p.Steepness*x))))
}

// Left returns how long a run, or its maps, may still stay: lifetime - age + reward. They expire when it reaches zero.
func (p Policy) Left(lifetime, age field.Seconds, t Tally) field.Seconds {
	return lifetime - age + p.Reward(t)
}

func (p Policy) String() string {
	if !p.Expires() {
		return "nothing expires"
	}
	text := "runs stay for ever"
	if p.Lifetime > 0 {
		text = "runs live " + Span(p.Lifetime)
	}
	if p.MapLifetime > 0 {
		text += ", their maps " + Span(p.MapLifetime)
	}
	switch {
	case p.Adaptive():
		text += fmt.Sprintf(", plus %s to %s by their reads in periods of %s (steepness %g)", Span(p.MinReward), Span(p.MaxReward), Span(p.Period), p.Steepness)
	case p.MinReward > 0:
		text += ", plus " + Span(p.MinReward)
	}
	return text
}

// Tally sums up a run's reads, period by period, in constant space.
type Tally struct {
	// Periods counts those that are over. Last, Least and Sum are of their reads.
	Periods int64 `json:"periods"`
	Last    int64 `json:"last"`
	Least   int64 `json:"least"`
	Sum     int64 `json:"sum"`
	// Current has the reads of the period under way.
	Current int64 `json:"current"`
}

// After returns the tally once that many periods are over.
func (t Tally) After(periods int64) Tally {
	if periods <= t.Periods {
		return t
	}
	next := Tally{Periods: periods, Sum: t.Sum + t.Current}
	if periods == t.Periods+1 {
		if next.Last, next.Least = t.Current, t.Current; t.Periods > 0 {
			next.Least = min(t.Least, t.Current)
		}
	}
	return next
}

// Mean returns the mean reads of the periods that are over.
func (t Tally) Mean() float64 { return float64(t.Sum) / float64(max(t.Periods, 1)) }

// Span writes a span of time as field.ParseSeconds reads it, with days: 2d12h.
func Span(s field.Seconds) string {
	if s == 0 {
		return "0s"
	}
	var text strings.Builder
	if s < 0 {
		text.WriteByte('-')
		s = -s
	}
	for i, unit := range []field.Seconds{field.Day, field.Hour, field.Minute, 1} {
		if s >= unit {
			fmt.Fprintf(&text, "%d%c", int64(s/unit), "dhms"[i])
			s %= unit
		}
	}
	return text.String()
}
