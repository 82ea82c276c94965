package cache

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestProcessesThatShareADiskKeepToOneLimit(t *testing.T) {
	const limit = 1 << 20
	folder, value := t.TempDir(), bytes.Repeat([]byte{7}, 10_000)
	foreign := filepath.Join(folder, "notes.txt")
	require.NoError(t, os.WriteFile(foreign, value, 0o600))
	var disks [2]*Disk
	for i := range disks {
		var err error
		disks[i], err = OpenDisk(folder, limit)
		require.NoError(t, err)
		defer disks[i].Close()
	}
	for i := range 500 {
		disks[i%2].Put(strconv.Itoa(i), value)
		files, err := filepath.Glob(filepath.Join(folder, "*", "*"))
		require.NoError(t, err)
		require.LessOrEqual(t, len(files)*len(value), limit)
	}
	require.Equal(t, value, disks[0].Get("499"))
	require.Nil(t, disks[1].Get("0"))
	require.FileExists(t, foreign)
}
