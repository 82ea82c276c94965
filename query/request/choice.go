package request

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"isotach/fault"
	"isotach/field"
)

// Choice is a Selector parsed for an axis of whole numbers.
type Choice[T ~int32 | ~int64] struct {
	Form     form
	Values   []T // as listed
	Sorted   []T
	From, To T    // bounds of all that is chosen
	HasFrom  bool // a range that says where it starts
}

func parseChoice[T ~int32 | ~int64](key string, s Selector, parse func(string) (T, error), least, greatest T) (Choice[T], error) {
	c := Choice[T]{Form: s.Form, From: least, To: greatest, HasFrom: s.From != ""}
	var err error
	if s.From != "" {
		if c.From, err = parse(string(s.From)); err != nil {
			return c, fault.Blame(key, err)
		}
	}
	if s.To != "" {
		if c.To, err = parse(string(s.To)); err != nil {
			return c, fault.Blame(key, err)
		}
	}
	if c.From > c.To {
		return c, fault.Invalid.Keyf(key, "the range from %s to %s runs backwards", s.From, s.To)
	}
	if !c.Names() {
		return c, nil
	}
	if len(s.Values) == 0 {
		return c, EmptyList(key)
	}
	c.Values = make([]T, len(s.Values))
	for i, text := range s.Values {
		if c.Values[i], err = parse(string(text)); err != nil {
			return c, fault.Blame(key, err)
		}
	}
	c.Sorted = slices.Clone(c.Values)
	slices.Sort(c.Sorted)
	for i := 1; i < len(c.Sorted); i++ {
		if c.Sorted[i] == c.Sorted[i-1] {
			return c, fault.Invalid.Keyf(key, "%v is listed twice", c.Sorted[i])
		}
	}
	c.From, c.To = c.Sorted[0], c.Sorted[len(c.Sorted)-1]
	return c, nil
}

func EmptyList(key string) error {
	return fault.Invalid.Keyf(key, "the list is empty; leave the key out to get the default")
}

// Names reports whether the choice names its values, each of which must then exist.
func (c *Choice[T]) Names() bool { return c.Form == OneValue || c.Form == ValueList }

func (c *Choice[T]) Has(value T) bool {
	if value < c.From || value > c.To {
		return false
	}
	return c.Form != ValueList || containsSorted(c.Sorted, value)
}

// Absent returns a named value that is not among the sorted ones that exist.
func (c *Choice[T]) Absent(existing []T) (T, bool) {
	for _, value := range c.Values {
		if !containsSorted(existing, value) {
			return value, true
		}
	}
	return 0, false
}

// Pick returns the chosen values of the sorted ones that exist, or an error that lists those.
func (c *Choice[T]) Pick(key string, existing []T) ([]T, error) {
	if value, found := c.Absent(existing); found {
		return nil, fault.NotFound.Keyf(key, "there is no %s %v; there are %s", key, value, fault.Summarise(existing))
	}
	if c.Names() {
		return c.Values, nil
	}
	first, _ := slices.BinarySearch(existing, c.From)
	last, _ := slices.BinarySearch(existing, c.To+1)
	if first == last {
		return nil, fault.NotFound.Keyf(key, "no %s lies in that range; there are %s", key, fault.Summarise(existing))
	}
	return existing[first:last], nil
}

func containsSorted[T ~int32 | ~int64](sorted []T, value T) bool {
	_, found := slices.BinarySearch(sorted, value)
	return found
}

func ParseTimes(key string, s Selector) (Choice[field.Time], error) {
	return parseChoice(key, s, func(text string) (field.Time, error) {
		t, err := field.ParseTime(text)
		return field.TimeOf(t), err
	}, field.MinTime, field.MaxTime)
}

func ParseLeads(s Selector) (Choice[field.Seconds], error) {
	return parseChoice("lead", s, field.ParseSeconds, -field.MaxSeconds, field.MaxSeconds)
}

func ParseMembers(s Selector) (Choice[field.Member], error) {
	return parseChoice("member", s, func(text string) (field.Member, error) {
		number, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
		if err != nil || number != math.Trunc(number) || number < float64(field.NoMember) || number >= math.MaxInt32 {
			return 0, fault.Invalid.Errorf("%q is not a member's number", text)
		}
		return field.Member(number), nil
	}, field.NoMember, math.MaxInt32-1)
}

// OneOf checks a key whose value is one of a few words, and returns the first if it is empty.
func OneOf[T ~string](key string, value T, words ...T) (T, error) {
	if value == "" {
		return words[0], nil
	}
	if !slices.Contains(words, value) {
		return "", fault.Invalid.Keyf(key, "%q is not known; choose from %s", value, fault.Summarise(words))
	}
	return value, nil
}
