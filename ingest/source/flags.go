package source

import (
	"math/bits"
	"strings"

	"isotach/fault"
)

// Flags is a set of the flags in Settings. Readers say with it which ones they had a use for, and ingest refuses
// a flag that none had. A flag is used where it acts, and where the file says the same. Where the file says
// otherwise, the reader fails with Contradiction.
type Flags uint32

// The flags. PeriodFlag is also that of SinceRun.
const (
	TimezoneFlag Flags = 1 << iota
	VariableFlag
	VariablesFlag
	UnitsFlag
	RunFlag
	LeadFlag
	PeriodFlag
	RestartFlag
	StatisticFlag
	StaticFlag
	DifferenceFlag
	MissingFlag
	MemberFlag
	LevelFlag
	LevelTypeFlag
	DimensionFlag
	TextFlag
)

var flagNames = strings.Fields(`--timezone --variable --variables --units --run --lead --period --restart --statistic --static
	--difference --missing --member --level --level-type --dimension --text`)

// First returns the first flag of the set.
func (f Flags) First() Flags { return f & -f }

// String gives the flags as they are typed.
func (f Flags) String() string {
	var names []string
	for ; f != 0; f &^= f.First() {
		names = append(names, flagNames[bits.TrailingZeros32(uint32(f))])
	}
	return strings.Join(names, ", ")
}

// Given returns the flags that are set.
func (s Settings) Given() (given Flags) {
	for flag, isGiven := range map[Flags]bool{
		TimezoneFlag: s.Timezone != "", VariableFlag: s.Variable != "", VariablesFlag: len(s.Variables) > 0, UnitsFlag: s.Units != "",
		RunFlag: s.Run != nil, LeadFlag: s.Lead != nil, PeriodFlag: s.Period != nil || s.SinceRun, RestartFlag: s.Restart != nil,
		StatisticFlag: s.Statistic != "", StaticFlag: s.Static, DifferenceFlag: s.Difference, MissingFlag: len(s.Missing) > 0,
		MemberFlag: s.Member != nil, LevelFlag: s.Level != nil, LevelTypeFlag: s.LevelType != "",
		DimensionFlag: len(s.Dimensions) > 0, TextFlag: len(s.Text) > 0,
	} {
		if isGiven {
			given |= flag
		}
	}
	return given
}

// Contradiction refuses a flag that says one thing of a variable, whose file says another.
func Contradiction(flag Flags, given any, variable string, stated any) error {
	return fault.Invalid.Errorf("%s %v contradicts the file, which says %v of %s. The flag is for files that leave it unsaid: drop it, or choose with --variables what it is meant for",
		flag, given, stated, variable)
}
