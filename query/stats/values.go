package stats

import "math"

// Missing stands for a value that does not exist.
var Missing = float32(math.NaN())

// IsMissing reports whether a value is missing.
func IsMissing(value float32) bool { return math.IsNaN(float64(value)) }

// Radians converts an angle in degrees.
func Radians(degrees float32) float64 { return float64(degrees) * (math.Pi / 180) }
