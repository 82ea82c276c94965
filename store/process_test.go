package store_test

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"isotach/store"
	"isotach/store/storetest"
)

const (
	childFolder   = "ISOTACH_TEST_CHILD_FOLDER"
	runsPerCommit = 3
)

// keepWriting is the child process: it extends an analysis for ever, and prints its runs after each commit.
func keepWriting(t *testing.T, folder string) {
	st := storetest.OpenFolder(t, folder, store.Options{})
	for runs := newest(t, st).Totals().Runs; ; runs += runsPerCommit {
		commit(t, st, store.SealAll, hours(t, runs, runs+runsPerCommit)...)
		_, err := fmt.Println(runs + runsPerCommit)
		require.NoError(t, err)
		require.NoError(t, st.BuildSeries(t.Context(), name, nil))
		_, err = st.Purge(t.Context(), name)
		require.NoError(t, err)
	}
}

func TestKilledWriter(t *testing.T) {
	if folder := os.Getenv(childFolder); folder != "" {
		keepWriting(t, folder)
	}
	kills := 30
	if testing.Short() {
		kills = 5
	}
	folder, random := t.TempDir(), rand.New(rand.NewPCG(7, 7))
	st := storetest.OpenFolder(t, folder, store.Options{})
	storetest.Write(t, st, name, analysis, hours(t, 0, runsPerCommit)...)
	for range kills {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestKilledWriter$")
		child.Env = append(os.Environ(), childFolder+"="+folder)
		pipe, err := child.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, child.Start())
		output, acknowledged := bufio.NewReader(pipe), 0
		_, err = fmt.Fscanln(output, &acknowledged)
		require.NoError(t, err)
		require.GreaterOrEqual(t, newest(t, st).Totals().Runs, acknowledged, "another process's commit shows at once")

		time.Sleep(time.Duration(random.Int64N(int64(20 * time.Millisecond))))
		require.NoError(t, child.Process.Kill())
		for err == nil {
			_, err = fmt.Fscanln(output, &acknowledged)
		}
		require.ErrorIs(t, err, io.EOF)
		require.Error(t, child.Wait())

		after := storetest.OpenFolder(t, folder, store.Options{})
		runs := newest(t, after).Totals().Runs
		require.Contains(t, []int{acknowledged, acknowledged + runsPerCommit}, runs)
		storetest.RequireHolds(t, after, name, hours(t, 0, runs)...)
		require.NoError(t, after.Close())
	}
}
