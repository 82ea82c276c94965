package local_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"isotach/store/storetest"
)

var syncCalls = []uint32{unix.SYS_FSYNC, unix.SYS_FDATASYNC}

// cutPower runs a script on a new disk, or from format1Steps on one of format 1, with a new process every few steps. Before each sync, and after each
// process, it verifies what a power cut would leave. Syncs of the paths that match a pattern are made void.
// It returns the number of cuts, and the first loss.
func cutPower(t *testing.T, s script, first, steps int, void string) (cuts int, loss error) {
	scratch, random := storetest.QuickFolder(t), rand.New(rand.NewPCG(3, 3))
	disk, after := filepath.Join(scratch, "disk"), filepath.Join(scratch, "after")
	// Like a user's mkdir, this syncs nothing.
	require.NoError(t, os.MkdirAll(filepath.Join(disk, "store"), 0o700))
	p := newPlatter(t, disk)
	if first == format1Steps {
		copyFormat1(t, filepath.Join(disk, "store"))
		require.NoError(t, filepath.WalkDir(disk, func(path string, _ fs.DirEntry, err error) error {
			p.sync(path)
			return err
		}))
	}
	acknowledgements, err := os.Create(filepath.Join(scratch, "acknowledgements"))
	require.NoError(t, err)
	defer acknowledgements.Close()

	cut := func() {
		info, err := acknowledgements.Stat()
		require.NoError(t, err)
		for _, chance := range []float64{0, []float64{0.5, 0.9, 0.99}[random.IntN(3)]} {
			if loss != nil {
				return
			}
			p.recover(p.root, after, func() bool { return random.Float64() < chance })
			if err := s.verify(t.Context(), filepath.Join(after, "store"), first+int(info.Size()), orOneMore); err != nil {
				loss = fmt.Errorf("cut %d, with %g of the unsynced changes landed: %w", cuts, chance, err)
			}
			require.NoError(t, os.RemoveAll(after))
			cuts++
		}
	}
	const stepsPerProcess = 7
	for from := first; from < steps && loss == nil; from += stepsPerProcess {
		child := s.child(t, filepath.Join(disk, "store"), from, min(from+stepsPerProcess, steps))
		child.Stdout, child.Stderr = acknowledgements, os.Stderr
		require.Zero(t, intercept(t, child, syncCalls, func(c *call) syscall.Errno {
			cut()
			path, err := os.Readlink(c.file())
			require.NoError(t, err)
			if matched, _ := filepath.Match("*"+void, filepath.Base(disk)+strings.TrimPrefix(path, disk)); !matched {
				p.sync(path)
			}
			return 0
		}))
		cut()
	}
	return cuts, loss
}

func TestPowerCuts(t *testing.T) {
	steps := (lifetime + 2) * stepsPerRound
	if testing.Short() {
		steps = 2
	}
	for _, analysis := range []bool{false, true} {
		t.Run(fmt.Sprint("analysis=", analysis), func(t *testing.T) {
			t.Parallel()
			cuts, loss := cutPower(t, newScript(t, analysis), 0, steps, "nothing")
			require.NoError(t, loss)
			require.Greater(t, cuts, 2*steps)
			t.Log(cuts, "cuts")
		})
	}
}

func TestPowerCutsDuringAMigration(t *testing.T) {
	steps := 2 * stepsPerRound
	if testing.Short() {
		steps = format1Steps + 1
	}
	cuts, loss := cutPower(t, newScript(t, false), format1Steps, steps, "nothing")
	require.NoError(t, loss)
	require.Greater(t, cuts, 20)
}

// TestEachSyncIsNeeded shows that TestPowerCuts can fail. The database itself is not in the list, as it is made again.
func TestEachSyncIsNeeded(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	for _, path := range []string{
		"disk", "disk/store", "disk/store/isotach.db-wal", "disk/store/data", "disk/store/data/*", "disk/store/data/*/*.tiles",
	} {
		t.Run(path, func(t *testing.T) {
			t.Parallel()
			_, loss := cutPower(t, newScript(t, false), 0, 2*stepsPerRound, path)
			require.Error(t, loss)
			t.Log(loss)
		})
	}
}

// TestFailingDisk lets ever more calls of a step through, and fails all that follow.
func TestFailingDisk(t *testing.T) {
	growing := []uint32{unix.SYS_PWRITE64, unix.SYS_FALLOCATE, unix.SYS_MKDIRAT, unix.SYS_OPENAT}
	for name, way := range map[string]struct {
		calls  []uint32
		errno  syscall.Errno
		exit   int
		leeway int
	}{
		"full":         {growing, syscall.ENOSPC, exitFull, exactly},
		"failing sync": {syncCalls, syscall.EIO, exitFailed, orOneMore},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, folder, stride := newScript(t, false), filepath.Join(storetest.QuickFolder(t), "store"), 1
			steps := []int{ingesting, lifetime*stepsPerRound + ingesting, lifetime*stepsPerRound + building, lifetime*stepsPerRound + expiring, lifetime*stepsPerRound + sweeping}
			if testing.Short() {
				steps, stride = steps[1:2], 7
			}
			done, failures := 0, 0
			for _, step := range steps {
				require.NoError(t, s.prepare(t, folder, done, step))
				for allowed := 0; done <= step; allowed += stride {
					var acknowledged, complaint bytes.Buffer
					child, left := s.child(t, folder, step, step+1), allowed
					child.Stdout, child.Stderr = &acknowledged, &complaint
					code := intercept(t, child, way.calls, func(c *call) syscall.Errno {
						if c.number == unix.SYS_OPENAT && c.args[2]&unix.O_EXCL == 0 {
							return 0
						}
						if left--; left < 0 {
							return way.errno
						}
						return 0
					})
					leeway := way.leeway
					if done = step + acknowledged.Len(); done == step {
						require.Equal(t, way.exit, code, "step %d, after %d calls: %s", step, allowed, &complaint)
						failures++
					}
					if step%stepsPerRound == expiring { // it is two commits: of the runs, then of the maps
						leeway = orOneMore
					}
					require.NoError(t, s.verify(t.Context(), folder, done, leeway), "after %d calls: %s", allowed, &complaint)
				}
			}
			require.GreaterOrEqual(t, failures, len(steps))
			t.Log(failures, "failures")
		})
	}
}

// prepare does the steps in [from, to), if there are any, without accidents.
func (s script) prepare(t *testing.T, folder string, from, to int) error {
	if from == to {
		return nil
	}
	return s.child(t, folder, from, to).Run()
}
