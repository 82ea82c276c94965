package query

import "math"

// missing stands for a value that does not exist.
var missing = float32(math.NaN())

// isMissing reports whether a value is missing.
func isMissing(value float32) bool { return math.IsNaN(float64(value)) }

// radians converts an angle in degrees.
func radians(degrees float32) float64 { return float64(degrees) * (math.Pi / 180) }
