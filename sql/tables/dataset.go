// Package tables shows a dataset as SQL tables, one for each vertical axis, and reads them through requests.
//
// A request has the rows of the variables that it names, on one grid. A table has the same rows whichever
// columns are read, so this package decides the rows from the catalogue, and asks the engine for values alone.
package tables

import (
	"context"
	"maps"
	"slices"

	"isotach/field"
	"isotach/internal/inflight"
	"isotach/internal/memo"
	"isotach/store"
)

// Dataset is the tables of one snapshot. It never changes.
type Dataset struct {
	// Tables are in order of name.
	Tables []*Table

	name     string
	commit   int64
	analysis bool
	// variables are those by whose names the runs are described.
	variables []field.Variable
	// runs start with field.Timeless if there are rows without a time.
	runs []run
	// leadBounds are a lower and an upper bound of all fields' leads.
	leadBounds [2]field.Seconds
}

type run struct {
	store.Run
	// stored describes the run's own fields. layout is that plus the static variables that apply to its rows.
	*layout
	stored *layout
}

// Cache keeps datasets in their store's cache. It is safe for concurrent use.
type Cache struct {
	// loading lets statements that arrive together after a commit share the work.
	loading inflight.Group[version, *Dataset]
}

type version struct {
	dataset string
	commit  int64
}

type datasetKey string

// NewCache returns a cache for one store.
func NewCache() *Cache { return &Cache{} }

// Dataset returns the tables of a snapshot. It reads the fields of only those runs that are new or have
// grown since the cached snapshot.
func (c *Cache) Dataset(ctx context.Context, snapshot *store.Snapshot) (*Dataset, error) {
	key := datasetKey(snapshot.Name())
	known, ok := memo.Get[*Dataset](snapshot.Memo(), key)
	if !ok {
		known = &Dataset{}
	} else if known.commit == snapshot.Commit() {
		return known, nil
	}
	return c.loading.Do(ctx, version{snapshot.Name(), snapshot.Commit()}, func(ctx context.Context) (*Dataset, error) {
		d, err := load(ctx, snapshot, known.runsStillTrueIn(snapshot))
		if err == nil {
			snapshot.Memo().Put(key, d, d.bytes())
		}
		return d, err
	})
}

// runsStillTrueIn returns the cached runs, unless a variable has been renamed or described anew since.
func (d *Dataset) runsStillTrueIn(snapshot *store.Snapshot) []run {
	now := map[field.Variable]bool{}
	for _, v := range snapshot.Variables() {
		now[v] = true
	}
	if slices.ContainsFunc(d.variables, func(v field.Variable) bool { return !now[v] }) {
		return nil
	}
	return d.runs
}

// bytes is about the memory that the dataset holds.
func (d *Dataset) bytes() int {
	const runBytes, partBytes, leadBytes = 160, 512, 16
	bytes, seen := len(d.runs)*runBytes, map[*layout]bool{}
	for i := range d.runs {
		if l := d.runs[i].layout; !seen[l] {
			seen[l] = true
			for _, on := range slices.Concat(slices.Collect(maps.Values(l.tables))...) {
				bytes += len(on.present) + len(on.parts)*(partBytes+len(on.leads)*leadBytes)
			}
		}
	}
	return bytes
}

func load(ctx context.Context, snapshot *store.Snapshot, known []run) (*Dataset, error) {
	const runsAtOnce = 256
	stored, err := snapshot.Runs(ctx, field.MinTime, field.MaxTime)
	if err != nil {
		return nil, err
	}
	d := &Dataset{name: snapshot.Name(), commit: snapshot.Commit(), analysis: snapshot.Analysis(), runs: make([]run, len(stored))}
	d.variables = snapshot.Variables()
	d.leadBounds[0], d.leadBounds[1] = snapshot.LeadBounds()
	for i, r := range stored {
		for len(known) > 0 && known[0].Time < r.Time {
			known = known[1:]
		}
		// A run only grows, until it is removed and stored anew.
		if d.runs[i].Run = r; len(known) > 0 && known[0].Time == r.Time && known[0].Stored.Equal(r.Stored) && known[0].Fields == r.Fields {
			d.runs[i].stored = known[0].stored
		}
	}
	for first := 0; first < len(d.runs); first++ {
		end := first
		for end < min(len(d.runs), first+runsAtOnce) && d.runs[end].stored == nil {
			end++
		}
		if end > first {
			if err := d.loadRuns(ctx, snapshot, first, end); err != nil {
				return nil, err
			}
			first = end - 1
		}
	}
	if err := d.pairStatics(ctx, snapshot); err != nil {
		return nil, err
	}
	byTable, variables := map[string][]*field.Variable{}, snapshot.Variables()
	for i := range variables {
		byTable[tableOf(&variables[i])] = append(byTable[tableOf(&variables[i])], &variables[i])
	}
	for _, name := range slices.Sorted(maps.Keys(byTable)) {
		d.Tables = append(d.Tables, d.newTable(name, byTable[name]))
	}
	return d, nil
}

func (d *Dataset) loadRuns(ctx context.Context, snapshot *store.Snapshot, first, end int) error {
	// Runs of the same hour are mostly alike, and there are seldom more than this many a day.
	const lookBack = 24
	holdings, err := holdingsOf(ctx, snapshot, d.runs[first].Time, d.runs[end-1].Time)
	if err != nil {
		return err
	}
	for i := first; i < end; i++ {
		d.runs[i].stored = newLayout(holdings[d.runs[i].Time])
		for k := i - 1; k >= max(0, i-lookBack); k-- {
			if d.runs[k].stored.equal(d.runs[i].stored) {
				d.runs[i].stored = d.runs[k].stored
				break
			}
		}
	}
	return ctx.Err()
}

// holdingsOf returns what the runs from one time to another hold, by run.
func holdingsOf(ctx context.Context, snapshot *store.Snapshot, from, to field.Time) (map[field.Time][]held, error) {
	holdings, variables := map[field.Time][]held{}, snapshot.Variables()
	for i := range variables {
		name := variables[i].FullName()
		for holding, err := range snapshot.Holdings(ctx, name, from, to) {
			if err != nil {
				return nil, err
			}
			holdings[holding.Run] = append(holdings[holding.Run], held{holding, &variables[i], name})
		}
	}
	return holdings, nil
}
