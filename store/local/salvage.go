package local

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync"

	"isotach/fault"
	"isotach/store"
	"isotach/store/objectfile"
)

// salvaged remembers the tiles of the last few files that had to be searched, as a search takes long.
type salvaged struct {
	mutex sync.Mutex
	files map[fileVersion][]objectfile.Place
}

type fileVersion struct {
	path          string
	size, changed int64
}

const maxSalvagedFiles = 64

func (s *salvaged) places(file *os.File, id store.ObjectID) ([]objectfile.Place, error) {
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
	places, err := objectfile.Salvage(file, id, info.Size())
	if err != nil {
		return nil, err
	}
	if s.files == nil || len(s.files) >= maxSalvagedFiles {
		s.files = map[fileVersion][]objectfile.Place{}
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
	if _, whole, err := objectfile.ReadIndex(file, id, size); err != nil || whole {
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
	places, err := objectfile.Salvage(file, id, size)
	if err != nil {
		return err
	}
	var end int64
	for _, p := range places {
		end = max(end, min(p.End()+objectfile.TrailerBytes, size))
	}
	mended, err := os.OpenFile(file.Name()+".mended", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, fileMode)
	if err != nil {
		return classify(err)
	}
	defer os.Remove(mended.Name())
	if _, err = io.Copy(mended, io.NewSectionReader(file, 0, end)); err == nil {
		_, err = mended.Write(objectfile.IndexAndFooter(id, places, end))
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
