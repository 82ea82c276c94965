package keyspace

import (
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"isotach/fault"
	"isotach/field"
	"isotach/ingest/source"
	"isotach/micaps"
	"isotach/query"
	"isotach/store"
)

// ImportOptions say what to import, and whom to tell. The functions are called on the goroutine that calls Import.
type ImportOptions struct {
	// Tables, if empty, means all that hold files.
	Tables []string
	// Timezone is that of diamond files which leave it open. Without it, they are kept as files.
	Timezone source.Zone
	// Replace also reads the files that the store has already, and takes them if they differ.
	Replace bool
	// Kept is called with the reason why a MICAPS file is kept as a plain file, and Failed with the reason why a row is not
	// stored at all.
	Kept, Failed func(error)
	// Progress is called after each folder.
	Progress func(done, total int64)
}

// Imported counts rows.
type Imported struct {
	Grids    int `json:"grids"`
	Stations int `json:"stations"`
	Files    int `json:"files"`
	// Present counts the rows that were in the store already, and were not read.
	Present int `json:"present"`
	Failed  int `json:"failed"`
}

// A commit takes about this much of the keyspace, which bounds both memory and what an interruption loses.
const commitBytes, commitRows = 64 << 20, 1024

type importer struct {
	ImportOptions
	keyspace Keyspace
	store    *store.Store
	view     *micaps.View
	did      Imported

	waiting      []*parcel
	waitingBytes int
}

// Import copies a keyspace's files into a store, so that its view has each under the same path. It commits as
// it goes and passes over what the view has, so a second call goes on where the first one ended.
func Import(ctx context.Context, k Keyspace, st *store.Store, engine *query.Engine, opts ImportOptions) (Imported, error) {
	tables := slices.DeleteFunc(slices.Sorted(maps.Keys(k.Metadata.Tables)), func(table string) bool { return !k.isDataTable(table) })
	if len(tables) == 0 {
		return Imported{}, fault.NotFound.Errorf(`keyspace %s has no table of MICAPS4's files, with the columns "dataPath", column1 and value`, k.Metadata.Name)
	}
	for _, table := range opts.Tables {
		if !slices.Contains(tables, table) {
			return Imported{}, fault.NotFound.Keyf("--table", "there is no %q; there are %s", table, fault.Alternatives(table, tables))
		}
	}
	if len(opts.Tables) > 0 {
		tables = opts.Tables
	}
	m := &importer{ImportOptions: opts, keyspace: k, store: st, view: micaps.NewView(st, engine)}
	for _, table := range tables {
		if err := m.importTable(ctx, table); err != nil {
			return m.did, err
		}
	}
	return m.did, nil
}

func (m *importer) importTable(ctx context.Context, table string) error {
	dataPaths, err := m.keyspace.texts(ctx, table, `SELECT DISTINCT "dataPath" FROM $`)
	if err != nil {
		return err
	}
	slices.Sort(dataPaths)
	for i, dataPath := range dataPaths {
		if err := m.importFolder(ctx, row{table: table, dataPath: dataPath}); err != nil {
			return err
		}
		m.Progress(int64(i+1), int64(len(dataPaths)))
	}
	if err := m.flush(ctx); err != nil {
		return err
	}
	// Runs are sealed last, since each is spread over all the table's folders.
	snapshot, err := m.store.Snapshot(ctx, table, 0)
	if fault.KindOf(err) == fault.NotFound || err == nil && snapshot.Kind() != store.Grids {
		return nil
	} else if err != nil {
		return err
	}
	if _, err := m.store.Seal(ctx, table, nil); err != nil {
		return err
	}
	return m.store.BuildSeries(ctx, table, nil)
}

func (m *importer) importFolder(ctx context.Context, at row) error {
	names, err := m.keyspace.names(ctx, at.table, at.dataPath)
	if err != nil {
		return err
	}
	listing, err := m.view.List(ctx, at.folder())
	if err != nil {
		return err
	}
	isPresent := map[string]bool{}
	for _, entry := range listing {
		isPresent[entry.Name] = !entry.IsFolder && !m.Replace
	}
	count := len(names)
	names = slices.DeleteFunc(names, func(name string) bool { return isPresent[name] })
	m.did.Present += count - len(names)
	for some := range slices.Chunk(names, 2*runtime.GOMAXPROCS(0)) {
		if err := m.fetch(ctx, at, some); err != nil {
			return err
		}
		if m.waitingBytes >= commitBytes || len(m.waiting) >= commitRows {
			if err := m.flush(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// fetch reads and parses rows side by side.
func (m *importer) fetch(ctx context.Context, at row, names []string) error {
	parcels, flaws := make([]*parcel, len(names)), make([]error, len(names))
	var group errgroup.Group
	group.SetLimit(filesAtOnce)
	for i, name := range names {
		p := &parcel{row: row{at.table, at.dataPath, name}}
		group.Go(func() error {
			var microseconds int64
			query := m.keyspace.query(p.table, `SELECT value, writetime(value) FROM $`+whereRow, p.dataPath, p.name)
			// A time of 0 means that the row has expired since it was listed.
			if err := scan(ctx, p.table, query, &p.packed, &microseconds); err != nil || microseconds == 0 {
				return err
			}
			p.written = field.Time(microseconds / 1e6)
			parcels[i], flaws[i] = p, p.parse(m.Timezone)
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for i, p := range parcels {
		if flaws[i] != nil {
			m.fail(p, flaws[i])
		} else if p != nil {
			m.waiting, m.waitingBytes = append(m.waiting, p), m.waitingBytes+len(p.packed)
		}
	}
	return nil
}

func (m *importer) fail(p *parcel, err error) {
	m.did.Failed++
	m.Failed(fmt.Errorf("%s: %w", p.path(), err))
}

func (m *importer) flush(ctx context.Context) error {
	byDataset := map[string][]*parcel{}
	for _, p := range m.waiting {
		byDataset[p.dataset] = append(byDataset[p.dataset], p)
	}
	m.waiting, m.waitingBytes = nil, 0
	for _, dataset := range slices.Sorted(maps.Keys(byDataset)) {
		if err := m.place(ctx, byDataset[dataset]); err != nil {
			return err
		}
	}
	return nil
}

// place commits parcels of one dataset. If the store refuses them, it tries each half, until it finds those at fault and
// keeps them as files.
func (m *importer) place(ctx context.Context, parcels []*parcel) error {
	err := m.commit(ctx, parcels)
	switch first := parcels[0]; {
	case err == nil:
		m.count(parcels)
		return nil
	case !fault.IsRefusal(err):
		return err
	case len(parcels) > 1:
		if err := m.place(ctx, parcels[:len(parcels)/2]); err != nil {
			return err
		}
		return m.place(ctx, parcels[len(parcels)/2:])
	case first.fields == nil && first.reports == nil:
		m.fail(first, err)
		return nil
	default:
		first.keepAsFile(err)
		return m.place(ctx, parcels)
	}
}

func (m *importer) commit(ctx context.Context, parcels []*parcel) error {
	write, err := m.store.Begin(ctx, parcels[0].dataset, store.WriteOptions{Replace: m.Replace})
	if err != nil {
		return err
	}
	defer write.Abort(ctx) //nolint:errcheck // what a failed abort leaves is never visible, and is swept later
	piece := write.Piece("import")
	for _, p := range parcels {
		if err := p.addTo(ctx, piece); err != nil {
			_ = piece.Discard(ctx) // What a failed discard leaves is never visible, and is swept later.
			return err
		}
	}
	if err := piece.Close(ctx); err != nil {
		return err
	}
	_, err = write.Commit(ctx, store.SealNone)
	return err
}

func (m *importer) count(parcels []*parcel) {
	for _, p := range parcels {
		switch {
		case p.fields != nil:
			m.did.Grids++
		case p.reports != nil:
			m.did.Stations++
		default:
			m.did.Files++
		}
		if p.reason != nil {
			m.Kept(fmt.Errorf("%s is kept as a file: %w", p.path(), p.reason))
		}
	}
}
