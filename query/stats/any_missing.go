package stats

import "slices"

var ones = slices.Repeat([]float32{1}, 512)

// AnyMissing reports whether some value is missing. Counting them with the vector kernel is quicker than looking at each.
func AnyMissing(values []float32) bool {
	for part := range slices.Chunk(values, len(ones)) {
		if _, present := WeightedSum(part, ones); int(present) < len(part) {
			return true
		}
	}
	return false
}
