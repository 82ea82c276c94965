package query

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"isotach/fault"
	"isotach/field"
)

// choice is a Selector parsed for an axis of whole numbers.
type choice[T ~int32 | ~int64] struct {
	form     form
	values   []T // as listed
	sorted   []T
	from, to T    // bounds of all that is chosen
	hasFrom  bool // a range that says where it starts
}

func parseChoice[T ~int32 | ~int64](key string, s Selector, parse func(string) (T, error), least, greatest T) (choice[T], error) {
	c := choice[T]{form: s.form, from: least, to: greatest, hasFrom: s.from != ""}
	var err error
	if s.from != "" {
		if c.from, err = parse(string(s.from)); err != nil {
			return c, blame(key, err)
		}
	}
	if s.to != "" {
		if c.to, err = parse(string(s.to)); err != nil {
			return c, blame(key, err)
		}
	}
	if c.from > c.to {
		return c, fault.Invalid.Keyf(key, "the range from %s to %s runs backwards", s.from, s.to)
	}
	if !c.names() {
		return c, nil
	}
	if len(s.values) == 0 {
		return c, emptyList(key)
	}
	c.values = make([]T, len(s.values))
	for i, text := range s.values {
		if c.values[i], err = parse(string(text)); err != nil {
			return c, blame(key, err)
		}
	}
	c.sorted = slices.Clone(c.values)
	slices.Sort(c.sorted)
	for i := 1; i < len(c.sorted); i++ {
		if c.sorted[i] == c.sorted[i-1] {
			return c, fault.Invalid.Keyf(key, "%v is listed twice", c.sorted[i])
		}
	}
	c.from, c.to = c.sorted[0], c.sorted[len(c.sorted)-1]
	return c, nil
}

func emptyList(key string) error {
	return fault.Invalid.Keyf(key, "the list is empty; leave the key out to get the default")
}

// names reports whether the choice names its values, each of which must then exist.
func (c *choice[T]) names() bool { return c.form == one || c.form == list }

func (c *choice[T]) has(value T) bool {
	if value < c.from || value > c.to {
		return false
	}
	return c.form != list || containsSorted(c.sorted, value)
}

// absent returns a named value that is not among the sorted ones that exist.
func (c *choice[T]) absent(existing []T) (T, bool) {
	for _, value := range c.values {
		if !containsSorted(existing, value) {
			return value, true
		}
	}
	return 0, false
}

// pick returns the chosen values of the sorted ones that exist, or an error that lists those.
func (c *choice[T]) pick(key string, existing []T) ([]T, error) {
	if value, found := c.absent(existing); found {
		return nil, fault.NotFound.Keyf(key, "there is no %s %v; there are %s", key, value, summarise(existing))
	}
	if c.names() {
		return c.values, nil
	}
	first, _ := slices.BinarySearch(existing, c.from)
	last, _ := slices.BinarySearch(existing, c.to+1)
	if first == last {
		return nil, fault.NotFound.Keyf(key, "no %s lies in that range; there are %s", key, summarise(existing))
	}
	return existing[first:last], nil
}

func containsSorted[T ~int32 | ~int64](sorted []T, value T) bool {
	_, found := slices.BinarySearch(sorted, value)
	return found
}

func parseTimes(key string, s Selector) (choice[field.Time], error) {
	return parseChoice(key, s, func(text string) (field.Time, error) {
		t, err := field.ParseTime(text)
		return field.TimeOf(t), err
	}, field.MinTime, field.MaxTime)
}

func parseLeads(s Selector) (choice[field.Seconds], error) {
	return parseChoice("lead", s, field.ParseSeconds, -field.MaxSeconds, field.MaxSeconds)
}

func parseMembers(s Selector) (choice[field.Member], error) {
	return parseChoice("member", s, func(text string) (field.Member, error) {
		number, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
		if err != nil || number != math.Trunc(number) || number < float64(field.NoMember) || number >= math.MaxInt32 {
			return 0, fault.Invalid.Errorf("%q is not a member's number", text)
		}
		return field.Member(number), nil
	}, field.NoMember, math.MaxInt32-1)
}

// oneOf checks a key whose value is one of a few words, and returns the first if it is empty.
func oneOf[T ~string](key string, value T, words ...T) (T, error) {
	if value == "" {
		return words[0], nil
	}
	if !slices.Contains(words, value) {
		return "", fault.Invalid.Keyf(key, "%q is not known; choose from %s", value, summarise(words))
	}
	return value, nil
}
