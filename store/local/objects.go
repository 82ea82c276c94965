package local

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"isotach/store"
	"isotach/store/objectfile"
)

type objects struct {
	folder string
	// wreck is the path of the damaged database, if there is one. Lost names of datasets are searched for in it.
	wreck string
	// refusal is set if the folder is not to be changed.
	refusal  error
	salvaged salvaged
	// synced has the folders of datasets whose own entries this process knows to be durable.
	synced sync.Map
}

// digestOf names a dataset's folder, so that no name reaches the file system, which may also ignore case.
func digestOf(dataset string) string {
	if digest, ok := strings.CutPrefix(dataset, standIn); ok && digestName.MatchString(digest) {
		return digest
	}
	return objectfile.Digest(dataset)
}

func (o *objects) datasetFolder(dataset string) string { return o.folder + "/" + digestOf(dataset) }

func (o *objects) path(dataset string, id store.ObjectID) string {
	return o.datasetFolder(dataset) + "/" + objectfile.Name(id)
}

func (o *objects) Create(ctx context.Context, dataset string, id store.ObjectID) (store.ObjectWriter, error) {
	if err := cmp.Or(ctx.Err(), o.refusal); err != nil {
		return nil, err
	}
	if err := o.prepare(o.datasetFolder(dataset)); err != nil {
		return nil, classify(err)
	}
	file, err := os.OpenFile(o.path(dataset, id), os.O_WRONLY|os.O_CREATE|os.O_EXCL, fileMode)
	if err != nil {
		return nil, classify(err)
	}
	return &writer{id: id, file: file}, nil
}

// prepare makes a dataset's folder. It syncs the parents even if it is there, as whoever made it may not have yet.
func (o *objects) prepare(folder string) error {
	if err := os.MkdirAll(folder, folderMode); err != nil {
		return err
	}
	if _, ok := o.synced.Load(folder); ok {
		return nil
	}
	if err := errors.Join(syncFolder(o.folder), syncFolder(filepath.Dir(o.folder))); err != nil {
		return err
	}
	o.synced.Store(folder, true)
	return nil
}

func (o *objects) Objects(ctx context.Context, dataset string) ([]store.ObjectID, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(o.datasetFolder(dataset))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, classify(err)
	}
	var ids []store.ObjectID
	for _, entry := range entries {
		if id, ours := objectfile.ParseName(entry.Name()); ours {
			ids = append(ids, id)
		}
	}
	return ids, nil
}

func (o *objects) delete(dataset string, id store.ObjectID) (int64, error) {
	if o.refusal != nil {
		return 0, o.refusal
	}
	path := o.path(dataset, id)
	info, err := os.Stat(path)
	if err == nil {
		err = os.Remove(path)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, classify(err)
	}
	return info.Size(), nil
}
