package field_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"isotach/field"
)

func TestTimesAsPeopleWriteThem(t *testing.T) {
	for _, text := range []string{
		"2027-01-31T12:00:00Z", "2027-01-31 12:00", " 2027-01-31t12z ", "2027-01-31T20:00+08:00", "2027-01-31 12:00:00+00",
		"2027-01-31 12:00 UTC", "2027013112", "20270131T12", "2027-01-31T12:00:00.000",
	} {
		parsed, err := field.ParseTime(text)
		require.NoError(t, err, text)
		require.Equal(t, "2027-01-31T12:00:00Z", field.TimeOf(parsed).String(), text)
	}
	for _, text := range []string{"", "01/02/2027", "2027-02-30", "2027", "1801396800"} {
		_, err := field.ParseTime(text)
		require.ErrorContains(t, err, "is not a time", text)
	}
}

func TestSpans(t *testing.T) {
	for text, want := range map[string]string{"72": "72h", "0.25": "15m", "1d12h": "36h", "90 min": "90m", "-36H": "-36h", "61s": "61s"} {
		span, err := field.ParseSeconds(text)
		require.NoError(t, err, text)
		require.Equal(t, want, span.String())
	}
	for _, text := range []string{"", "-", "h", "1month", "NaN", "1e30", "6h-"} {
		_, err := field.ParseSeconds(text)
		require.ErrorContains(t, err, "is not a span of time", text)
	}
}

func TestLevels(t *testing.T) {
	for text, want := range map[string]field.Level{
		"850": {Value: 850}, "-2": {Value: -2}, "1e-3": {Value: 0.001},
		"0.1-0.4": {Value: 0.1, To: 0.4, Layer: true}, "-10--5": {Value: -10, To: -5, Layer: true},
	} {
		level, err := field.ParseLevel(text)
		require.NoError(t, err, text)
		require.Equal(t, want, level)
		again, err := field.ParseLevel(level.String())
		require.NoError(t, err, text)
		require.Equal(t, want, again)
	}
	_, err := field.ParseLevel("surface")
	require.ErrorContains(t, err, "is not a level")
}
