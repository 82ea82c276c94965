package fault

import (
	"slices"
	"strings"
)

// Alternatives lists the names that exist in place of one that does not. Of very many, it shows those
// that begin most like it.
func Alternatives(wanted string, names []string) string {
	const most = 50
	if len(names) == 0 {
		return "none"
	}
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	wanted = strings.ToLower(wanted)
	shared := func(name string) (length int) {
		name = strings.ToLower(name)
		for length < min(len(wanted), len(name)) && wanted[length] == name[length] {
			length++
		}
		return length
	}
	nearest := slices.SortedStableFunc(slices.Values(names), func(a, b string) int { return shared(b) - shared(a) })
	return Abridge(nearest, ", ", most)
}
