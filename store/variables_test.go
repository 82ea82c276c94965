package store_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"isotach/fault"
	"isotach/field"
	"isotach/store"
	"isotach/store/storetest"
)

func TestEqualCodesWithAnotherDescription(t *testing.T) {
	type description struct{ name, units string }
	for title, c := range map[string]struct {
		stored, source, want description
		needsReplace         bool
	}{
		"a name that was not known":  {description{"param_0_6_1", "%"}, description{"tcc", "%"}, description{"param_0_6_1", "%"}, false},
		"units that were not known":  {description{"param_209_6_1", ""}, description{"PrecipRate", "mm/h"}, description{"param_209_6_1", "mm/h"}, false},
		"units that are not known":   {description{"param_1", "mm"}, description{"param_1", ""}, description{"param_1", "mm"}, false},
		"an accumulated rate":        {description{"crr", "kg m**-2 s**-1"}, description{"crr", "kg m**-2"}, description{"crr", "kg m**-2"}, false},
		"the rate from older tables": {description{"grad", "J m**-2"}, description{"grad", "W m**-2"}, description{"grad", "J m**-2"}, false},
		"another centre's name":      {description{"swl4", "m"}, description{"param_128_237", ""}, description{"param_128_237", ""}, true},
		"units of another kind":      {description{"t", "K"}, description{"t", "1"}, description{"t", "1"}, true},
	} {
		t.Run(title, func(t *testing.T) {
			st := storetest.Open(t)
			described := func(lead int, d description) storetest.Field {
				f := forecast(t, 0, lead)[0]
				f.Variable = field.Variable{Codes: "grib1/9:128.237/1/sum", Name: d.name, Units: d.units, LevelType: "surface", SingleLevel: true, Statistic: field.Sum}
				return f
			}
			commit(t, st, store.SealAll, described(6, c.stored))
			if c.needsReplace {
				requireFault(t, fault.Conflict, tryCommit(t, st, store.WriteOptions{}, described(12, c.source)), "--replace")
			}
			require.NoError(t, tryCommit(t, st, store.WriteOptions{Replace: c.needsReplace}, described(12, c.source)))
			require.Equal(t, []field.Variable{described(0, c.want).Variable}, newest(t, st).Variables())
			require.Len(t, allFields(t, st), 2)
		})
	}
}

func TestEqualCodesWithAnotherStatisticAreAnotherVariable(t *testing.T) {
	st := storetest.Open(t)
	for lead, statistic := range []field.Statistic{field.Instant, field.Sum, field.Instant, field.Sum} {
		f := forecast(t, 0, lead)[0]
		f.Variable.Codes, f.Variable.Statistic = "micaps/rain", statistic
		require.Equal(t, []string{f.Variable.FullName()}, commit(t, st, store.SealAll, f).Variables)
	}
	require.Len(t, newest(t, st).Variables(), 2)
}

func TestReplaceGivesUnitsToAVariableWithout(t *testing.T) {
	st, f := storetest.Open(t), forecast(t, 0, 0)[0]
	f.Variable.Codes, f.Variable.Units = "", ""
	commit(t, st, store.SealAll, f)
	f.Variable.Units = "mm"
	requireFault(t, fault.Conflict, tryCommit(t, st, store.WriteOptions{}, f), "has no units", "--replace")
	require.NoError(t, tryCommit(t, st, store.WriteOptions{Replace: true}, f))
	require.Equal(t, "mm", newest(t, st).Variables()[0].Units)
}
