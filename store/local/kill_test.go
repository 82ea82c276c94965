package local_test

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"isotach/store/storetest"
)

// TestKills kills a process 200 times, and starts it again each time at the step that it did not acknowledge.
func TestKills(t *testing.T) {
	kills, leastPerStep := 100, 10
	if testing.Short() {
		kills, leastPerStep = 8, 1
	}
	for seed, analysis := range []bool{false, true} {
		t.Run(fmt.Sprint("analysis=", analysis), func(t *testing.T) {
			t.Parallel()
			k := killer{script: newScript(t, analysis), folder: storetest.QuickFolder(t), random: rand.New(rand.NewPCG(uint64(seed), 7))}
			var hits [stepsPerRound]int
			for i := 0; i < kills || slices.Min(hits[:]) < leastPerStep; i++ {
				k.killDuring(t, i%stepsPerRound)
				hits[k.done%stepsPerRound]++
				require.NoError(t, k.verify(t.Context(), k.folder, k.done, orOneMore), "kill %d, during %s", i, stepNames[k.done%stepsPerRound])
			}
			t.Logf("kills during %q: %d", stepNames, hits)

			// What the kills left behind goes with the runs of its time.
			end := (k.done/stepsPerRound + 2*lifetime + 1) * stepsPerRound
			require.NoError(t, k.child(t, k.folder, k.done, end).Run())
			require.NoError(t, k.verify(t.Context(), k.folder, end, exactly))
			files, err := filepath.Glob(filepath.Join(k.folder, "data", "*", "*"))
			require.NoError(t, err)
			require.Less(t, len(files), 40)
		})
	}
}

func TestKillsDuringAMigration(t *testing.T) {
	kills := 30
	if testing.Short() {
		kills = 3
	}
	k := killer{script: newScript(t, false), random: rand.New(rand.NewPCG(2, 7))}
	for i := range kills {
		// The sweep before the ingest is repeated, so that the kill can be timed from its end.
		k.folder, k.done = storetest.QuickFolder(t), format1Steps-1
		copyFormat1(t, k.folder)
		if i == 0 {
			k.killDuring(t, building) // to learn how long the ingest takes
		} else {
			k.killDuring(t, ingesting)
		}
		require.NoError(t, k.verify(t.Context(), k.folder, k.done, orOneMore), "kill %d", i)
		end := (k.done/stepsPerRound + 1) * stepsPerRound
		require.NoError(t, k.child(t, k.folder, k.done, end).Run())
		require.NoError(t, k.verify(t.Context(), k.folder, end, exactly), "kill %d", i)
	}
}

type killer struct {
	script
	folder string
	random *rand.Rand
	done   int
	// took is how long each kind of step took the last time.
	took [stepsPerRound]time.Duration
}

// killDuring lets a child go on until it starts a step of some kind, and kills it after a random part of that.
func (k *killer) killDuring(t *testing.T, kind int) {
	child, complaints := k.child(t, k.folder, k.done, math.MaxInt), new(bytes.Buffer)
	child.Stderr = complaints
	acknowledgements, err := child.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, child.Start())
	var last time.Time
	for last.IsZero() || k.done%stepsPerRound != kind {
		if _, err := acknowledgements.Read(make([]byte, 1)); err != nil {
			require.Fail(t, "the child ended by itself", "%v: %s", child.Wait(), complaints)
		}
		if !last.IsZero() {
			k.took[k.done%stepsPerRound] = time.Since(last)
		}
		last, k.done = time.Now(), k.done+1
	}
	// A sleep is too coarse for steps that take a millisecond.
	for delay := time.Duration(k.random.Float64() * float64(min(k.took[kind], time.Second))); time.Since(last) < delay; {
	}
	require.NoError(t, child.Process.Kill())
	late, err := io.ReadAll(acknowledgements)
	require.NoError(t, err)
	require.EqualError(t, child.Wait(), "signal: killed", "%s", complaints)
	k.done += len(late)
}
