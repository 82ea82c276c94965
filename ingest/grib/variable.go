package grib

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"isotach/field"
)

// identity is everything in a message that decides which variable it belongs to.
type identity struct {
	parameter parameter
	vertical  vertical
	timing    timing
	product   product
}

// codes spells the identity out, such as "grib2/0.0.0/103=2m/instant".
func (id identity) codes(m message) string {
	code := id.parameter.code
	if id.parameter.owner != 0 {
		code = fmt.Sprintf("%d:%s", id.parameter.owner, code)
	}
	codes := fmt.Sprintf("grib%d/%s/%s/%s", m.edition, code, id.vertical.codes, id.timing.statistic)
	if qualifier := join(id.timing.qualifier, id.product.qualifier); qualifier != "" {
		codes += "/" + qualifier
	}
	return codes
}

// variable describes the message's variable, with names from ecCodes. Those can depend on the period or the level (mx2t6,
// stl1), but a variable with many periods or levels must not be named after whichever arrives first. So the names are
// looked up on a copy of the message whose period and level are set to an arbitrary 213.
func (id identity) variable(m message) (field.Variable, error) {
	const unremarkable = 213
	changed, err := m.Clone()
	if err != nil {
		return field.Variable{}, damaged("%w", err)
	}
	defer changed.Close()
	m.Message = changed

	if m.edition == 2 && m.Size("lengthOfTimeRange") == 1 {
		m.Set("lengthOfTimeRange", unremarkable)
	}
	if height := id.vertical.level.Value; m.edition == 2 && id.vertical.isSingle && id.vertical.name == "height" {
		// ecCodes knows 2 m only as 2, not as 20 tenths.
		_, fraction, _ := strings.Cut(number(height), "_")
		m.Set("scaleFactorOfFirstFixedSurface", len(fraction))
		m.Set("scaledValueOfFirstFixedSurface", int(height*math.Pow10(len(fraction))))
	}
	v, label := id.parameter.names(m), id.vertical.label
	levelKey := "scaledValueOfFirstFixedSurface"
	if m.edition == 1 {
		levelKey = "level"
	}
	switch {
	case id.parameter.surface != 0 && id.vertical.isSingle:
		label = "" // the parameter itself says it
	case id.vertical.isSingle && label == "", !m.Has(levelKey), m.edition == 1 && id.vertical.level.Layer:
	default:
		m.Set(levelKey, unremarkable)
		if anywhere := id.parameter.names(m); !id.vertical.isSingle {
			v = anywhere
		} else if anywhere.Name != v.Name {
			label = "" // the name says it
		}
	}

	v.Codes = id.codes(m)
	v.LevelType, v.LevelUnits, v.SingleLevel = id.vertical.name, id.vertical.units, id.vertical.isSingle
	v.Statistic = id.timing.statistic
	v.Qualifier = join(label, id.timing.qualifier, id.product.qualifier)
	id.describe(&v)
	if m.Err() != nil {
		return v, damaged("%w", m.Err())
	}
	return v, nil
}

var numberInIdentifier = strings.NewReplacer("-", "m", ".", "_")

// number spells a number for an identifier, as the columns of ensemble statistics do: m5, 273_15.
func number(value float64) string {
	return numberInIdentifier.Replace(strconv.FormatFloat(value, 'f', -1, 64))
}

// join puts underscores between the words that are not empty.
func join(words ...string) string {
	return strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), "_")
}
