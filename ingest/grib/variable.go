package grib

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"isotach/field"
	"isotach/ingest/source"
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

// variable asks ecCodes for the names. Those can depend on the period and the level (mx2t6, stl1), and a
// variable with many must not be named after the first to arrive, so it asks about unremarkable ones.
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
	v, label := id.names(m), id.vertical.label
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
		if anywhere := id.names(m); !id.vertical.isSingle {
			v = anywhere
		} else if anywhere.Name != v.Name {
			label = "" // the name says it
		}
	}

	v.Codes = id.codes(m)
	v.LevelType, v.LevelUnits, v.SingleLevel = id.vertical.name, id.vertical.units, id.vertical.isSingle
	v.Statistic = id.timing.statistic
	v.Qualifier = join(label, id.timing.qualifier, id.product.qualifier)
	if id.product.isProbability {
		v.Units = "%"
	}
	if !id.product.isOtherQuantity {
		v.Kind = cmp.Or(id.parameter.kind, kindOf(v))
	}
	if id.isLinear() {
		v.Vector, v.Component = id.parameter.vector, id.parameter.component
	}
	if v.Vector != "" && v.SingleLevel && id.vertical.name == "height" {
		v.Vector += " " + number(id.vertical.level.Value)
	}
	if m.Err() != nil {
		return v, damaged("%w", m.Err())
	}
	return v, nil
}

// isLinear reports whether the variable is a parameter's values or a sum or mean of them. Only those
// of two components make a vector; their spreads, extremes and percentiles do not.
func (id identity) isLinear() bool {
	if p := id.product; (p.isDerived || p.isOtherQuantity) && !strings.Contains(p.qualifier, "mean") {
		return false
	}
	return slices.Contains([]field.Statistic{field.Instant, field.Sum, field.Mean}, id.timing.statistic)
}

// names fills in a variable's names and units. A parameter that ecCodes does not know is named from its codes.
func (id identity) names(m message) field.Variable {
	known := func(key string) string {
		text := strings.ToValidUTF8(m.Text(key), "?")
		if text == "~" || strings.EqualFold(text, "unknown") || strings.Trim(text, "0123456789") == "" && key != "units" {
			return ""
		}
		return text
	}
	v := field.Variable{ShortName: known("shortName"), LongName: known("name"), Units: known("units")}
	v.Name = source.Identifier(cmp.Or(known("cfVarName"), v.ShortName))
	if v.Name == "" {
		v.Name = join("param", source.Identifier(id.parameter.code))
		if id.parameter.owner != 0 {
			v.Name += "_centre" + strconv.Itoa(id.parameter.owner)
		} else if v.LongName == "" {
			v.LongName, v.Units = known("parameterName"), known("parameterUnits")
		}
	}
	if v.Name[0] <= '9' {
		v.Name = "v" + v.Name
	}
	return v
}

func kindOf(v field.Variable) field.Kind {
	units, name := strings.ToLower(v.Units), strings.ToLower(v.LongName)
	switch {
	case strings.Contains(units, "table") || strings.Contains(units, "flag") || strings.HasPrefix(name, "categorical"):
		return field.Category
	case strings.Contains(units, "degree true"), strings.HasPrefix(units, "deg") && slices.Contains(strings.Fields(name), "direction"):
		return field.Direction
	}
	return field.Continuous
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
