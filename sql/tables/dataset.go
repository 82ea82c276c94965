// Package tables shows a dataset as SQL tables, one for each vertical axis, and reads them through requests.
//
// A request has the rows of the variables that it names, on one grid. A table has the same rows whichever
// columns are read, so this package decides the rows from the catalogue, and asks the engine for values alone.
package tables

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/maypok86/otter/v2"

	"isotach/field"
	"isotach/store"
)

// Dataset is the tables of one snapshot. It never changes.
type Dataset struct {
	// Tables are in order of name.
	Tables []*Table

	name     string
	commit   int64
	analysis bool
	// runs start with field.Timeless if there are rows without a time.
	runs []run
	// No field's lead lies outside.
	leadBounds [2]field.Seconds
}

type run struct {
	store.Run
	// layout is stored, with the static variables that pair with its rows.
	*layout
	stored *layout
}

// Cache remembers the datasets that were last asked for. It is safe for concurrent use.
type Cache struct {
	datasets *otter.Cache[string, *Dataset]
	// loading lets statements that arrive together after a commit share the work.
	loading sync.Map
}

// NewCache returns an empty cache, for one store.
func NewCache() *Cache {
	const datasets = 1024
	return &Cache{datasets: otter.Must(&otter.Options[string, *Dataset]{MaximumSize: datasets})}
}

// Dataset returns the tables of a snapshot. It reads the catalogue of those runs that it has not seen as they are.
func (c *Cache) Dataset(ctx context.Context, snapshot *store.Snapshot) (*Dataset, error) {
	if known, ok := c.datasets.GetIfPresent(snapshot.Name()); ok && known.commit == snapshot.Commit() {
		return known, nil
	}
	turn, _ := c.loading.LoadOrStore(snapshot.Name(), &sync.Mutex{})
	turn.(*sync.Mutex).Lock()
	defer turn.(*sync.Mutex).Unlock()
	known, ok := c.datasets.GetIfPresent(snapshot.Name())
	if !ok {
		known = &Dataset{}
	} else if known.commit == snapshot.Commit() {
		return known, nil
	}
	d, err := load(ctx, snapshot, known.runs)
	if err == nil {
		c.datasets.Set(d.name, d)
	}
	return d, err
}

func load(ctx context.Context, snapshot *store.Snapshot, known []run) (*Dataset, error) {
	const runsAtOnce = 256
	stored, err := snapshot.Runs(ctx, field.MinTime, field.MaxTime)
	if err != nil {
		return nil, err
	}
	d := &Dataset{name: snapshot.Name(), commit: snapshot.Commit(), analysis: snapshot.Analysis(), runs: make([]run, len(stored))}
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
