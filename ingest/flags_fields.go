package ingest

import (
	"fmt"
	"regexp"

	"isotach/fault"
	"isotach/field"
	"isotach/field/units"
	"isotach/ingest/source"
)

// describe applies flags such as --units to a field's header, except those that the format's reader has already taken.
func (u *flagUse) describe(h *field.Header, taken source.Flags, from format) error {
	open := u.given &^ taken
	u.announce(h)
	if open == 0 {
		return nil
	}
	before := h.Variable
	if from.namesFromTables {
		if err := u.correct(&h.Variable); err != nil {
			return err
		}
	}
	for flag := range open.Each {
		u.apply(flag, h)
	}
	// The store identifies a variable by its GRIB codes before its name. A changed variable no longer matches its codes.
	if from.namesFromTables && h.Variable != before {
		h.Variable.Codes = ""
	}
	return nil
}

// correct lets --variable and --statistic override what the GRIB tables say of a variable. Most variables of a file really
// are instantaneous, so --statistic applies only if --variables is given too.
func (u *flagUse) correct(v *field.Variable) error {
	if u.Variable != "" {
		if u.renamed != "" && u.renamed != v.FullName() {
			return fault.Invalid.Keyf("--variable", "it names one variable, but the input has %s and %s: choose one with --variables", u.renamed, v.FullName())
		}
		u.renamed, v.Name, v.ShortName = v.FullName(), u.Variable, ""
		u.acted |= source.VariableFlag
	}
	if u.Statistic != "" && u.Statistic != field.Instant && v.Statistic == field.Instant && len(u.Variables) > 0 {
		v.Statistic = u.Statistic
		u.acted |= source.StatisticFlag
	}
	return nil
}

// ofWholeEnsemble finds the qualifiers of means, spreads, probabilities and percentiles, which belong to no member.
var ofWholeEnsemble = regexp.MustCompile(`(^|_)(ens[a-z]+|prob|q\d+)($|_)`)

func (u *flagUse) apply(flag source.Flags, h *field.Header) {
	v := &h.Variable
	compare := func(isSame bool, stated any) { u.compare(flag, isSame, stated, v.Name) }
	switch flag {
	case source.VariableFlag:
		compare(v.Name == u.Variable, "the name "+v.Name)
	case source.RunFlag:
		compare(h.Run == *u.Run, "the run "+h.Run.String())
	case source.LeadFlag:
		compare(h.Lead == *u.Lead, "the lead "+h.Lead.String())
	case source.StatisticFlag:
		compare(v.Statistic == u.Statistic, v.Statistic)
	case source.LevelTypeFlag:
		compare(v.LevelType == u.LevelType, v.LevelType)
	case source.LevelFlag:
		if v.SingleLevel {
			compare(false, "the single level "+v.LevelType)
		} else {
			compare(h.Level == *u.Level, "the level "+h.Level.String())
		}
	case source.UnitsFlag:
		u.giveUnits(&v.Units, v.Name)
	case source.PeriodFlag, source.RestartFlag:
		u.givePeriod(flag, h)
	case source.MemberFlag:
		if h.Member != field.NoMember {
			compare(h.Member == *u.Member, fmt.Sprint("member ", h.Member))
		} else if ofWholeEnsemble.MatchString(v.Qualifier) {
			compare(false, v.Qualifier)
		} else {
			h.Member, u.acted = *u.Member, u.acted|flag
		}
	case source.StaticFlag:
		if v.Statistic != field.Instant {
			compare(false, v.Statistic)
		} else {
			v.Static, u.acted = true, u.acted|flag
		}
	case source.DifferenceFlag:
		v.Difference, u.acted = true, u.acted|flag
	}
}

func (u *flagUse) giveUnits(stated *string, subject string) {
	if *stated == "" {
		*stated, u.acted = u.Units, u.acted|source.UnitsFlag
		return
	}
	factor, offset, err := units.Conversion(*stated, u.Units)
	u.compare(source.UnitsFlag, err == nil && factor == 1 && offset == 0, *stated, subject)
}

func (u *flagUse) givePeriod(flag source.Flags, h *field.Header) {
	switch period, _ := u.PeriodOf(h.Run, h.Lead); {
	case h.Variable.Statistic == field.Instant:
	case h.Period != 0:
		u.compare(flag, h.Period == period, "the period "+h.Period.String(), h.Variable.Name)
	case h.Lead > 0 || u.Analysis || u.acted&source.StatisticFlag != 0:
		h.Period, u.acted = period, u.acted|flag
	case period == 0:
		u.agreed |= flag // a running total starts here
	}
}
