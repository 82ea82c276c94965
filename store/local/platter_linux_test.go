package local_test

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// platter knows what a disk must have kept of a folder, by the least that POSIX promises: a file's content as
// of its last sync, and a folder's entries as of that folder's last sync.
type platter struct {
	*testing.T
	root   *inode
	inodes map[uint64]*inode
}

type inode struct {
	// handle outlasts the file's name, and keeps its number from being used again.
	handle   *os.File
	isFolder bool
	synced   state
}

type state struct {
	content []byte
	entries map[string]*inode
}

func newPlatter(t *testing.T, folder string) *platter {
	p := &platter{T: t, inodes: map[uint64]*inode{}}
	p.root = p.find(folder)
	return p
}

// find returns nil for a file that has just been deleted.
func (p *platter) find(path string) *inode {
	handle, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	require.NoError(p, err)
	info, err := handle.Stat()
	require.NoError(p, err)
	number := info.Sys().(*syscall.Stat_t).Ino
	if p.inodes[number] == nil {
		p.inodes[number] = &inode{handle: handle, isFolder: info.IsDir()}
		p.Cleanup(func() { _ = handle.Close() })
	} else {
		require.NoError(p, handle.Close())
	}
	return p.inodes[number]
}

// cached returns what the running system shows.
func (p *platter) cached(n *inode) (now state) {
	var err error
	if !n.isFolder {
		now.content, err = io.ReadAll(io.NewSectionReader(n.handle, 0, math.MaxInt64))
		require.NoError(p, err)
		return now
	}
	entries, err := os.ReadDir(n.handle.Name())
	require.NoError(p, err)
	now.entries = map[string]*inode{}
	for _, entry := range entries {
		now.entries[entry.Name()] = p.find(filepath.Join(n.handle.Name(), entry.Name()))
	}
	return now
}

func (p *platter) sync(path string) {
	n := p.find(path)
	n.synced = p.cached(n)
}

const sectorBytes = 512

// recover writes what a power cut would leave of an inode. Landed decides for each change that is not synced,
// be it to an entry, a size or a sector, whether it reached the disk anyway.
func (p *platter) recover(n *inode, to string, landed func() bool) {
	now := p.cached(n)
	either := func() state {
		if landed() {
			return now
		}
		return n.synced
	}
	if !n.isFolder {
		content := make([]byte, len(either().content))
		for at := 0; at < len(content); at += sectorBytes {
			from := either().content
			if at >= len(now.content) { // a truncation that did not land has erased nothing
				from = n.synced.content
			}
			copy(content[at:min(at+sectorBytes, len(content))], from[min(at, len(from)):])
		}
		require.NoError(p, os.WriteFile(to, content, 0o600))
		return
	}
	require.NoError(p, os.Mkdir(to, 0o700))
	names := slices.AppendSeq(slices.Collect(maps.Keys(now.entries)), maps.Keys(n.synced.entries))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if entry := either().entries[name]; entry != nil {
			p.recover(entry, filepath.Join(to, name), landed)
		}
	}
}
