package edr

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/gofiber/fiber/v2"

	"isotach/fault"
	"isotach/field"
	"isotach/internal/memo"
	"isotach/sql/tables"
)

// source is one SQL table of a dataset at one commit. It has all the runs, of which a collection takes one.
type source struct {
	*tables.Table
	dataset  string
	commit   int64
	analysis bool
	title    string
}

// collection is what a query reads: one run of a forecast's table, or all of an analysis's. It never changes.
type collection struct {
	source
	run       field.Time
	variables variables
}

type variable struct {
	*tables.Content
	// key and parameter are JSON that is encoded once for all answers: the quoted name with a colon, and the variable's
	// Parameter object.
	key, parameter []byte
}

type variables []*variable

func (v *variable) about(key string) string {
	value, _ := v.Metadata.GetValue(key)
	return value
}

func (vs variables) names() []string {
	return each(vs, func(v *variable) string { return v.Name })
}

func (vs variables) members() []field.Member {
	return merge(each(vs, func(v *variable) []field.Member { return v.Members }), cmp.Compare)
}

func (vs variables) levels() []field.Level {
	return merge(each(vs, func(v *variable) []field.Level { return v.Levels }), field.Level.Compare)
}

func (v *variable) isStatic() bool { return v.about("static") != "" }

// changing returns the variables that are not static.
func (vs variables) changing() variables {
	return slices.DeleteFunc(slices.Clone(vs), (*variable).isStatic)
}

// times returns the stored times of the variables. Static ones hold at any time, so theirs count only if all are static.
func (vs variables) times() []field.Time {
	if changing := vs.changing(); len(changing) > 0 {
		vs = changing
	}
	return merge(each(vs, func(v *variable) []field.Time { return v.Times }), cmp.Compare)
}

// merge returns the sorted union of ascending lists, and leaves them unchanged. It is quick if they are equal, as they
// mostly are.
func merge[T comparable](lists [][]T, compare func(T, T) int) []T {
	if lists = slices.CompactFunc(lists, slices.Equal); len(lists) == 1 {
		return lists[0]
	}
	all := slices.Concat(lists...)
	slices.SortFunc(all, compare)
	return slices.Compact(all)
}

func each[T, U any](items []T, of func(T) U) []U {
	results := make([]U, len(items))
	for i, item := range items {
		results[i] = of(item)
	}
	return results
}

// at returns the collection of one run of a forecast. For an analysis it ignores the run, and takes all times.
func (s source) at(run field.Time) *collection {
	from, to := run, run
	if s.analysis {
		from, to = field.MinTime, field.MaxTime
	}
	return &collection{source: s, run: run, variables: each(s.Contents(from, to), newVariable)}
}

func (s source) levelUnits() (units string) {
	for _, column := range s.Columns {
		if column.Role == tables.Level {
			units, _ = column.Metadata.GetValue("units")
		}
	}
	return units
}

func (s *service) sources(ctx context.Context, dataset string) ([]source, error) {
	snapshot, err := s.store.Snapshot(ctx, dataset, 0)
	if err != nil {
		return nil, err
	}
	d, err := s.tables.Dataset(ctx, snapshot)
	if err != nil {
		return nil, err
	}
	return each(d.Tables, func(t *tables.Table) source {
		return source{t, dataset, snapshot.Commit(), snapshot.Analysis(), cmp.Or(snapshot.Attributes()["title"], dataset)}
	}), nil
}

// pathPart returns a decoded parameter of the path. It is a copy, since Fiber reuses the bytes of a request.
func pathPart(c *fiber.Ctx, name string) (string, error) {
	text, err := url.PathUnescape(strings.Clone(c.Params(name)))
	if err != nil {
		return "", fault.NotFound.Errorf("there is no such %s: %w", name, err)
	}
	return text, nil
}

func (s *service) findSource(c *fiber.Ctx) (source, error) {
	id, err := pathPart(c, "collection")
	if err != nil {
		return source{}, err
	}
	dot := strings.LastIndexByte(id, '.')
	if dot < 0 {
		return source{}, fault.NotFound.Errorf("there is no collection %q; they are named like gfs.surface, and %s/collections lists them", id, root(c))
	}
	sources, err := s.sources(c.UserContext(), id[:dot])
	if kind := fault.KindOf(err); kind == fault.NotFound || kind == fault.Invalid {
		err = fault.NotFound.Errorf("there is no collection %q: %w", id, err)
	}
	if err != nil {
		return source{}, err
	}
	for _, found := range sources {
		if found.Name == id[dot+1:] {
			return found, nil
		}
	}
	return source{}, fault.NotFound.Errorf("there is no collection %q; that dataset has %v", id, each(sources, source.FullName))
}

// find returns the collection or the instance that a path names.
func (s *service) find(c *fiber.Ctx) (*collection, error) {
	src, err := s.findSource(c)
	if err != nil {
		return nil, err
	}
	instance, err := pathPart(c, "instance")
	if err != nil {
		return nil, err
	}
	if found := s.collection(src, instance); found != nil {
		return found, nil
	}
	if len(src.Runs()) == 0 {
		return nil, fault.NotFound.Errorf("the fields of %s have no time, and a collection needs one; read them at /v1/datasets/%s/read",
			src.FullName(), url.PathEscape(src.dataset))
	}
	if src.analysis {
		return nil, fault.NotFound.Errorf("%s is an analysis, which has times but no instances; use datetime", src.FullName())
	}
	return nil, fault.NotFound.Errorf("%s has no instance %q; its latest is %s, and %s/instances lists them all",
		src.FullName(), instance, src.LatestRun(), src.href(root(c)))
}

// collection returns the named instance, or the latest if the name is empty. It returns nil if there is no such instance.
func (s *service) collection(src source, instance string) *collection {
	key := collectionKey{src.FullName(), instance}
	if known, ok := memo.Get[*collection](s.store.Memo(), key); ok && known.Table == src.Table {
		return known
	}
	run := src.LatestRun()
	if instance != "" {
		named, err := field.ParseTime(instance)
		if run = field.TimeOf(named); err != nil || src.analysis {
			return nil
		}
	}
	made := src.at(run)
	if len(made.variables) == 0 {
		return nil
	}
	s.store.Memo().Put(key, made, made.bytes()+len(instance))
	return made
}

type collectionKey struct{ table, instance string }

func (c *collection) bytes() (total int) {
	const variableBytes, labelBytes = 512, 24
	for _, v := range c.variables {
		total += variableBytes + len(v.parameter) + labelBytes*(len(v.Times)+len(v.Levels)+len(v.Members))
	}
	return total
}
