// Package micaps shows a store as MICAPS4's tree of files, such as ECMWF_HR/TMP/850/17030108.000. The GDS
// protocol and the mirror in micaps/keyspace both serve this view. docs/micaps.md describes it.
package micaps

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"maps"
	"path"
	"slices"
	"strings"

	"isotach/fault"
	"isotach/field"
	"isotach/grid"
	"isotach/internal/memo"
	"isotach/query"
	"isotach/store"
)

// FilesSuffix ends the name of a dataset of files that shares its folder with a dataset of grids.
const FilesSuffix = ".files"

// Entry is a line of a folder's listing.
type Entry struct {
	Name     string
	IsFolder bool
	// Size is exact, except for stations.
	Size int64
}

// File is a file of the view, as one snapshot has it.
type File struct {
	Entry
	// Folder is the whole path up to the name.
	Folder string
	// Level is the last part of Folder, if that is a level.
	Level string
	// Time is the run, or the time of the reports or of the stored file.
	Time field.Time
	// Memory is about what it takes to make the content.
	Memory int64
	// Version changes whenever the content may have.
	Version func() uint64
	// Open returns the exact size, and the content, which is made as it is read.
	Open func(context.Context) (int64, io.Reader, error)
}

// Span is the times from one to another, both included.
type Span struct{ From, To field.Time }

// Always is all times.
var Always = Span{field.MinTime, field.MaxTime}

// branch is a folder that one dataset fills, with files or with a folder of files for each level.
type branch interface {
	// levels returns those that have any file. "" stands for the folder itself.
	levels(ctx context.Context, within Span) ([]string, error)
	// files yields the newest first.
	files(ctx context.Context, level string, within Span) iter.Seq2[File, error]
	// spansOf returns the time ranges in which a file of this name may be, the likeliest first.
	spansOf(name string) []Span
}

// placed is a branch with its whole path.
type placed struct {
	branch
	path string
}

// View is safe for concurrent use.
type View struct {
	store  *store.Store
	engine *query.Engine
}

// NewView returns the view of a store that engine reads.
func NewView(st *store.Store, engine *query.Engine) *View {
	return &View{store: st, engine: engine}
}

// The keys of what a view keeps in its store's memo.
type (
	listingKey      string
	regularGridKey  grid.ID
	reportCountsKey uint64
)

// labelBytes is about what a short name takes in a listing or a map, with its number.
const labelBytes = 64

// Root returns a dataset's folder: its name, with a level of folders for each dot.
func Root(dataset string) string {
	return clean(strings.ReplaceAll(strings.TrimSuffix(dataset, FilesSuffix), ".", "/"))
}

func clean(folder string) string {
	return strings.Join(strings.FieldsFunc(folder, func(r rune) bool { return r == '/' }), "/")
}

// below returns the rest of a path that is a folder or lies in it.
func below(folder, whole string) (rest string, ok bool) {
	if folder == "" || whole == folder {
		return whole[len(folder):], true
	}
	return strings.CutPrefix(whole, folder+"/")
}

func (v *View) branches(snapshot *store.Snapshot) []placed {
	var all []placed
	switch snapshot.Kind() {
	case store.Stations:
		all = []placed{{branch: &reports{v, snapshot}}}
	case store.Files:
		all = storedBranches(snapshot)
	default:
		for _, p := range products(snapshot) {
			all = append(all, placed{&fields{v, snapshot, p}, p.folder})
		}
	}
	for i := range all {
		all[i].path = path.Join(Root(snapshot.Name()), all[i].path)
	}
	return all
}

// Walk yields all the files of a dataset whose time is within a span, folder by folder.
func (v *View) Walk(ctx context.Context, snapshot *store.Snapshot, within Span) iter.Seq2[File, error] {
	return func(yield func(File, error) bool) {
		for _, b := range v.branches(snapshot) {
			levels, err := b.levels(ctx, within)
			if err != nil {
				yield(File{}, err)
				return
			}
			for _, level := range levels {
				for f, err := range b.placedFiles(ctx, level, within) {
					if !yield(f, err) || err != nil {
						return
					}
				}
			}
		}
	}
}

func (b placed) placedFiles(ctx context.Context, level string, within Span) iter.Seq2[File, error] {
	return func(yield func(File, error) bool) {
		folder := path.Join(b.path, level)
		for f, err := range b.files(ctx, level, within) {
			if f.Folder, f.Level = folder, level; !yield(f, err) {
				return
			}
		}
	}
}

// surroundings lists the datasets that contribute to one folder.
type surroundings struct {
	folder string
	// snapshots are of the datasets whose root is this folder or above it. inner names the subfolders that lead to the
	// roots of other datasets.
	snapshots []*store.Snapshot
	inner     []string
}

func (v *View) surroundings(ctx context.Context, folder string) (*surroundings, error) {
	names, err := v.store.Datasets(ctx)
	if err != nil {
		return nil, err
	}
	s := &surroundings{folder: clean(folder)}
	for _, name := range names {
		if _, ok := below(Root(name), s.folder); ok {
			snapshot, err := v.store.Snapshot(ctx, name, 0)
			if fault.KindOf(err) == fault.NotFound {
				continue
			} else if err != nil {
				return nil, err
			}
			s.snapshots = append(s.snapshots, snapshot)
		} else if rest, ok := below(s.folder, Root(name)); ok {
			first, _, _ := strings.Cut(rest, "/")
			s.inner = append(s.inner, first)
		}
	}
	return s, nil
}

// holders yields the branches that may have files in the folder, each with the level that the folder stands for, such as
// "850", or "" for the branch's own folder.
func (v *View) holders(s *surroundings) iter.Seq2[placed, string] {
	return func(yield func(placed, string) bool) {
		for _, snapshot := range s.snapshots {
			for _, b := range v.branches(snapshot) {
				if level, ok := below(b.path, s.folder); ok && !strings.Contains(level, "/") && !yield(b, level) {
					return
				}
			}
		}
	}
}

// List returns all that a folder holds, by name; nothing if there is no such folder. The result is shared.
func (v *View) List(ctx context.Context, folder string) ([]Entry, error) {
	s, err := v.surroundings(ctx, folder)
	if err != nil {
		return nil, err
	}
	state := fmt.Appendf(nil, "%q %q", s.folder, s.inner)
	for _, snapshot := range s.snapshots {
		state = fmt.Appendf(state, " %s@%d", snapshot.Name(), snapshot.Commit())
	}
	key := listingKey(state)
	if listing, ok := memo.Get[[]Entry](v.store.Memo(), key); ok {
		return listing, nil
	}
	folders, err := v.folders(ctx, s)
	if err != nil {
		return nil, err
	}
	found := map[string]Entry{}
	for _, name := range folders {
		found[name] = Entry{Name: name, IsFolder: true}
	}
	for b, level := range v.holders(s) {
		for f, err := range b.files(ctx, level, Always) {
			if err != nil {
				return nil, err
			}
			if _, isTaken := found[f.Name]; !isTaken {
				found[f.Name] = f.Entry
			}
		}
	}
	listing := slices.SortedFunc(maps.Values(found), func(a, b Entry) int { return cmp.Compare(a.Name, b.Name) })
	v.store.Memo().Put(key, listing, len(key)+labelBytes*len(listing))
	return listing, nil
}

func (v *View) folders(ctx context.Context, s *surroundings) ([]string, error) {
	names := slices.Clone(s.inner)
	for _, snapshot := range s.snapshots {
		for _, b := range v.branches(snapshot) {
			rest, ok := below(s.folder, b.path)
			first, _, _ := strings.Cut(rest, "/")
			if !ok || first != "" && slices.Contains(names, first) {
				continue
			}
			// The newest run mostly shows that a branch has something.
			newest := snapshot.Totals().LastRun
			levels, err := b.levels(ctx, Span{newest, newest})
			if err == nil && (first == "" || len(levels) == 0) {
				levels, err = b.levels(ctx, Always)
			}
			switch {
			case err != nil:
				return nil, err
			case first == "":
				names = append(names, slices.DeleteFunc(levels, func(level string) bool { return level == "" })...)
			case len(levels) > 0:
				names = append(names, first)
			}
		}
	}
	return names, nil
}

// Find returns a file, or fault.NotFound.
func (v *View) Find(ctx context.Context, folder, name string) (File, error) {
	s, err := v.surroundings(ctx, folder)
	if err != nil {
		return File{}, err
	}
	for b, level := range v.holders(s) {
		for _, span := range b.spansOf(name) {
			for f, err := range b.placedFiles(ctx, level, span) {
				if _, isStations := b.branch.(*reports); err != nil || f.Name == name || isStations {
					return f, err
				}
			}
		}
	}
	return File{}, fault.NotFound.Errorf("there is no file %.100q in %.200q", name, s.folder)
}

// Latest returns the newest file whose name fits a pattern such as "*.024", or fault.NotFound.
func (v *View) Latest(ctx context.Context, folder, pattern string) (latest File, err error) {
	pattern = cmp.Or(pattern, "*")
	if _, err := path.Match(pattern, ""); err != nil {
		return File{}, fault.Invalid.Errorf("%.100q is not a filter such as *.024", pattern)
	}
	s, err := v.surroundings(ctx, folder)
	if err != nil {
		return File{}, err
	}
	latest.Time = field.MinTime
	for b, level := range v.holders(s) {
		for f, err := range b.placedFiles(ctx, level, Span{latest.Time, field.MaxTime}) {
			if err != nil {
				return File{}, err
			}
			if f.Time < latest.Time {
				break
			}
			if fits, _ := path.Match(pattern, f.Name); fits && (f.Time > latest.Time || f.Name > latest.Name) {
				latest = f
			}
		}
	}
	if latest.Name == "" {
		return File{}, fault.NotFound.Errorf("no file in %.200q fits %.100q", s.folder, pattern)
	}
	return latest, nil
}

// filesByRun yields what each run within a span gives, the newest first.
func filesByRun(ctx context.Context, snapshot *store.Snapshot, within Span, of func(store.Run) ([]File, error)) iter.Seq2[File, error] {
	return func(yield func(File, error) bool) {
		for run, err := range snapshot.RunsBackward(ctx, within.To) {
			if err == nil && run.Time < within.From {
				return
			}
			var files []File
			if err == nil {
				files, err = of(run)
			}
			if err != nil {
				yield(File{}, err)
				return
			}
			for _, f := range files {
				if !yield(f, nil) {
					return
				}
			}
		}
	}
}
