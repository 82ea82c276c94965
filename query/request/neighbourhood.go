package request

import (
	"regexp"
	"strings"

	"isotach/fault"
	"isotach/field/units"
	"isotach/internal/small"
)

// Neighbourhood is a statistic of the cells within a distance.
type Neighbourhood struct {
	Kilometres float64
	Statistic  string // ReduceMax, ReduceMin or ReduceMean
}

var distancePattern = regexp.MustCompile(`^\s*([\d.]+(?:[eE][-+]?\d+)?)\s*(\pL+)\s*$`)

// ParseNeighbourhood reads a text such as "25km:max".
func ParseNeighbourhood(text string) (n Neighbourhood, err error) {
	distance, statistic, _ := strings.Cut(text, ":")
	if n.Kilometres, err = ParseKilometres(distance); err != nil {
		return n, err
	}
	if n.Statistic = strings.TrimSpace(statistic); n.Statistic != ReduceMax && n.Statistic != ReduceMin && n.Statistic != ReduceMean {
		return n, fault.Invalid.Errorf(`%q is not a distance with max, min or mean, such as "25km:max"`, text)
	}
	return n, nil
}

// ParseKilometres reads a distance with its units, such as "25km" or "25 mi".
func ParseKilometres(text string) (float64, error) {
	if parts := distancePattern.FindStringSubmatch(text); parts != nil {
		factor, _, err := units.Conversion(parts[2], "km")
		if number, ok := small.ParseFinite(parts[1]); ok && number > 0 && err == nil {
			return number * factor, nil
		}
	}
	return 0, fault.Invalid.Errorf("%q is not a distance above 0 with its units, such as 25km, 500m or 25mi", text)
}
