package ingest

import (
	"fmt"

	"isotach/fault"
	"isotach/ingest/source"
)

// flagUse tracks the effect of each flag on one input, so that no flag is silently ignored. A flag such as --units acts
// only where a file does not state the value itself. Where the file does, it either agrees with the flag or overrules it.
type flagUse struct {
	source.Settings
	given, acted, agreed source.Flags
	// overruled says where each flag was first overruled, and by what.
	overruled map[source.Flags]string
	choiceUse
	// renamed is the full name of the variable to which --variable gives its name.
	renamed string
	// origin names what is being described.
	origin string
}

func newFlagUse(settings source.Settings) *flagUse {
	return &flagUse{Settings: settings, given: settings.Given(), overruled: map[source.Flags]string{}, choiceUse: newChoiceUse()}
}

// take records which flags a format's reader has used, and which variables it has found and chosen.
func (u *flagUse) take(part source.Part) {
	u.acted |= part.Used
	for _, name := range part.Offered {
		u.offered[name] = true
	}
	for _, entry := range part.Chosen {
		u.chosen[entry] = true
	}
}

// compare records whether the value that a file states for a variable or table, the subject, agrees with a flag.
func (u *flagUse) compare(flag source.Flags, isSame bool, stated any, subject string) {
	if isSame {
		u.agreed |= flag
	} else if u.overruled[flag] == "" {
		u.overruled[flag] = fmt.Sprintf("%s says %v of %s", u.origin, stated, subject)
	}
}

// purposes say what each flag is for, to someone whose input has no use for it.
var purposes = map[source.Flags]string{
	source.TimezoneFlag:   "it is for times that state no zone. GRIB is always in UTC, and --run takes an offset of its own",
	source.VariableFlag:   "it names the one variable of GRIB, NetCDF or a MICAPS file of type diamond 3, 4 or 11",
	source.UnitsFlag:      "it is for a variable, or the one element of a table, that has no units",
	source.RunFlag:        "it is for files that do not give their time",
	source.LeadFlag:       "it is for forecasts that do not give their lead",
	source.PeriodFlag:     "it is for a sum, mean or extreme on a grid. If the file does not say that it holds one, add --statistic",
	source.RestartFlag:    "it is for a running total on a grid. If the file does not say that it holds one, add --statistic sum",
	source.StatisticFlag:  "it is for fields on a grid",
	source.StaticFlag:     "it is for fields on a grid",
	source.DifferenceFlag: "it is for fields on a grid. In a table, give such an element units like delta_degC",
	source.MissingFlag:    "a code that is no number is only for CSV files",
	source.MemberFlag:     "it is for single forecasts on a grid",
	source.LevelFlag:      "it is for fields and reports that do not give their level",
	source.LevelTypeFlag:  "it is for fields on a grid",
	source.DimensionFlag:  "it names dimensions and coordinates of NetCDF files, and one file must have all that it names",
	source.GridFlag:       "it is for fields on an unstructured mesh",
	source.TextFlag:       "it names columns of CSV files",
}

const howToCorrect = ". To correct GRIB's own word, name the variable with --variables"

// idle returns an error for each flag that neither changed anything nor agreed with the input, and for each choosing flag,
// such as --levels, that matched nothing.
func (u *flagUse) idle() (refusals []error) {
	refusals = u.unmatched()
	for flag := range (u.given &^ u.acted &^ source.ChoiceFlags &^ source.BoxFlag).Each {
		switch contradiction := u.overruled[flag]; {
		case contradiction != "":
			advice := ""
			if flag == source.StatisticFlag {
				advice = howToCorrect
			}
			refusals = append(refusals, fault.Invalid.Keyf(flag.String(),
				"it only says what files leave unsaid, and neither chooses nor changes what they state: %s%s", contradiction, advice))
		case flag&(u.agreed|u.Optional) == 0:
			refusals = append(refusals, fault.Invalid.Keyf(flag.String(), "the input has no use for it: %s", purposes[flag]))
		}
	}
	return refusals
}

// notes tell of the flags that acted on only a part of the input.
func (u *flagUse) notes() (sentences []string) {
	for flag := range (u.given & u.acted).Each {
		if contradiction := u.overruled[flag]; contradiction != "" {
			sentences = append(sentences, fmt.Sprintf("%s applies only where the file leaves it unsaid: %s", flag, contradiction))
		}
	}
	return sentences
}
