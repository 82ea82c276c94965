package units

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAccumulated(t *testing.T) {
	for rate, amount := range map[string]string{
		"kg m**-2 s**-1": "kg m**-2", "kg.m-2.s-1": "kg.m-2", "kg/m^2/s": "kg/m^2", "mm/h": "mm", "m/s": "m", "s-1": "1",
		"W m-2": "J m**-2", "N m-2": "N m**-2 s", "kg m-2": "kg m-2", "J m-2": "J m-2", "Pa": "Pa", "s": "s", "": "",
	} {
		assert.Equal(t, amount, Accumulated(rate, "Some rate"), rate)
	}
	assert.Equal(t, "m s-1", Accumulated("m s-1", "Time-integrated wind tendency"))
}
