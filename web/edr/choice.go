package edr

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"strings"

	"isotach/fault"
	"isotach/field"
	"isotach/internal/small"
	"isotach/query/request"
)

// This file reads datetime, z and member, and picks what they ask for from what is stored.

// stretch is a range of numbers from low to high, both included. Unless step is 0, it has only low, low + step, and so on.
type stretch struct{ low, high, step float64 }

// choice holds the values and ranges that datetime, z or member asks for. It is nil if the parameter was not given.
type choice []stretch

// levelTolerance is relative, and lets a level match even if it was rounded to float32.
const levelTolerance = 2e-7

// indexes returns the indexes of the chosen values on an ascending axis. The function value gives the value at an index.
func (c choice) indexes(length int, value func(int) float64, tolerance float64) (picked []int) {
	slack := func(i int) float64 { return tolerance * math.Abs(value(i)) }
	done := 0 // Indexes below this have been picked, so overlapping ranges need not visit them again.
	for _, s := range slices.SortedFunc(slices.Values(c), func(a, b stretch) int { return cmp.Compare(a.low, b.low) }) {
		i := max(done, sort.Search(length, func(i int) bool { return value(i)+slack(i) >= s.low }))
		for ; i < length && value(i)-slack(i) <= s.high; i++ {
			if s.step == 0 || math.Abs(math.Remainder(value(i)-s.low, s.step)) <= slack(i)+tolerance*s.step {
				picked = append(picked, i)
			}
		}
		if s.step == 0 {
			done = i
		}
	}
	slices.Sort(picked)
	return slices.Compact(picked)
}

func parseNumber(text string) (float64, error) {
	number, ok := small.ParseFinite(text)
	if !ok {
		return 0, fault.Invalid.Errorf("%q is not a number", text)
	}
	return number, nil
}

func parseNumbers(texts []string) (numbers []float64, err error) {
	numbers = make([]float64, len(texts))
	for i := 0; i < len(texts) && err == nil; i++ {
		numbers[i], err = parseNumber(texts[i])
	}
	return numbers, err
}

func parseSeconds(text string) (float64, error) {
	if date, clock, ok := strings.Cut(strings.ToUpper(strings.TrimSpace(text)), "T"); ok { // The plus of a zone may arrive as a space.
		text = date + "T" + strings.Replace(clock, " ", "+", 1)
	}
	t, err := field.ParseTime(text)
	return float64(t.Unix()) + float64(t.Nanosecond())/1e9, err
}

// parseRange reads a value, or two with a slash of which either may be left open.
func parseRange(text string, parse func(string) (float64, error)) (s stretch, err error) {
	from, to, isRange := strings.Cut(text, "/")
	if !isRange {
		s.low, err = parse(text)
		return stretch{low: s.low, high: s.low}, err
	}
	s = stretch{low: math.Inf(-1), high: math.Inf(1)}
	if from != "" && from != ".." {
		s.low, err = parse(from)
	}
	if to != "" && to != ".." && err == nil {
		s.high, err = parse(to)
	}
	return s, err
}

func parseTimes(text string) (stretch, error) {
	s, err := parseRange(text, parseSeconds)
	if err == nil && s.low > s.high {
		err = fault.Invalid.Errorf("the range %s runs backwards", text)
	}
	return s, err
}

// parseLevels takes the ends of a range in either order, since pressure is often listed from the ground up.
func parseLevels(text string) (stretch, error) {
	repeat, repeats := strings.CutPrefix(text, "R")
	if !repeats {
		s, err := parseRange(text, parseNumber)
		return stretch{low: min(s.low, s.high), high: max(s.low, s.high)}, err
	}
	n, err := parseNumbers(strings.Split(repeat, "/"))
	if err != nil || len(n) != 3 || n[0] < 1 || n[0] != math.Trunc(n[0]) {
		return stretch{}, fault.Invalid.Errorf("%q is not like R3/500/100, which is three values from 500 in steps of 100", text)
	}
	last := n[1] + (n[0]-1)*n[2]
	return stretch{min(n[1], last), max(n[1], last), math.Abs(n[2])}, nil
}

func (p parameters) choice(key string, parse func(string) (stretch, error)) (c choice, err error) {
	if p[key] == "" {
		return nil, nil
	}
	for text := range strings.SplitSeq(p[key], ",") {
		s, err := parse(strings.TrimSpace(text))
		if err != nil {
			return nil, blame(key, err)
		}
		c = append(c, s)
	}
	return c, nil
}

// selector turns a choice into a selector that names only values on the axis. The engine refuses a value that is not
// stored, whereas EDR ignores it.
func selector[T any](c choice, axis []T, value func(T) float64, tolerance float64, text func(T) string) (request.Selector, error) {
	picked := c.indexes(len(axis), func(i int) float64 { return value(axis[i]) }, tolerance)
	if len(picked) == 0 {
		return request.Selector{}, errNoData
	}
	if first, last := picked[0], picked[len(picked)-1]; len(picked) == last-first+1 {
		return request.Range(text(axis[first]), text(axis[last])), nil
	}
	return request.List(each(picked, func(i int) string { return text(axis[i]) })...), nil
}

func asNumber[T field.Time | field.Member](value T) float64 { return float64(value) }

func firstSurface(level field.Level) float64 { return level.Value }
