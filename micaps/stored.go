package micaps

import (
	"cmp"
	"context"
	"encoding/binary"
	"io"
	"iter"
	"path"
	"strings"

	"isotach/field"
	formats "isotach/ingest/micaps"
	"isotach/store"
)

// stored is the branch of one path in a dataset of files.
type stored struct {
	snapshot *store.Snapshot
	path     string
}

// timeMark stands for the time in a path like radar/*.bin. Such a last part is no folder of the view.
const timeMark = "*"

// AsStored returns the store.File under which a file must be stored to appear in a folder, given relative to its dataset's
// root. A store identifies a file by path and time, so the name goes into the path, with timeMark for each digit of its
// time. A name without a time gets the time fallback.
func AsStored(folder, name string, fallback field.Time) store.File {
	f := store.File{Name: name, Time: fallback, Path: path.Join(folder, timeMark+name)}
	if stamps := formats.Stamps(name); len(stamps) > 0 {
		s := stamps[0]
		f.Time, f.Path = s.Time, path.Join(folder, name[:s.Start]+strings.Repeat(timeMark, s.End-s.Start)+name[s.End:])
	}
	return f
}

func storedBranches(snapshot *store.Snapshot) (all []placed) {
	for _, whole := range snapshot.Paths() {
		folder := whole
		if parent, last := path.Split(whole); strings.Contains(last, timeMark) {
			folder = parent
		}
		all = append(all, placed{&stored{snapshot, whole}, folder})
	}
	return all
}

func (*stored) levels(context.Context, Span) ([]string, error) { return []string{""}, nil }

func (s *stored) files(ctx context.Context, level string, within Span) iter.Seq2[File, error] {
	return func(yield func(File, error) bool) {
		if level != "" {
			return
		}
		for f, err := range s.snapshot.Files(ctx, store.FileQuery{Path: s.path, From: within.From, To: within.To, Backward: true}) {
			if !yield(File{
				Entry: Entry{Name: cmp.Or(f.Name, formats.StationsName(f.Time)), Size: f.Size}, Time: f.Time,
				Version: func() uint64 { return binary.LittleEndian.Uint64(f.Digest[:]) },
				Open:    func(ctx context.Context) (int64, io.Reader, error) { return f.Size, s.snapshot.OpenFile(ctx, f), nil },
			}, err) {
				return
			}
		}
	}
}

// spansOf tries first the day around the time in the name, whose zone is not known.
func (*stored) spansOf(name string) (spans []Span) {
	if stamps := formats.Stamps(name); len(stamps) > 0 {
		spans = append(spans, Span{stamps[0].Time.Add(-field.Day / 2), stamps[0].Time.Add(field.Day / 2)})
	}
	return append(spans, Always)
}
