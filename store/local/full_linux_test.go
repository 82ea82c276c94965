package local_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"isotach/fault"
	"isotach/field"
	"isotach/store"
	"isotach/store/storetest"
)

// smallDisk returns a folder on a file system of 3 MB. That takes a mount namespace, so it runs the test
// again in a child that has one, and returns "" in the parent.
func smallDisk(t *testing.T) string {
	if folder := os.Getenv("ISOTACH_TEST_SMALL_DISK"); folder != "" {
		if err := syscall.Mount("tmpfs", folder, "tmpfs", 0, "size=3m"); err != nil {
			os.Exit(int(syscall.EPERM) + 100)
		}
		return folder
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), "ISOTACH_TEST_SMALL_DISK="+t.TempDir())
	child.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	output, err := child.CombinedOutput()
	if child.ProcessState == nil || child.ProcessState.ExitCode() == int(syscall.EPERM)+100 {
		t.Skipf("this system lets a test mount no file system of its own: %v", err)
	}
	require.NoError(t, err, string(output))
	return ""
}

func TestFullDisk(t *testing.T) {
	disk := smallDisk(t)
	if disk == "" {
		return
	}
	ctx, folder, g := t.Context(), filepath.Join(disk, "store"), storetest.Grid(t, 200, 300)
	run := func(time field.Time, leads field.Seconds) (fields []storetest.Field) {
		for lead := range leads {
			fields = append(fields, storetest.Sample(g, storetest.Surface("t2m", "K"), field.Key{Run: time, Step: field.Step{Lead: lead}}, 0))
		}
		return fields
	}
	files := func() []string {
		paths, err := filepath.Glob(filepath.Join(folder, "data", "*", "*"))
		require.NoError(t, err)
		return paths
	}
	st := storetest.OpenFolder(t, folder, store.Options{})
	first := run(0, 4)
	storetest.Write(t, st, "gfs", store.WriteOptions{}, first...)
	before := files()

	_, err := storetest.Commit(ctx, st, "gfs", store.WriteOptions{}, store.SealAll, run(1, 200)...)
	require.Equal(t, fault.NoSpace, fault.KindOf(err), err)
	require.Equal(t, before, files())
	storetest.RequireHolds(t, st, "gfs", first...)

	// Somebody else takes the last byte. The store still opens, reads, and gives its space back.
	require.NoError(t, st.Close())
	require.ErrorIs(t, os.WriteFile(filepath.Join(disk, "other"), make([]byte, 3<<20), 0o600), syscall.ENOSPC)
	st = storetest.OpenFolder(t, folder, store.Options{})
	storetest.RequireHolds(t, st, "gfs", first...)
	_, err = storetest.Commit(ctx, st, "gfs", store.WriteOptions{}, store.SealAll, run(1, 20)...)
	require.Equal(t, fault.NoSpace, fault.KindOf(err), err)
	require.NoError(t, st.Remove(ctx, "gfs", nil))
	_, err = st.Purge(ctx, "gfs")
	require.NoError(t, err)
	require.Empty(t, files())
}
