package micaps

import "math"

const radians = math.Pi / 180

// wholeDegrees has the sine and cosine of 0 to 360 degrees, with exact zeros at the right angles.
var wholeDegrees = func() (table [361]struct{ sin, cos float64 }) {
	for degrees := range table {
		sin, cos := math.Sincos(float64(degrees) * radians)
		if degrees%90 == 0 {
			sin, cos = math.Round(sin), math.Round(cos)
		}
		table[degrees].sin, table[degrees].cos = sin, cos
	}
	return table
}()

// toComponents overwrites speeds with u and angles with v. It looks up the nearest whole degree, and corrects for the rest
// with a short Taylor series. That is well within float32's rounding, and several times faster than math.Sincos. The
// explicit float64 conversions stop the compiler from fusing multiply-adds, which would differ between processors.
func toComponents(speeds, angles []float32) {
	angles = angles[:len(speeds)]
	for i, speed := range speeds {
		angle := float64(angles[i])
		if !(angle >= 0 && angle <= 360) {
			if angle = math.Mod(math.Mod(angle, 360)+360, 360); math.IsNaN(angle) {
				speeds[i], angles[i] = float32(angle), float32(angle)
				continue
			}
		}
		whole := int(angle + 0.5)
		rest := float64((angle - float64(whole)) * radians)
		square, near := float64(rest*rest), wholeDegrees[whole]
		sin, cos := float64(rest*(1-float64(square*(1.0/6)))), 1-float64(square*(0.5-float64(square*(1.0/24))))
		speeds[i] = float32(float64(speed) * (float64(near.cos*cos) - float64(near.sin*sin)))
		angles[i] = float32(float64(speed) * (float64(near.sin*cos) + float64(near.cos*sin)))
	}
}
