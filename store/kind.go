package store

import (
	"cmp"

	"isotach/fault"
	"isotach/field"
	"isotach/store/internal/catalog"
)

// Kind is what a dataset holds. Its first write settles that.
type Kind string

// The kinds of dataset. In the last two, a run is a time.
const (
	Grids    Kind = "grids"
	Stations Kind = "stations"
	Files    Kind = "files"
)

// Kind returns what the dataset holds.
func (s *Snapshot) Kind() Kind { return cmp.Or(s.settings.Holds, Grids) }

var waysToRead = map[Kind]string{
	Grids:    "`isotach read` or read()",
	Stations: "`isotach stations` or stations()",
	Files:    "`isotach files` or files()",
}

// Require refuses a request for another kind of data than the dataset holds.
func (s *Snapshot) Require(kind Kind) error {
	if s.Kind() != kind {
		return fault.Invalid.Keyf("dataset", "dataset %q holds %s, not %s: read it with %s", s.name, s.Kind(), kind, waysToRead[s.Kind()])
	}
	return nil
}

// takes refuses a write of another kind of data than the dataset holds.
func (s *Snapshot) takes(kind Kind) error {
	if s.exists() && s.Kind() != kind {
		return fault.Conflict.Keyf("dataset", "dataset %q holds %s, and cannot take %s: use another name", s.name, s.Kind(), kind)
	}
	return nil
}

// joinKinds refuses a write of two kinds. An empty kind is one that is not known yet.
func joinKinds(a, b Kind) (Kind, error) {
	if a != b && a != "" && b != "" {
		return a, fault.Conflict.Errorf("a dataset holds one kind of data, but this write has both %s and %s: put them in separate datasets", a, b)
	}
	return cmp.Or(a, b), nil
}

// parcelVariable returns the pseudo-variable under which the catalogue keeps the files of one path or, with an empty
// name, all station reports.
func parcelVariable(kind Kind, name string) field.Variable {
	return field.Variable{Name: name, LevelType: string(kind), SingleLevel: true, Statistic: field.Instant}
}

func parcelKey(t field.Time) field.Key { return field.Key{Run: t, Member: field.NoMember} }

// parcels returns the tree of a parcelVariable, which is empty if the dataset has none.
func (s *Snapshot) parcels(kind Kind, name string) *catalog.Tree[entry] {
	return s.fieldTree(s.variables.byName[parcelVariable(kind, name).FullName()])
}

// label returns a variable's name for messages: its full name, the path of files, or "reports".
func (k Kind) label(v *variable) string {
	if k == Grids {
		return v.FullName()
	}
	return cmp.Or(v.Name, "reports")
}
