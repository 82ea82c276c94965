package source

import (
	"math/bits"
	"strings"
)

// Flags is a set of the flags in Settings. Readers say with it which ones they took. Ingest applies the others as
// far as it can, and refuses a flag for which the input has no use.
type Flags uint32

// The flags. PeriodFlag is also that of SinceRun.
const (
	TimezoneFlag Flags = 1 << iota
	VariableFlag
	VariablesFlag
	UnitsFlag
	RunFlag
	LeadFlag
	StatisticFlag
	PeriodFlag
	RestartFlag
	StaticFlag
	DifferenceFlag
	MissingFlag
	MemberFlag
	LevelFlag
	LevelTypeFlag
	DimensionFlag
	TextFlag
	LevelsFlag
	MembersFlag
	LeadsFlag
	BoxFlag
	GridFlag
)

var flagNames = strings.Fields(`--timezone --variable --variables --units --run --lead --statistic --period --restart --static
	--difference --missing --member --level --level-type --dimension --text --levels --members --leads --box --grid`)

// Each yields the flags of the set one by one, in the order above.
func (f Flags) Each(yield func(Flags) bool) {
	for f != 0 && yield(f&-f) {
		f &= f - 1
	}
}

// String gives the flags as they are typed.
func (f Flags) String() string {
	var names []string
	for flag := range f.Each {
		names = append(names, flagNames[bits.TrailingZeros32(uint32(flag))])
	}
	return strings.Join(names, ", ")
}

// Given returns the flags that are set.
func (s Settings) Given() (given Flags) {
	for flag, isGiven := range map[Flags]bool{
		TimezoneFlag: s.Timezone != "", VariableFlag: s.Variable != "", VariablesFlag: len(s.Variables) > 0, UnitsFlag: s.Units != "",
		RunFlag: s.Run != nil, LeadFlag: s.Lead != nil, PeriodFlag: s.Period != nil || s.SinceRun, RestartFlag: s.Restart != nil,
		StatisticFlag: s.Statistic != "", StaticFlag: s.Static, DifferenceFlag: s.Difference, MissingFlag: len(s.Missing)+len(s.MissingMarks) > 0,
		MemberFlag: s.Member != nil, LevelFlag: s.Level != nil, LevelTypeFlag: s.LevelType != "",
		DimensionFlag: len(s.Dimensions) > 0, TextFlag: len(s.Text) > 0,
		LevelsFlag: len(s.Levels) > 0, MembersFlag: len(s.Members) > 0, LeadsFlag: len(s.Leads) > 0, BoxFlag: s.Box != nil, GridFlag: len(s.Grids) > 0,
	} {
		if isGiven {
			given |= flag
		}
	}
	return given
}
