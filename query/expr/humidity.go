package expr

import (
	"fmt"
	"math"
	"strings"

	"isotach/field/units"
)

// This file has the functions of moist air. Saturation is over liquid water at all temperatures, as stations report it.

// physical makes a function of a law that takes and gives values in fixed units.
func physical(parameters string, law func(a, b, c float64) float64, gives string, takes ...string) *function {
	r := givesRule(gives)
	r.takes = takes
	return &function{parameters: parameters, arity: len(takes), rule: r, kernel: func(dst, a, b, c []float32) {
		for i := range dst {
			dst[i] = float32(law(float64(a[i]), float64(b[i]), float64(c[i])))
		}
	}}
}

// applyLaw converts the operands of a physical function. It guesses no units.
func (c *compiler) applyLaw(n *node, operands []value) (meaning, error) {
	r := n.function.rule
	for i, parameter := range strings.Split(n.function.parameters, ", ") {
		switch from := operands[i].units; {
		case from == "":
			return meaning{}, fmt.Errorf("the units of its %s are not known; write a number with its units, as in 850 hPa, and give an expression some, as in x * 1 %s", parameter, r.takes[i])
		case units.IsDifference(from):
			return meaning{}, fmt.Errorf("its %s is a difference of temperatures, and no temperature", parameter)
		}
		if err := c.convert(&operands[i], n.arguments[i], operands[i].units, r.takes[i]); err != nil {
			return meaning{}, fmt.Errorf("its %s: %w", parameter, err)
		}
	}
	return r.result(nil, meaning{})
}

// Tetens' formula with Buck's constants, as ECMWF's model has it: the vapour pressure of saturation is
// triplePressure * exp(tetensExponent(t)).
const triplePoint, triplePressure, tetensScale, tetensPole = 273.16, 611.21, 17.502, 32.19

// Gas constants and heat capacities in J/(kg K), and the heat of vaporisation at the triple point in J/kg.
const (
	dryGas, vapourGas               = 287.0597, 461.525
	dryHeat, vapourHeat, liquidHeat = 3.5 * dryGas, 4 * vapourGas, 4218.0
	vaporisation                    = 2.5008e6
)

func tetensExponent(t float64) float64 { return tetensScale * (t - triplePoint) / (t - tetensPole) }

func relativeHumidity(t, td, _ float64) float64 {
	return 100 * math.Exp(tetensExponent(td)-tetensExponent(t))
}

// dewpoint is missing for air without any vapour.
func dewpoint(t, rh, _ float64) float64 {
	exponent := tetensExponent(t) + math.Log(rh/100)
	return (tetensScale*triplePoint - tetensPole*exponent) / (tetensScale - exponent)
}

// mixingRatio is the vapour in saturated air, per mass of dry air.
func mixingRatio(t, p float64) (ratio, perKelvin float64) {
	vapour := triplePressure * math.Exp(tetensExponent(t))
	if vapour >= p {
		return math.NaN(), math.NaN() // water boils
	}
	ratio = dryGas / vapourGas * vapour / (p - vapour)
	return ratio, ratio * p / (p - vapour) * tetensScale * (triplePoint - tetensPole) / ((t - tetensPole) * (t - tetensPole))
}

// wetBulb is the temperature at which air is saturated by evaporating water into it at constant pressure. Newton's
// method finds where the heat that the air gives up equals that which the water takes.
func wetBulb(t, td, p float64) float64 {
	const mostSteps, closeEnough = 20, 1e-3 // the error after a step is about its square
	ratio, _ := mixingRatio(td, p)
	heat, wet := dryHeat+ratio*vapourHeat, td+(t-td)/3
	for range mostSteps {
		saturated, slope := mixingRatio(wet, p)
		latent := vaporisation + (vapourHeat-liquidHeat)*(wet-triplePoint)
		change := (heat*(t-wet) - latent*(saturated-ratio)) / (heat + latent*slope)
		if wet += change; !(math.Abs(change) > closeEnough) {
			break
		}
	}
	return wet
}

func potentialTemperature(t, p, _ float64) float64 { return t * pow(1e5/p, dryGas/dryHeat) }
