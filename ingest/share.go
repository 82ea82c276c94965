package ingest

import (
	"strconv"
	"strings"

	"isotach/fault"
	"isotach/field"
)

// Share is one of several parts of a backfill's runs. Number counts from 1.
type Share struct{ Number, Of int }

const mostShares = 100_000

// UnmarshalText reads a share such as 3/8.
func (s *Share) UnmarshalText(text []byte) error {
	number, of, _ := strings.Cut(string(text), "/")
	s.Number, _ = strconv.Atoi(number)
	if s.Of, _ = strconv.Atoi(of); s.Number < 1 || s.Number > s.Of || s.Of > mostShares {
		return fault.Invalid.Errorf("%.40q is not a share such as 3/8, of at most %d", text, mostShares)
	}
	return nil
}

// of returns this share's runs: every Of-th one. A run's share follows from its time, not from its position in the range,
// so processes agree even if a range such as -2d.. starts at a different run for each.
func (s Share) of(runs field.Ranges[field.Time]) (own field.Ranges[field.Time]) {
	if s.Of <= 1 {
		return runs
	}
	shares := field.Time(s.Of)
	for position, r := range runs {
		turn := field.Time(position)
		if r.From < r.To {
			turn += r.From / r.Step
		}
		r.From += ((field.Time(s.Number-1)-turn)%shares + shares) % shares * r.Step
		if r.Step *= shares; r.From <= r.To {
			own = append(own, r)
		}
	}
	return own
}
