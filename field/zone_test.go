package field

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestZonesAreReadAsPeopleWriteThem(t *testing.T) {
	for text, hours := range map[string]float64{
		"UTC": 0, "utc": 0, "Z": 0, "+08:00": 8, "+8": 8, "UTC+8": 8, "UTC+05:45": 5.75, "-0330": -3.5, "-00:30": -0.5, "Asia/Shanghai": 8,
	} {
		zone, ok := ParseZone(text)
		require.True(t, ok, text)
		_, seconds := time.Date(2027, 1, 1, 0, 0, 0, 0, zone).Zone()
		require.Equal(t, hours, Seconds(seconds).Hours(), text)
	}
	for _, text := range []string{"", "Local", "EST", "+15", "+08:60", "Mars/Olympus"} {
		_, ok := ParseZone(text)
		require.False(t, ok, text)
	}
}
