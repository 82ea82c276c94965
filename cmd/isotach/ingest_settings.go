package main

import (
	"strconv"
	"strings"

	"isotach/fault"
	"isotach/field"
	"isotach/ingest/netcdf"
	"isotach/ingest/source"
	"isotach/internal/small"
)

// unsaid holds the flags that supply what files do not state. Only --timezone may come from the environment, where a name
// such as ISOTACH_UNITS is meant for isotach read.
type unsaid struct {
	Timezone   string            `placeholder:"ZONE" help:"The zone of times that state none: UTC, +08:00 or Asia/Shanghai."`
	Variable   string            `env:"-" placeholder:"NAME" help:"The name to give a file's one variable."`
	Units      string            `env:"-" placeholder:"UNITS" help:"The units of values."`
	Start      string            `name:"run" env:"-" placeholder:"TIME" help:"The run; or the time of an analysis, of reports or of a file. UTC unless it says otherwise."`
	Lead       string            `env:"-" placeholder:"SPAN" help:"The lead, such as 24h."`
	Statistic  string            `env:"-" enum:",instant,sum,mean,max,min" default:"" placeholder:"NAME" help:"What values are of their period: sum, mean, max or min."`
	Period     string            `env:"-" placeholder:"SPAN" help:"What a sum, mean or extreme covers, such as 1h; or run, for all since the run began."`
	Restart    string            `env:"-" placeholder:"SPAN" help:"How often running totals start again from zero, counted from midnight UTC, such as 24h."`
	Static     bool              `env:"-" help:"The fields do not change with time, as orography does not. They then pair with every run and time."`
	Difference bool              `env:"-" help:"The values are spreads, anomalies or changes, so that 1 K is 1 degC."`
	Missing    values            `env:"-" placeholder:"CODE,..." help:"Values that stand for a missing one, such as -9999."`
	Member     string            `env:"-" placeholder:"N" help:"The member of an ensemble that a plain forecast is, such as 0 for a control run."`
	Level      string            `env:"-" placeholder:"LEVEL" help:"The level, such as 850."`
	LevelType  string            `env:"-" placeholder:"TYPE" help:"The type of levels, such as isobaric (in hPa) or height."`
	Dimension  map[string]string `env:"-" mapsep:"," placeholder:"NAME=ROLE" help:"What a NetCDF dimension or coordinate is: lat, lon, y, x, time, run, lead, member or level."`
	Grid       []string          `env:"-" type:"existingfile" placeholder:"FILE" help:"The grid file of data on an unstructured mesh; or, given twice, ICON's CLAT and CLON."`
	Text       []string          `env:"-" placeholder:"NAME" help:"Columns of a CSV file to keep as text."`
}

// optional parses a flag, if it was given and nothing has failed yet.
func optional[T any](failure *error, flag, text string, parse func(string) (T, error)) *T {
	if text == "" || *failure != nil {
		return nil
	}
	value, err := parse(text)
	if err != nil {
		*failure = fault.Invalid.Keyf(flag, "%w", err)
	}
	return &value
}

func parseSpan(text string) (field.Seconds, error) {
	span, err := field.ParseSeconds(text)
	if err == nil && span <= 0 {
		err = fault.Invalid.Errorf("%q is not longer than 0", text)
	}
	return span, err
}

func parseRestart(text string) (field.Seconds, error) {
	span, err := parseSpan(text)
	if err == nil && field.Day%span != 0 {
		err = fault.Invalid.Errorf("%q does not divide a day, as 6h and 24h do", text)
	}
	return span, err
}

func (u *unsaid) settings() (s source.Settings, err error) {
	s = source.Settings{
		Timezone: source.Zone(u.Timezone), Variable: u.Variable, Units: u.Units, Text: u.Text, Grids: u.Grid,
		Statistic: field.Statistic(u.Statistic), LevelType: u.LevelType, Dimensions: u.Dimension, SinceRun: u.Period == "run",
		Static: u.Static, Difference: u.Difference,
	}
	if _, err := s.Timezone.Location(); err != nil {
		return s, err
	}
	for _, role := range u.Dimension {
		if err := netcdf.CheckRole(role); err != nil {
			return s, err
		}
	}
	s.Run = optional(&err, "--run", u.Start, func(text string) (field.Time, error) {
		at, err := field.ParseTime(text)
		return field.TimeOf(at), err
	})
	s.Lead = optional(&err, "--lead", u.Lead, field.ParseSeconds)
	if !s.SinceRun {
		s.Period = optional(&err, "--period", u.Period, parseSpan)
	}
	s.Restart = optional(&err, "--restart", u.Restart, parseRestart)
	if err == nil {
		err = refuseEmpty("--missing", u.Missing)
	}
	for _, code := range strings.FieldsFunc(strings.Join(u.Missing, ","), func(r rune) bool { return r == ',' }) {
		code = strings.TrimSpace(code)
		if number, ok := small.ParseFinite(code); ok {
			s.Missing = append(s.Missing, number)
		} else {
			s.MissingMarks = append(s.MissingMarks, code)
		}
	}
	s.Level = optional(&err, "--level", u.Level, field.ParseLevel)
	s.Member = optional(&err, "--member", u.Member, func(text string) (field.Member, error) {
		number, err := strconv.ParseUint(text, 10, 20)
		if err != nil {
			err = fault.Invalid.Errorf("%q is not the number of a member", text)
		}
		return field.Member(number), err
	})
	return s, err
}
