package main

import (
	"runtime/debug"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"isotach/bench/gateway"
	"isotach/ingest/grib/gribtest"
)

// TestQuickSoak judges no time. It insists on right answers, a clean log, and that descriptors are given back.
// Under the race detector, the gateway and the ingest run under it too.
func TestQuickSoak(t *testing.T) {
	var flags []string
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		flags = []string{"-race"}
	} else if testing.Short() {
		t.Skip("slow")
	}
	gribtest.Need(t)
	s := soak{folder: t.TempDir(), weather: weather{members: 3, leads: 3}, runs: 1, ingestPause: 200 * time.Millisecond, stall: time.Second}
	var err error
	s.command, err = gateway.Build(s.folder, flags...)
	require.NoError(t, err)
	o, err := s.run(100*time.Millisecond, 3*time.Second)
	require.NoError(t, err)
	require.Positive(t, o.ingested)
	clients := 0
	for i, kind := range mix {
		require.GreaterOrEqual(t, len(o.mixed[i].times), kind.clients, kind.name)
		clients += kind.clients
	}
	require.Equal(t, 100, clients)
}
