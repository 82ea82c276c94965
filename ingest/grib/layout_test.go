package grib

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"isotach/field"
	"isotach/ingest/grib/gribtest"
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
