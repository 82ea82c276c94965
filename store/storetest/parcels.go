package storetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"isotach/fault"
	"isotach/field"
	"isotach/station"
	"isotach/store"
	"isotach/store/retention"
	"isotach/tiling"
)

// testParcels tests the datasets of reports and of files.
func testParcels(t *testing.T, connect Connect) {
	for name, test := range map[string]func(*testing.T, Connect){
		"ReportModel": testReportModel, "RacingReports": testRacingReports, "Files": testFiles, "Upkeep": testParcelUpkeep,
	} {
		t.Run(name, func(t *testing.T) { test(t, connect) })
	}
}

// Fill commits what some functions add, each to a piece of its own.
func Fill(ctx context.Context, st *store.Store, dataset string, opts store.WriteOptions, fills ...func(*store.Piece) error) (receipt store.Receipt, err error) {
	w, err := st.Begin(ctx, dataset, opts)
	if err != nil {
		return receipt, err
	}
	for i := 0; err == nil && i < len(fills); i++ {
		piece := w.Piece(fmt.Sprint(i))
		if err = fills[i](piece); err == nil {
			err = piece.Close(ctx)
		}
	}
	if err == nil {
		receipt, err = w.Commit(ctx, store.SealComplete)
	}
	return receipt, errors.Join(err, w.Abort(ctx))
}

// Reports adds a table, for Fill.
func Reports(ctx context.Context, t *station.Table) func(*store.Piece) error {
	return func(p *store.Piece) error { return p.AddReports(ctx, t) }
}

// File adds a file, for Fill.
func File(ctx context.Context, path string, at field.Time, content []byte) func(*store.Piece) error {
	return func(p *store.Piece) error {
		return p.AddFile(ctx, store.File{Path: path, Time: at, Name: "scan.bin"}, bytes.NewReader(content))
	}
}

// Cell names one value of a report. Its level is "NaN" if it has none.
type Cell struct {
	Time               field.Time
	ID, Level, Element string
}

// CellsOf spells a table out, with nil for a missing value.
func CellsOf(t *station.Table) map[Cell]any {
	cells := map[Cell]any{}
	for row := range t.ID {
		at := func(element string) Cell { return Cell{t.Time[row], t.ID[row], fmt.Sprint(t.LevelAt(row)), element} }
		cells[at("lat")], cells[at("lon")] = t.Lat[row], t.Lon[row]
		for _, c := range t.Columns {
			if cells[at(c.Name)] = nil; c.Has(row) && c.Text {
				cells[at(c.Name)] = c.Texts[row]
			} else if c.Has(row) {
				cells[at(c.Name)] = c.Numbers[row]
			}
		}
	}
	return cells
}

func withoutMissing(cells map[Cell]any) map[Cell]any {
	maps.DeleteFunc(cells, func(_ Cell, value any) bool { return value == nil })
	return cells
}

// fresh returns the newest snapshot, also after another store's commit.
func fresh(t *testing.T, st *store.Store, dataset string) *store.Snapshot {
	t.Helper()
	_, err := st.Expire(t.Context(), dataset, store.ExpireOptions{DryRun: true})
	require.NoError(t, err)
	s, err := st.Snapshot(t.Context(), dataset, 0)
	require.NoError(t, err)
	return s
}

// ReadCells returns the values that a query finds at any time.
func ReadCells(t *testing.T, s *store.Snapshot, q store.ReportQuery) map[Cell]any {
	t.Helper()
	cells := map[Cell]any{}
	q.From, q.To = field.MinTime, field.MaxTime
	for table, err := range s.Reports(t.Context(), q) {
		require.NoError(t, err)
		require.True(t, slices.IsSorted(table.ID))
		maps.Copy(cells, CellsOf(table))
	}
	return withoutMissing(cells)
}

// randomReports has reports that agree with those of the same revision, and lack values at random.
func randomReports(random *rand.Rand, revision int) *station.Table {
	t := &station.Table{}
	var seeds []int
	for at := range 2 {
		share := []float64{0.002, 0.1, 0.9}[random.IntN(3)]
		for _, n := range random.Perm(900) {
			if random.Float64() < share || n == 0 {
				id, level := n/3, []float64{math.NaN(), 850, 500}[n%3]
				t.Time, t.ID, t.Level = append(t.Time, field.Time(3600*at)), append(t.ID, fmt.Sprintf("%05d", id)), append(t.Level, level)
				t.Lat, t.Lon, seeds = append(t.Lat, float64(id)/10), append(t.Lon, -float64(id)/7), append(seeds, n+at+revision*(n%5))
			}
		}
	}
	for _, name := range []string{"t", "p", "weather"} {
		c := station.Column{Element: station.Element{Name: name, Text: name == "weather"}}
		for _, seed := range seeds {
			switch absent := random.IntN(4) == 0; {
			case c.Text && absent:
				c.Texts = append(c.Texts, "")
			case c.Text:
				c.Texts = append(c.Texts, fmt.Sprint("雨", seed))
			case absent:
				c.Numbers = append(c.Numbers, math.NaN())
			default:
				c.Numbers = append(c.Numbers, float64(seed)/map[string]float64{"t": 10, "p": 3}[name])
			}
		}
		if random.IntN(4) > 0 {
			t.Columns = append(t.Columns, c)
		}
	}
	return t
}

// modelWrite returns what a write of some tables leaves, or nil for a conflict.
func modelWrite(held map[Cell]any, replace bool, tables ...*station.Table) map[Cell]any {
	arriving := map[Cell]any{}
	for _, table := range tables {
		for cell, value := range CellsOf(table) {
			if other := arriving[cell]; other == nil {
				arriving[cell] = value
			} else if value != nil && value != other {
				return nil
			}
		}
	}
	after := maps.Clone(held)
	for cell, value := range arriving {
		if replace || held[cell] == nil {
			after[cell] = value
		} else if value != nil && value != held[cell] {
			return nil
		}
	}
	return withoutMissing(after)
}

// testReportModel holds random writes to a map of cells, also as of earlier times and in a copy.
func testReportModel(t *testing.T, connect Connect) {
	const name = "model"
	var clock Clock
	ctx, random := t.Context(), rand.New(rand.NewPCG(7, 7))
	st, backup := connect.store(t, store.Options{Now: clock.Now}), Open(t)
	held, past, conflicts := map[Cell]any{}, map[time.Time]map[Cell]any{}, 0
	for step := range 16 {
		clock.Advance(time.Minute)
		opts, revision := store.WriteOptions{Replace: step%5 == 4}, step/9
		tables := []*station.Table{randomReports(random, revision), randomReports(random, revision+step%7/6)}[:1+step%2]
		var fills []func(*store.Piece) error
		for _, table := range tables {
			fills = append(fills, Reports(ctx, table))
		}
		receipt, err := Fill(ctx, st, name, opts, fills...)
		if after := modelWrite(held, opts.Replace, tables...); after == nil {
			require.Equal(t, fault.Conflict, fault.KindOf(err), "step %d: %v", step, err)
			conflicts++
		} else {
			require.NoError(t, err, "step %d", step)
			again, err := Fill(ctx, st, name, opts, fills...)
			require.NoError(t, err)
			require.Equal(t, []int64{receipt.Commit, 0, 0}, []int64{again.Commit, again.Bytes, int64(again.Added + again.Replaced)})
			held = after
		}
		s := fresh(t, st, name)
		require.True(t, maps.Equal(held, ReadCells(t, s, store.ReportQuery{})), "step %d", step)
		if past[clock.Now()] = held; step%8 == 7 {
			_, err := backup.Copy(ctx, st, name, store.CopyOptions{})
			require.NoError(t, err)
		}
	}
	require.True(t, conflicts > 1 && conflicts < 10, "%d conflicts", conflicts)
	_, err := st.Purge(ctx, name)
	require.NoError(t, err)

	// The levels of the second of these lie in two blocks.
	ids := []string{"00299", "00085", "00000", "absent"}
	for _, s := range []*store.Snapshot{fresh(t, st, name), fresh(t, backup, name)} {
		for when, cells := range past {
			wanted := maps.Clone(cells)
			maps.DeleteFunc(wanted, func(c Cell, _ any) bool { return !slices.Contains(ids, c.ID) || c.Element == "p" })
			require.Equal(t, wanted, ReadCells(t, s, store.ReportQuery{AsOf: when, IDs: ids, Elements: []string{"t", "weather"}}))
		}
		reports := maps.Clone(held)
		maps.DeleteFunc(reports, func(c Cell, _ any) bool { return c.Element != "lat" })
		require.Equal(t, len(reports), s.Totals().Fields)
	}
}

// Report returns one station's temperature.
func Report(id string, at field.Time, temperature float64) *station.Table {
	return &station.Table{
		Time: []field.Time{at}, ID: []string{id}, Lat: []float64{70.9}, Lon: []float64{-8.7},
		Columns: []station.Column{{Element: station.Element{Name: "t", Units: "degC"}, Numbers: []float64{temperature}}},
	}
}

// testRacingReports has writers add their own stations to one time, and fight over one that they share.
func testRacingReports(t *testing.T, connect Connect) {
	const name, writers = "racing", 4
	ctx, outcomes := t.Context(), make([]error, writers)
	var group errgroup.Group
	for i := range writers {
		st := connect.store(t, store.Options{})
		group.Go(func() error {
			_, outcomes[i] = Fill(ctx, st, name, store.WriteOptions{}, Reports(ctx, Report("shared", 0, float64(i))))
			_, err := Fill(ctx, st, name, store.WriteOptions{}, Reports(ctx, Report(fmt.Sprint(i), 0, 1)))
			return err
		})
	}
	require.NoError(t, group.Wait())
	cells := ReadCells(t, fresh(t, connect.store(t, store.Options{}), name), store.ReportQuery{})
	require.Len(t, cells, 3*(writers+1))
	for i, err := range outcomes {
		if cells[Cell{0, "shared", "NaN", "t"}] == float64(i) {
			require.NoError(t, err)
		} else {
			require.Equal(t, fault.Conflict, fault.KindOf(err))
		}
	}
}

// Noise returns bytes that do not repeat.
func Noise(size int) []byte {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(content)
	return content
}

// ReadFiles returns the content of a path's files.
func ReadFiles(t *testing.T, s *store.Snapshot, path string, asOf time.Time) (contents [][]byte) {
	t.Helper()
	for f, err := range s.Files(t.Context(), store.FileQuery{Path: path, From: field.MinTime, To: field.MaxTime, AsOf: asOf}) {
		require.NoError(t, err)
		content, err := io.ReadAll(s.OpenFile(t.Context(), f))
		require.NoError(t, err)
		require.Equal(t, []any{"scan.bin", int64(len(content))}, []any{f.Name, f.Size})
		contents = append(contents, content)
	}
	return contents
}

func testFiles(t *testing.T, connect Connect) {
	const name, path, tile = "files", "radar/雷达 1", 256 << 10
	var clock Clock
	ctx, driver := t.Context(), connect.driver(t)
	st := OpenDriver(t, driver, store.Options{Now: clock.Now})
	var contents [][]byte
	var fills []func(*store.Piece) error
	for i, size := range []int{0, 1, tile - 1, tile, tile + 1, 9*tile + 5} {
		contents = append(contents, Noise(size))
		fills = append(fills, File(ctx, path, field.Time(i), contents[i]))
	}
	receipt, err := Fill(ctx, st, name, store.WriteOptions{}, fills...)
	require.NoError(t, err)
	require.Equal(t, len(contents), receipt.Added)
	before := clock.Now()
	clock.Advance(time.Minute)

	objects, err := driver.Objects(ctx, name)
	require.NoError(t, err)
	again, err := Fill(ctx, st, name, store.WriteOptions{}, fills...)
	require.NoError(t, err)
	require.Equal(t, []int{len(contents), int(receipt.Commit)}, []int{again.Unchanged, int(again.Commit)})
	other := Noise(2 * tile)
	for _, refused := range [][]func(*store.Piece) error{
		{File(ctx, path, 1, other)}, {File(ctx, path, 9, other), File(ctx, path, 9, nil)}, {Reports(ctx, Report("a", 0, 1))},
	} {
		_, err = Fill(ctx, st, name, store.WriteOptions{}, refused...)
		require.Equal(t, fault.Conflict, fault.KindOf(err), err)
	}
	_, err = Fill(ctx, st, name, store.WriteOptions{}, func(p *store.Piece) error {
		return p.AddFile(ctx, store.File{Path: path, Time: 9}, io.MultiReader(bytes.NewReader(other), iotest.ErrReader(io.ErrUnexpectedEOF)))
	})
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)
	left, err := driver.Objects(ctx, name)
	require.NoError(t, err)
	require.ElementsMatch(t, objects, left, "what adds nothing takes no space")

	receipt, err = Fill(ctx, st, name, store.WriteOptions{Replace: true}, File(ctx, path, 1, other))
	require.NoError(t, err)
	require.Equal(t, 1, receipt.Replaced)
	backup := Open(t)
	_, err = backup.Copy(ctx, st, name, store.CopyOptions{})
	require.NoError(t, err)
	for _, s := range []*store.Snapshot{fresh(t, st, name), fresh(t, backup, name)} {
		require.Equal(t, []any{store.Files, []string{path}, len(contents)}, []any{s.Kind(), s.Paths(), s.Totals().Fields})
		require.True(t, slices.EqualFunc(contents, ReadFiles(t, s, path, before), bytes.Equal))
		require.True(t, slices.EqualFunc(slices.Replace(slices.Clone(contents), 1, 2, other), ReadFiles(t, s, path, time.Time{}), bytes.Equal))
	}
}

// scratched flips a bit in every tile that is not a document.
type scratched struct{ store.Driver }

func (s scratched) Read(ctx context.Context, dataset string, id store.ObjectID, indexes []int64, into [][]byte) error {
	err := s.Driver.Read(ctx, dataset, id, indexes, into)
	for _, tile := range into {
		if err == nil && tiling.Verify(tile) == nil {
			tile[len(tile)-1] ^= 1
		}
	}
	return err
}

// testParcelUpkeep checks, expires and removes both kinds.
func testParcelUpkeep(t *testing.T, connect Connect) {
	var clock Clock
	ctx, driver := t.Context(), connect.driver(t)
	st, damaged := OpenDriver(t, driver, store.Options{Now: clock.Now}), OpenDriver(t, scratched{connect.driver(t)}, store.Options{})
	for name, kind := range map[string]struct {
		label string
		at    func(field.Time) func(*store.Piece) error
	}{
		"synop": {"reports", func(at field.Time) func(*store.Piece) error { return Reports(ctx, Report("01009", at, 1)) }},
		"radar": {"a/b", func(at field.Time) func(*store.Piece) error { return File(ctx, "a/b", at, Noise(100)) }},
	} {
		for at := range field.Time(3) {
			_, err := Fill(ctx, st, name, store.WriteOptions{}, kind.at(at))
			require.NoError(t, err)
			clock.Advance(day)
		}
		var found []store.Damage
		checked, err := st.Check(ctx, name, func(d store.Damage) { found = append(found, d) })
		require.NoError(t, err)
		require.Equal(t, []int64{3, 3, 0}, []int64{checked.Fields, checked.Tiles, checked.Damaged})
		_, err = damaged.Check(ctx, name, func(d store.Damage) { found = append(found, d) })
		require.NoError(t, err)
		require.Len(t, found, 3)
		require.Contains(t, found[1].String(), name+", "+kind.label+" (1970-01-01T00:00:01Z)")
		_, err = Open(t).Copy(ctx, damaged, name, store.CopyOptions{})
		require.Equal(t, fault.Corrupt, fault.KindOf(err))

		_, err = st.SetPolicy(ctx, name, retention.Policy{Lifetime: 60 * field.Hour})
		require.NoError(t, err)
		_, err = st.Expire(ctx, name, store.ExpireOptions{})
		require.NoError(t, err)
		require.NoError(t, st.Remove(ctx, name, []field.Time{2}))
		totals := fresh(t, st, name).Totals()
		require.Equal(t, store.Totals{Runs: 1, Fields: 1, Bytes: checked.Bytes / 3, FirstRun: 1, LastRun: 1}, totals)
		freed, err := st.Purge(ctx, name)
		require.NoError(t, err)
		require.Greater(t, freed, 2*totals.Bytes)
		checked, err = st.Check(ctx, name, func(d store.Damage) { t.Error(d) })
		require.NoError(t, err)
		require.Equal(t, totals.Bytes, checked.Bytes)
	}
	for _, err := range fresh(t, damaged, "synop").Reports(ctx, store.ReportQuery{To: 9}) {
		require.Equal(t, fault.Corrupt, fault.KindOf(err))
	}
	s := fresh(t, damaged, "radar")
	for f := range s.Files(ctx, store.FileQuery{Path: "a/b", To: 9}) {
		_, err := io.ReadAll(s.OpenFile(ctx, f))
		require.Equal(t, fault.Corrupt, fault.KindOf(err))
	}
}
