package ingest

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"isotach/fault"
	"isotach/ingest/source"
	"isotach/station"
)

// describeReports applies to a table the flags that its reader has not taken. It reports whether any of it is wanted.
func (u *flagUse) describeReports(t *station.Table, taken source.Flags) (isWanted bool, err error) {
	const subject = "its reports"
	if len(u.Variables) > 0 {
		if t.Columns = slices.DeleteFunc(t.Columns, func(c station.Column) bool { return !u.wantsElement(c.Name) }); len(t.Columns) == 0 {
			return false, nil
		}
	}
	for flag := range (u.given &^ taken).Each {
		switch flag {
		case source.MissingFlag:
			if len(u.MissingMarks) == 0 {
				u.acted |= flag
			}
		case source.UnitsFlag:
			err = u.giveElementUnits(t)
		case source.RunFlag:
			for _, at := range t.Time {
				u.compare(flag, at == *u.Run, at, subject)
			}
		case source.LevelFlag:
			if t.Level == nil && !u.Level.Layer {
				t.Level, u.acted = slices.Repeat([]float64{u.Level.Value}, t.Len()), u.acted|flag
			}
			for _, level := range t.Level {
				u.compare(flag, level == u.Level.Value, level, subject)
			}
		}
	}
	if err == nil {
		err = u.chooseReports(t)
	}
	return t.Len() > 0, err
}

func (u *flagUse) wantsElement(name string) (isWanted bool) {
	u.offered[name] = true
	for _, entry := range u.Variables {
		if strings.EqualFold(source.Identifier(entry), name) {
			u.chosen[entry], isWanted = true, true
		}
	}
	return isWanted
}

// giveElementUnits refuses to give the same units to several elements, which would be right only by chance.
func (u *flagUse) giveElementUnits(t *station.Table) error {
	var bare []string
	for _, c := range t.Columns {
		if !c.Text && c.Units == "" {
			bare = append(bare, c.Name)
		}
	}
	if len(bare) > 1 {
		return fault.Invalid.Keyf("--units", "it is for one element, but %s have none: choose one with --variables, or put units in the headings, as in \"t (degC)\"",
			fault.Abridge(bare, ", ", 5))
	}
	for i := range t.Columns {
		if c := &t.Columns[i]; !c.Text && (c.Units == "" || len(bare) == 0) {
			u.giveUnits(&c.Units, c.Name)
		}
	}
	return nil
}

// maskCodes replaces the values listed in --missing with NaN. It returns a note for each element that still holds a usual
// missing-value code, such as -9999.
func (u *flagUse) maskCodes(t *station.Table) (notes []string) {
	for _, c := range t.Columns {
		suspect := 0.0
		for row, value := range c.Numbers {
			if slices.Contains(u.Missing, value) {
				c.Numbers[row] = math.NaN()
			} else if station.IsUsualCode(value) {
				suspect = value
			}
		}
		if suspect != 0 {
			notes = append(notes, fmt.Sprintf("%s has %v, which is stored as a number: if it stands for a missing value, give --missing %[2]v --replace", c.Name, suspect))
		}
	}
	return notes
}
