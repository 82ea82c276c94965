package field

import (
	"fmt"
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"

	"isotach/fault"
)

// Range is the values from From to To, both included, that lie Step apart. With a Step of 0 it is all of them.
type Range[T ~int32 | ~int64] struct{ From, To, Step T }

// Holds reports whether a value is in the range.
func (r Range[T]) Holds(value T) bool {
	return value >= r.From && value <= r.To && (r.Step == 0 || (value-r.From)%r.Step == 0)
}

// Ranges is a list of values and ranges, such as "0..144h/3h,150..360h/6h".
type Ranges[T ~int32 | ~int64] []Range[T]

// ParseRanges reads values, and ranges FROM..TO or FROM..TO/STEP. One that gives no step has defaultStep.
func ParseRanges[T ~int32 | ~int64](texts []string, parse func(string) (T, error), defaultStep T) (ranges Ranges[T], _ error) {
	for _, text := range texts {
		first, rest, isRange := strings.Cut(text, "..")
		last, stride, hasStep := strings.Cut(rest, "/")
		from, err := parse(first)
		r := Range[T]{from, from, 1}
		if err == nil && isRange {
			r.To, err = parse(last)
			if r.Step = defaultStep; err == nil && hasStep {
				r.Step, err = parse(stride)
			}
		}
		switch {
		case err != nil:
			return nil, err
		case hasStep && r.Step <= 0:
			return nil, fault.Invalid.Errorf("the range %q needs a step above zero, as in 0..18/6", text)
		case !r.Holds(r.To):
			return nil, fault.Invalid.Errorf("the steps of the range %q do not lead from its start to its end", text)
		}
		ranges = append(ranges, r)
	}
	return ranges, nil
}

// RangesOf joins ascending values into ranges, wherever three or more are evenly spaced.
func RangesOf[T ~int32 | ~int64](values []T) (ranges Ranges[T]) {
	for len(values) > 0 {
		count := min(2, len(values))
		for count < len(values) && values[count]-values[count-1] == values[1]-values[0] {
			count++
		}
		r := Range[T]{values[0], values[0], 1}
		if count < 3 {
			count = 1
		} else {
			r.To, r.Step = values[count-1], values[1]-values[0]
		}
		ranges, values = append(ranges, r), values[count:]
	}
	return ranges
}

// String gives what ParseRanges reads with a default step of 1.
func (rs Ranges[T]) String() string {
	texts := make([]string, len(rs))
	for i, r := range rs {
		if texts[i] = fmt.Sprint(r.From); r.To != r.From {
			if texts[i] += ".." + fmt.Sprint(r.To); r.Step > 1 {
				texts[i] += "/" + fmt.Sprint(r.Step)
			}
		}
	}
	return strings.Join(texts, ",")
}

// Holds reports whether a value is in one of the ranges.
func (rs Ranges[T]) Holds(value T) bool {
	return slices.ContainsFunc(rs, func(r Range[T]) bool { return r.Holds(value) })
}

// All yields the values of the ranges that have a step, one range after another.
func (rs Ranges[T]) All() iter.Seq[T] {
	return func(yield func(T) bool) {
		for _, r := range rs {
			for n := int64(0); r.Step > 0 && n <= int64((r.To-r.From)/r.Step); n++ {
				if !yield(r.From + T(n)*r.Step) {
					return
				}
			}
		}
	}
}

// Values lists the values in ascending order, once each. It refuses a range without a step, and more than so many.
func (rs Ranges[T]) Values(most int) (values []T, _ error) {
	if slices.ContainsFunc(rs, func(r Range[T]) bool { return r.Step == 0 }) {
		return nil, fault.Invalid.Errorf("a range needs a step here, as in 0..18/6")
	}
	for value := range rs.All() {
		if values = append(values, value); len(values) > most {
			return nil, fault.TooLarge.Errorf("the ranges may name %d values", most)
		}
	}
	slices.Sort(values)
	return slices.Compact(values), nil
}

// ParseMember reads the number of a member.
func ParseMember(text string) (Member, error) {
	number, err := strconv.ParseUint(strings.TrimSpace(text), 10, 31)
	if err != nil {
		return 0, fault.Invalid.Errorf("%q is not a member's number", text)
	}
	return Member(number), nil
}

// Matches reports whether two levels are equal to within float32 rounding, so that a typed 0.1 finds the stored level.
func (l Level) Matches(other Level) bool {
	near := func(x, y float64) bool { return math.Abs(x-y) <= 2e-7*math.Abs(x) }
	return l.Layer == other.Layer && near(l.Value, other.Value) && near(l.To, other.To)
}
