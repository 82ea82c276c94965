package remote

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ncruces/go-strftime"

	"isotach/fault"
	"isotach/field"
	"isotach/internal/small"
)

// Place is what a pattern is filled with.
type Place struct {
	Run    field.Time
	Lead   field.Seconds
	Member field.Member
	Level  field.Level
}

// Pattern is a path or an address with placeholders, such as "gfs.{run:%Y%m%d}/{run:%H}/gfs.f{lead:03}".
type Pattern struct {
	// texts lie before, between and after the placeholders.
	texts        []string
	placeholders []placeholder
}

type placeholder struct {
	name string
	fill func(Place) string
}

// numbers gives each placeholder's numeric value. For a time that is its hour, for cases such as {run:0=oper,12=oper,scda}.
var numbers = map[string]func(Place) float64{
	"run":   func(p Place) float64 { return float64(p.Run.UTC().Hour()) },
	"valid": func(p Place) float64 { return float64(p.Run.Add(p.Lead).UTC().Hour()) },
	// Steps of less than an hour come in the file of the hour that they end in.
	"lead":   func(p Place) float64 { return math.Ceil(p.Lead.Hours()) },
	"member": func(p Place) float64 { return float64(p.Member) },
	"level":  func(p Place) float64 { return p.Level.Value },
}

var (
	braces = regexp.MustCompile(`\{(\w+)(?::([^{}]*))?\}`)
	width  = regexp.MustCompile(`^0\d$`)
)

// ParsePattern reads a path. In that of a file, braces with another name in them are plain text.
func ParsePattern(path string) (p Pattern, _ error) {
	from := 0
	for _, at := range braces.FindAllStringIndex(path, -1) {
		name, format, _ := strings.Cut(path[at[0]+1:at[1]-1], ":")
		if numbers[name] == nil && !IsAddress(path) {
			continue
		}
		fill, err := parsePlaceholder(name, format)
		if err != nil {
			return p, fmt.Errorf("%s in %s: %w", path[at[0]:at[1]], Redact(path), err)
		}
		p.texts, p.placeholders, from = append(p.texts, path[from:at[0]]), append(p.placeholders, placeholder{name, fill}), at[1]
	}
	p.texts = append(p.texts, path[from:])
	return p, nil
}

func parsePlaceholder(name, format string) (func(Place) string, error) {
	number := numbers[name]
	switch {
	case number == nil:
		return nil, fault.Invalid.Errorf("the placeholders are run, valid, lead, member and level")
	case strings.Contains(format, "="):
		return parseCases(format, number)
	case name == "run" || name == "valid":
		if format == "" {
			format = "%Y%m%d%H"
		}
		if !strings.Contains(format, "%") || strings.Contains(strftime.Format(format, field.Time(0).UTC()), "%") {
			return nil, fault.Invalid.Errorf("write a time as strftime does, such as {%s:%%Y%%m%%d}", name)
		}
		return func(p Place) string {
			if name == "valid" {
				p.Run = p.Run.Add(p.Lead)
			}
			return strftime.Format(format, p.Run.UTC())
		}, nil
	case format != "" && !width.MatchString(format):
		return nil, fault.Invalid.Errorf("write a number as {%s}, or with leading zeros as {%[1]s:03}", name)
	}
	digits, _ := strconv.Atoi(format)
	return func(p Place) string {
		text := strconv.FormatFloat(number(p), 'f', -1, 64)
		return strings.Repeat("0", max(0, digits-len(text))) + text
	}, nil
}

// parseCases reads texts for some values and one for all others: "0=c,p".
func parseCases(format string, number func(Place) float64) (func(Place) string, error) {
	cases, texts := strings.Split(format, ","), map[float64]string{}
	otherwise := cases[len(cases)-1]
	for _, one := range cases {
		value, text, isCase := strings.Cut(one, "=")
		parsed, isNumber := small.ParseFinite(value)
		if one == otherwise && !isCase {
			continue
		}
		if one == otherwise || !isCase || !isNumber {
			return nil, fault.Invalid.Errorf("write cases as NUMBER=TEXT, and last the text for all others, such as {member:0=c,p}")
		}
		texts[parsed] = text
	}
	return func(p Place) string {
		if text, ok := texts[number(p)]; ok {
			return text
		}
		return otherwise
	}, nil
}

// Has reports whether the pattern has a placeholder of one of these names.
func (p Pattern) Has(names ...string) bool {
	return slices.ContainsFunc(p.placeholders, func(h placeholder) bool { return slices.Contains(names, h.name) })
}

// Fill returns the path of one file.
func (p Pattern) Fill(place Place) string {
	var path strings.Builder
	for i, h := range p.placeholders {
		path.WriteString(p.texts[i] + h.fill(place))
	}
	return path.String() + p.texts[len(p.placeholders)]
}
