package grib

import (
	"cmp"
	"fmt"
	"regexp"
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
	// ECMWF has a name for the extreme of each of these periods, such as mx2t6.
	isExtreme := id.timing.statistic == field.Max || id.timing.statistic == field.Min
	if period := id.timing.step.Period; m.edition == 2 && m.centre == ecmwf && isExtreme && id.vertical.label != "" &&
		slices.Contains([]field.Seconds{3 * field.Hour, 6 * field.Hour, field.Day}, period) {
		codes += "=" + period.String()
	}
	if qualifier := join(id.timing.qualifier, id.product.qualifier); qualifier != "" {
		codes += "/" + qualifier
	}
	return codes
}

func (id identity) variable(m message) (field.Variable, error) {
	// ecCodes' names can depend on the level. A variable with many must not be named after the first to arrive.
	names, err := id.namesAtAnyLevel(m)
	if err != nil {
		return field.Variable{}, damaged("%w", err)
	}
	label := id.vertical.label
	if id.vertical.isSingle {
		own := id.names(m)
		if own.Name != names.Name || id.parameter.surface != 0 {
			label = "" // the name says it
		}
		names = own
	}

	v := names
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
	return v, nil
}

func (id identity) namesAtAnyLevel(m message) (field.Variable, error) {
	const unremarkable = 213
	key := "scaledValueOfFirstFixedSurface"
	if m.edition == 1 {
		key = "level"
	}
	if id.vertical.isSingle && id.vertical.label == "" || !m.Has(key) || m.edition == 1 && id.vertical.level.Layer {
		return id.names(m), nil
	}
	moved, err := m.Clone()
	if err != nil {
		return field.Variable{}, err
	}
	defer moved.Close()
	moved.Set(key, unremarkable)
	m.Message = moved
	return id.names(m), moved.Err()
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
	v.Name = identifier(cmp.Or(known("cfVarName"), v.ShortName))
	if v.Name == "" {
		v.Name = join("param", identifier(id.parameter.code))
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

var notInIdentifier = regexp.MustCompile(`[^A-Za-z0-9]+`)

func identifier(text string) string {
	return strings.Trim(notInIdentifier.ReplaceAllString(text, "_"), "_")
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
