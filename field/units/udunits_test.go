package units

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestUDUNITS(t *testing.T) {
	for text, want := range map[string]string{
		"K": "K", "m s**-1": "m s**-1", "mm/h": "mm/h", "kg m-2": "kg m-2", "%": "%", "1": "1", "": "", "dBZ": "dBZ",
		"delta_K": "K", "delta_degC": "degC", "C": "degC", "°F": "degF", "gpm": "m", "gpdm": "dam", "mb": "hPa", "mph": "mi h-1",
		"(0 - 1)": "1", "okta": "0.125", "Degree true": "degree", "m of water equivalent": "m", "MWh": "MW h",
		"kWh m-2": "kW h m-2", "W/m2 s": "W m-2 s-1", "nmi": "1852 m", "m²/s²": "m2 s-2",
	} {
		assert.Equal(t, want, UDUNITS(text), text)
	}
}

func TestUDUNITSChangesNoValue(t *testing.T) {
	for word := range words {
		for _, text := range []string{word, word + "/s"} {
			if _, err := parse(text); err != nil {
				continue
			}
			factor, offset, err := Conversion(text, UDUNITS(text))
			require.NoError(t, err, text)
			assert.InDelta(t, 1, factor, 1e-12, text)
			assert.Zero(t, offset, text)
		}
	}
}
