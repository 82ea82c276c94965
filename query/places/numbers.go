package places

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strings"

	"golang.org/x/text/width"

	"isotach/fault"
	"isotach/grid"
	"isotach/internal/small"
)

var (
	errEmpty = errors.New("the value is missing")

	typography = strings.NewReplacer("−", "-", "–", "-", "\u00a0", " ", "\u202f", " ", "’", "'", "′", "'", "″", `"`, "º", "°")
	// angle is degrees, perhaps with minutes and seconds, and a hemisphere before or after.
	angle = regexp.MustCompile(`^([NSEW]?) *([-+]?)([\d.]+) *(?:° *(?:([\d.]+) *' *(?:([\d.]+) *(?:"|''))?)?)? *([NSEW]?)$`)
	// grouped has separators between its thousands, and perhaps a fraction.
	grouped = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}([., '])\d{3}(?:[., ']\d{3})*?(?:([.,])\d+)?$`)
)

// plainForm replaces typographic signs with ASCII, and narrows the full-width digits of Chinese and Japanese keyboards.
func plainForm(cell string) string { return typography.Replace(width.Fold.String(cell)) }

// coordinates reads the latitudes and longitudes, and learns the decimal mark from them.
func (t *table) coordinates() (lats, lons []float64, err error) {
	lat, lon := t.find(latRole), t.find(lonRole)
	switch {
	case lat == nil || lon == nil:
		return nil, nil, fault.Invalid.Errorf("the columns lat and lon are needed, but there are only: %s", t.names())
	case len(lat.cells) == 0:
		return nil, nil, fault.Invalid.Errorf("there are no rows")
	}
	if lats, err = convert(t, lat, func(cell string) (float64, error) { return t.parseAngle(cell, "NS", 90) }); err != nil {
		return nil, nil, err
	}
	lons, err = convert(t, lon, func(cell string) (float64, error) { return t.parseAngle(cell, "EW", grid.MaxLongitude) })
	return lats, lons, err
}

func (t *table) parseAngle(cell, hemispheres string, limit float64) (float64, error) {
	if t.decimalMark == 0 {
		if i := strings.IndexAny(cell, ".,"); i >= 0 {
			t.decimalMark = cell[i]
		}
	}
	degrees, ok := small.ParseFinite(strings.Replace(cell, ",", ".", 1))
	if !ok {
		degrees, ok = parseCompass(cell, hemispheres)
	}
	switch {
	case cell == "":
		return 0, errEmpty
	case !ok:
		return 0, fmt.Errorf("%q is not a number of degrees", excerpt(cell))
	case math.Abs(degrees) > limit:
		return 0, fmt.Errorf("%s is not between -%v and %v: coordinates are degrees, and a pair is latitude first, but longitude first in GeoJSON", excerpt(cell), limit, limit)
	}
	return degrees, nil
}

// parseCompass reads the likes of 30.6°N, W 3,7 and 30°36'12"N.
func parseCompass(cell, hemispheres string) (degrees float64, ok bool) {
	parts := angle.FindStringSubmatch(strings.ToUpper(strings.ReplaceAll(plainForm(cell), ",", ".")))
	if parts == nil {
		return 0, false
	}
	hemisphere, sign := parts[1]+parts[6], parts[2]
	if hemisphere != "" && (len(hemisphere) > 1 || sign == "-" || !strings.Contains(hemispheres, hemisphere)) {
		return 0, false
	}
	for i, perDegree := range []float64{1, 60, 3600} {
		if text := parts[3+i]; text != "" {
			v, ok := small.ParseFinite(text)
			if !ok || (i > 0 && v >= 60) {
				return 0, false
			}
			degrees += v / perDegree
		}
	}
	if sign == "-" || hemisphere == hemispheres[1:] {
		return -degrees, true
	}
	return degrees, true
}

// parseNumber reads a number that, unlike a coordinate, may have separators between its thousands.
func (t *table) parseNumber(cell string) (float64, error) {
	if v, ok := small.ParseFinite(cell); ok && t.decimalMark != ',' {
		return v, nil
	}
	text := plainForm(cell)
	if parts := grouped.FindStringSubmatch(text); parts != nil {
		separator := parts[1]
		couldBeFraction := strings.Count(text, separator) == 1 && parts[2] == ""
		switch {
		case couldBeFraction && separator == "," && t.decimalMark == 0:
			return 0, fmt.Errorf("the comma in %q could mark thousands or decimals: write the number without it, or with a point", cell)
		case couldBeFraction && separator[0] == t.decimalMark:
		case separator != parts[2] || strings.LastIndex(text, separator) == len(text)-4:
			text = strings.ReplaceAll(text, separator, "")
		}
	}
	if v, ok := small.ParseFinite(strings.Replace(text, ",", ".", 1)); ok {
		return v, nil
	}
	if cell == "" {
		return 0, errEmpty
	}
	return 0, fmt.Errorf("%q is not a number", excerpt(cell))
}

func (t *table) parseWeight(cell string) (float64, error) {
	weight, err := t.parseNumber(cell)
	if weight < 0 || weight > math.MaxFloat32 {
		return 0, fmt.Errorf("%s is not between 0 and %.1e", excerpt(cell), math.MaxFloat32)
	}
	return weight, err
}
