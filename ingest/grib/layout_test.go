package grib

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"isotach/field"
	"isotach/ingest/grib/gribtest"
	"isotach/ingest/source"
)

const lambert = "| gridDefinitionTemplateNumber=30 Nx=5 Ny=4 latitudeOfFirstGridPointInDegrees=50.0 longitudeOfFirstGridPointInDegrees=10.0 " +
	"Latin1InDegrees=40.0 Latin2InDegrees=40.0 LoVInDegrees=20.0 DxInMetres=9000 DyInMetres=9000 "

func TestOnlyComponentsOnACurvilinearGridAreAlongIt(t *testing.T) {
	const u, flagged = "parameterCategory=2 parameterNumber=2 ", "resolutionAndComponentFlags=56 "
	for keys, want := range map[string]bool{
		u + lambert + flagged:                          true,
		u + lambert + "resolutionAndComponentFlags=48": false,
		lambert + flagged:                              false,
		u + flagged:                                    false,
		u + "productDefinitionTemplateNumber=2 derivedForecast=0" + lambert + flagged:             true,
		u + "productDefinitionTemplateNumber=2 derivedForecast=4" + lambert + flagged:             false,
		u + "productDefinitionTemplateNumber=6 percentileValue=90" + lambert + flagged:            false,
		u + "productDefinitionTemplateNumber=8 typeOfStatisticalProcessing=2" + lambert + flagged: false,
	} {
		assert.Equal(t, want, decode(t, 2, keys, nil).AlongGrid, keys)
	}
}

func TestComponentsPairAtTheirOwnHeight(t *testing.T) {
	for edition := 1; edition <= 2; edition++ {
		var winds []field.Variable
		for _, id := range []int{165, 166, 228246, 228247} {
			winds = append(winds, decode(t, edition, fmt.Sprintf("paramId=%d", id), nil).Variable)
		}
		for i, a := range winds {
			assert.Equal(t, []field.Component{field.X, field.Y}[i%2], a.Component)
			for k, b := range winds {
				assert.Equal(t, i^k == 1, a.Pairs(b), "%s and %s", a.Name, b.Name)
			}
		}
	}
}

func TestADecoderMakesEachGridOnce(t *testing.T) {
	var d Decoder
	first, err := d.Decode(gribtest.Message(t, 2, lambert, nil))
	require.NoError(t, err)
	for _, keys := range []string{"", lambert + "resolutionAndComponentFlags=56", lambert} {
		f, err := d.Decode(gribtest.Message(t, 2, keys, nil))
		require.NoError(t, err)
		assert.Equal(t, keys != "", f.Grid == first.Grid)
	}
}

func TestEveryVectorHasItsOwnPartner(t *testing.T) {
	const rotated = "| gridType=rotated_ll latitudeOfSouthernPoleInDegrees=-30.0 uvRelativeToGrid=1"
	var components []field.Variable
	for _, c := range []struct {
		edition, x int
		keys       string
	}{
		{1, 33, "centre=233 table=253 kind=105 level=10 code="},
		{1, 162, "centre=99 table=253 kind=105 level=10 range=2 P2=1 code="},
		{1, 124, "centre=94 table=253 kind=105 level=0 range=4 P2=1 code="},
		{1, 49, "centre=82 table=253 code="},
		{2, 222, "centre=7 category=2 template=8 process=2 type1=103 scale1=0 value1=10 param="},
		{2, 23, "centre=85 category=2 template=8 process=2 type1=103 scale1=0 value1=10 param="},
		{2, 16, "category=3 param="},
		{2, 21, "discipline=10 param="},
		{2, 4, "discipline=10 category=2 param="},
		{2, 24, "discipline=10 category=2 param="},
	} {
		for i := range 2 {
			f := decode(t, c.edition, shorthand.Replace(fmt.Sprint(c.keys, c.x+i, rotated)), nil)
			assert.True(t, f.AlongGrid, c.keys)
			components = append(components, f.Variable)
		}
	}
	for i, a := range components {
		assert.Equal(t, components[i^1].Units, a.Units, a.Name)
		for k, b := range components {
			assert.Equal(t, i^k == 1, a.Pairs(b), "%s and %s", a.Name, b.Name)
		}
	}
	const unflagged = lambert + "resolutionAndComponentFlags=48"
	assert.True(t, decode(t, 2, shorthand.Replace("discipline=10 category=2 param=24 ")+unflagged, nil).AlongGrid, "x is along the grid by definition")
	assert.False(t, decode(t, 2, shorthand.Replace("discipline=10 category=2 param=4 ")+unflagged, nil).AlongGrid)
}

func TestCornersAndCountsOverruleAnIncrement(t *testing.T) {
	const globe = "Ni=72 Nj=37 latitudeOfFirstGridPointInDegrees=90.0 latitudeOfLastGridPointInDegrees=-90.0 longitudeOfFirstGridPointInDegrees=0.0 "
	for edition := 1; edition <= 2; edition++ {
		grid := func(last, step float64) *source.Field {
			keys := "longitudeOfLastGridPointInDegrees=%.1f iDirectionIncrementInDegrees=%.1f jDirectionIncrementInDegrees=%.1f"
			return decode(t, edition, globe+fmt.Sprintf(keys, last, step, step), nil)
		}
		right := grid(355, 5)
		assert.Empty(t, right.Notes)
		for _, f := range []*source.Field{grid(355, 2), grid(355, 10), grid(360, 5)} {
			assert.Equal(t, right.Grid.ID(), f.Grid.ID())
			require.NotEmpty(t, f.Notes)
			assert.Contains(t, f.Notes[0], "increment")
		}
	}
}
