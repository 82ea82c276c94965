package local

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"isotach/fault"
	"isotach/store"
)

// salvage finds a file's tiles without trusting its index. It reads the whole file.
func salvage(file *os.File, id store.ObjectID, size int64) ([]place, error) {
	places, err := findTrailers(file, id, size)
	if err != nil {
		return nil, err
	}
	listed, _, err := readIndex(file, id, size)
	if listed == nil && places == nil && err == nil {
		return findPlainIndex(file, size)
	}
	for index, p := range listed {
		if p != (place{}) {
			places = withPlace(places, int64(index), p)
		}
	}
	return places, err
}

func findTrailers(file *os.File, id store.ObjectID, size int64) (places []place, err error) {
	in := bufio.NewReaderSize(io.NewSectionReader(file, 0, size), chunkBytes)
	for start := int64(0); ; {
		window, err := in.Peek(chunkBytes)
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		positions := len(window) - trailerBytes + 1
		if positions <= 0 {
			return places, nil
		}
		for i := range positions {
			index, length := int64(binary.LittleEndian.Uint32(window[i:])), binary.LittleEndian.Uint32(window[i+4:])
			p := place{start + int64(i) - int64(length), length}
			if length > 0 && p.offset >= 0 && index < size && binary.LittleEndian.Uint32(window[i+8:]) == p.checksum(id, index) {
				places = withPlace(places, index, p)
			}
		}
		_, _ = in.Discard(positions) // they are in the buffer
		start += int64(positions)
	}
}

// readIndex returns the sound entries of a file's index, and whether those are all. Without a footer there are none.
func readIndex(file *os.File, id store.ObjectID, size int64) (places []place, whole bool, err error) {
	if size < footerBytes {
		return nil, false, nil
	}
	found := make([]byte, footerBytes)
	if _, err := file.ReadAt(found, size-footerBytes); err != nil {
		return nil, false, err
	}
	at, whole := parseFooter(id, found, size)
	entries := make([]byte, at.tiles*at.entryBytes)
	if _, err := file.ReadAt(entries, at.offset); err != nil || !whole {
		return nil, false, err
	}
	places = make([]place, at.tiles)
	for index := range at.tiles {
		if p, sound := parseEntry(id, index, entries[index*at.entryBytes:][:at.entryBytes]); sound {
			places[index] = p
		} else {
			whole = false
		}
	}
	return places, whole, nil
}

// findPlainIndex reads the index of a file of format 1 whose footer is damaged. Such a file has nothing between its
// tiles, so the index starts where the sizes of its entries, read from the last one, add up to the offset.
func findPlainIndex(file *os.File, size int64) (places []place, err error) {
	var entry [plainEntryBytes]byte
	for at, sum := size-footerBytes-plainEntryBytes, int64(0); at > 0; at -= plainEntryBytes {
		if _, err := file.ReadAt(entry[:], at); err != nil {
			return nil, err
		}
		p, sound := parseEntry(store.ObjectID{}, 0, entry[:])
		if places, sum = append(places, p), sum+int64(p.size); !sound || p.size == 0 || p.end() > at || sum > at {
			break
		} else if sum == at {
			slices.Reverse(places)
			return places, nil
		}
	}
	return nil, nil
}

// salvaged remembers the tiles of the last few files that had to be searched, as a search takes long.
type salvaged struct {
	mutex sync.Mutex
	files map[fileVersion][]place
}

type fileVersion struct {
	path          string
	size, changed int64
}

const maxSalvagedFiles = 64

func (s *salvaged) places(file *os.File, id store.ObjectID) ([]place, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	version := fileVersion{file.Name(), info.Size(), info.ModTime().UnixNano()}
	if places, known := s.files[version]; known {
		return places, nil
	}
	places, err := salvage(file, id, info.Size())
	if err != nil {
		return nil, err
	}
	if s.files == nil || len(s.files) >= maxSalvagedFiles {
		s.files = map[fileVersion][]place{}
	}
	s.files[version] = places
	return places, nil
}

// CheckIndex implements store.IndexedDriver.
func (o *objects) CheckIndex(_ context.Context, dataset string, id store.ObjectID) error {
	file, size, err := o.openSized(dataset, id)
	if file == nil {
		return err
	}
	defer file.Close()
	if _, whole, err := readIndex(file, id, size); err != nil || whole {
		return err
	}
	return fault.Corrupt.Errorf("the file %s is cut short, or its index is damaged", file.Name())
}

// MendIndex implements store.IndexedDriver. It writes a new file, so that a crash leaves the old one as it was.
func (o *objects) MendIndex(_ context.Context, dataset string, id store.ObjectID) error {
	file, size, err := o.openSized(dataset, id)
	if file == nil {
		return err
	}
	defer file.Close()
	places, err := salvage(file, id, size)
	if err != nil {
		return err
	}
	var end int64
	for _, p := range places {
		end = max(end, min(p.end()+trailerBytes, size))
	}
	mended, err := os.OpenFile(file.Name()+".mended", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, fileMode)
	if err != nil {
		return classify(err)
	}
	defer os.Remove(mended.Name())
	if _, err = io.Copy(mended, io.NewSectionReader(file, 0, end)); err == nil {
		_, err = mended.Write(indexAndFooter(id, places, end))
	}
	if err = errors.Join(err, mended.Sync(), mended.Close()); err == nil {
		err = errors.Join(os.Rename(mended.Name(), file.Name()), syncFolder(filepath.Dir(file.Name())))
	}
	return classify(err)
}

// openSized returns no file and no error for an object that is gone.
func (o *objects) openSized(dataset string, id store.ObjectID) (*os.File, int64, error) {
	file, err := os.Open(o.path(dataset, id))
	if errors.Is(err, os.ErrNotExist) {
		return nil, 0, nil
	} else if err != nil {
		return nil, 0, classify(err)
	}
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, 0, errors.Join(err, file.Close())
	}
	return file, size, nil
}
