package micaps

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"isotach/field"
	"isotach/ingest/source"
)

func inFolder(t *testing.T, folder string, settings source.Settings) source.Field {
	t.Helper()
	settings.Timezone, settings.Dataset = "+8", "EC"
	return decodeOne(t, source.File{Name: "/in/EC/" + folder + "/a", Settings: settings}, "diamond 4 t 19 02 27 08 30 0"+textBody)
}

func TestNamesAndFlagsGiveThePeriod(t *testing.T) {
	for _, c := range []struct {
		folder   string
		settings source.Settings
		want     string
	}{
		{folder: "SNOW06", want: "sum 6h"},
		{folder: "RAINC03", want: "sum 3h"},
		{folder: "FREEZING_RAIN12", want: "sum 12h"},
		{folder: "RAIN_10MIN_BI_DATA_SOURCE", want: "sum 10m"},
		{folder: "ASNOW", want: "sum 30h"},
		{folder: "RAIN", want: "sum 0h"},
		{folder: "10_METRE_WIND_GUST_IN_THE_LAST_3_HOURS", want: "max 3h"},
		{folder: "MAXIMUM_TEMPERATURE_AT_2_METRES_IN_THE_LAST_6_HOURS", want: "max 6h"},
		{folder: "MINIMUM_TEMPERATURE_AT_2_METRES_IN_THE_LAST_3_HOURS", want: "min 3h"},
		{folder: "MAXIMUM_TEMPERATURE/2M_ABOVE_GROUND", want: "max 0h"},
		{folder: "WATER_EQUIVALENT_OF_ACCUMULATED_SNOW_DEPTH", want: "instant 0h"},
		{folder: "MAX_VERTICAL_SPEED_SHEAR", want: "instant 0h"},
		{"TMIN", source.Settings{Period: new(field.Day)}, "min 24h"},
		{"APCP", source.Settings{Restart: new(field.Day)}, "sum 6h"},
		{"RAIN03", source.Settings{Period: new(field.Day)}, "sum 3h"},
		{"SSRD", source.Settings{Statistic: field.Sum}, "sum 0h"},
		{"SSRD", source.Settings{Statistic: field.Sum, SinceRun: true}, "sum 30h"},
	} {
		f := inFolder(t, c.folder, c.settings)
		assert.Equal(t, c.want, fmt.Sprint(f.Variable.Statistic, " ", f.Period), c.folder)
	}
}

func TestNamesTellDifferencesVectorsAndStaticFields(t *testing.T) {
	named := func(folder string) field.Variable { return inFolder(t, folder, source.Settings{}).Variable.Complete() }
	assert.True(t, named("TMP_CHANGE_24H/2M_ABOVE_GROUND").Difference)
	assert.True(t, named("SPREAD/TMP_2M").Difference)
	assert.False(t, named("TMP_2M").Difference)
	assert.True(t, named("OROGRAPHY").Static)
	assert.Equal(t, field.Category, named("PRECIPITATION_TYPE").Kind)
	assert.True(t, named("UGRD_10M").Pairs(named("VGRD_10M")))
	assert.False(t, named("UGRD_10M").Pairs(named("VGRD_100M")))
	assert.False(t, named("MAX_UGRD").Pairs(named("MAX_VGRD")))
	assert.False(t, named("SPREAD/UGRD").Pairs(named("SPREAD/VGRD")))
}
