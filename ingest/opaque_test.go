package ingest

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"isotach/fault"
	"isotach/ingest/source"
)

var beijingNames = Naming{Roots: []string{"/in"}, Settings: source.Settings{Timezone: "+8"}}

func TestOpaqueFilesAreNamedByFolderAndTime(t *testing.T) {
	for path, want := range map[string][2]string{
		"/in/FY4A/20240131/C012/C012_20240131200000_FY4A.AWX": {"FY4A/C012", "2024-01-31T12:00:00Z"},
		"/in/2024-01-31/radar_2024-01-31T20:06Z.h5":           {"in", "2024-01-31T20:06:00Z"},
		"/else/mosaic/ACHN.20240131.203000.latlon":            {"mosaic", "2024-01-31T12:30:00Z"},
	} {
		file, err := beijingNames.File(path)
		require.NoError(t, err)
		assert.Equal(t, want, [2]string{file.Path, file.Time.String()})
	}
	_, err := beijingNames.File("/in/a/20241331200000.bin")
	assert.ErrorContains(t, err, "--run")
}

func FuzzNaming(f *testing.F) {
	f.Add("/in/a/C012_20240131200000.AWX", "UTC+8")
	f.Fuzz(func(t *testing.T, path, zone string) {
		names := Naming{Roots: []string{"/in"}, Settings: source.Settings{Timezone: source.Zone(zone)}}
		if _, err := names.File(path); err != nil {
			assert.NotEqual(t, fault.Internal, fault.KindOf(err))
		}
	})
}
