package cache

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"time"

	"github.com/zeebo/xxh3"
)

// Disk keeps values in the files of a folder, which any number of processes may share. A value that cannot be written
// or is found damaged is simply not there. A nil Disk keeps nothing.
type Disk struct {
	folder string
	limit  int64
	// ledger grows by a byte for each block that any process has written since the folder was last trimmed.
	ledger *os.File
}

const (
	blockBytes = 4096
	// The folder is trimmed after each limit/trimShare bytes written, down to twice that amount below the limit.
	trimShare     = 16
	checksumBytes = 8
)

// OpenDisk makes a folder that only its owner can read, if it is missing. Its files take at most limit bytes.
func OpenDisk(folder string, limit int64) (*Disk, error) {
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, err
	}
	ledger, err := os.OpenFile(filepath.Join(folder, "isotach-written"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return nil, err
	}
	return &Disk{folder, limit, ledger}, nil
}

// Close leaves the files for other processes.
func (d *Disk) Close() error {
	if d == nil {
		return nil
	}
	return d.ledger.Close()
}

// locate returns the file of a key, and the seed of its checksum, so that it cannot pass for another key's.
func (d *Disk) locate(key string) (path string, seed uint64) {
	digest := xxh3.HashString128(key)
	name := digest.Bytes()
	return filepath.Join(d.folder, hex.EncodeToString(name[:1]), hex.EncodeToString(name[1:])+".cached"), digest.Lo
}

// ownFile matches values, and what a crash has left of one. No other file is ever deleted.
var ownFile = regexp.MustCompile(`^[0-9a-f]{30}\.cached\d*$`)

// Get returns nil if the key is not there.
func (d *Disk) Get(key string) []byte {
	if d == nil {
		return nil
	}
	path, seed := d.locate(key)
	content, err := os.ReadFile(path)
	end := len(content) - checksumBytes
	if err != nil || end < 0 || binary.LittleEndian.Uint64(content[end:]) != xxh3.HashSeed(content[:end], seed) {
		return nil
	}
	_ = os.Chtimes(path, time.Time{}, time.Now()) // trim deletes by this time, oldest first
	return content[:end]
}

// Put stores a value. It is not synced: after a crash its checksum tells whether it is whole.
func (d *Disk) Put(key string, value []byte) {
	blocks := blocksOf(int64(len(value) + checksumBytes))
	if d == nil || blocks*blockBytes > d.limit/trimShare {
		return
	}
	path, seed := d.locate(key)
	if _, err := d.ledger.Write(make([]byte, blocks)); err != nil {
		return
	}
	if d.isDue() {
		d.trim()
	}
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path))
	if errors.Is(err, fs.ErrNotExist) && os.MkdirAll(filepath.Dir(path), 0o700) == nil {
		file, err = os.CreateTemp(filepath.Dir(path), filepath.Base(path))
	}
	if err != nil {
		return
	}
	_, err = file.Write(binary.LittleEndian.AppendUint64(slices.Clip(value), xxh3.HashSeed(value, seed)))
	if errors.Join(err, file.Close()) != nil || os.Rename(file.Name(), path) != nil {
		_ = os.Remove(file.Name())
	}
}

func blocksOf(bytes int64) int64 { return (bytes + blockBytes - 1) / blockBytes }

func (d *Disk) isDue() bool {
	info, err := d.ledger.Stat()
	return err == nil && info.Size()*blockBytes >= d.limit/trimShare
}

// trim deletes the files that were used longest ago. Other writers wait for it, and so cannot outrun it.
func (d *Disk) trim() {
	lock, err := os.Open(d.folder)
	if err != nil {
		return
	}
	defer lock.Close()
	if syscall.Flock(int(lock.Fd()), syscall.LOCK_EX) != nil || !d.isDue() {
		return
	}
	type file struct {
		path        string
		bytes, used int64
	}
	var files []file
	var total int64
	_ = fs.WalkDir(os.DirFS(d.folder), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil
		} else if entry.IsDir() && len(path) > 2 {
			return fs.SkipDir
		}
		if info, err := entry.Info(); err == nil && ownFile.MatchString(entry.Name()) {
			files = append(files, file{path, blocksOf(info.Size()) * blockBytes, info.ModTime().UnixNano()})
			total += files[len(files)-1].bytes
		}
		return nil
	})
	slices.SortFunc(files, func(a, b file) int { return cmp.Compare(a.used, b.used) })
	for i := 0; i < len(files) && total > d.limit-2*d.limit/trimShare; i++ {
		_ = os.Remove(filepath.Join(d.folder, files[i].path))
		total -= files[i].bytes
	}
	_ = d.ledger.Truncate(0)
}
