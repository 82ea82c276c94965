package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"isotach/field"
	"isotach/flight"
	"isotach/grid"
	"isotach/query"
	"isotach/store"
	"isotach/store/storetest"
)

// isotach asks the gateway over Flight, each client on a connection of its own. Keys completes a case's request.
func (b *bench) isotach(dataset string, keys func(i int) string) contender {
	return contender{"Isotach", func(ctx context.Context) (reader, error) {
		client, err := flight.Dial(b.gateway)
		if err != nil {
			return nil, err
		}
		context.AfterFunc(ctx, func() { _ = client.Close() })
		var array flight.Array
		return func(ctx context.Context, i int) ([]float32, error) {
			request, err := query.ParseRequest(fmt.Appendf(nil, `{"dataset": %q, "variables": "t2m", %s}`, dataset, keys(i)))
			if err != nil {
				return nil, err
			}
			err = client.ReadArray(ctx, request, &array)
			return array.Values, err
		}, nil
	}}
}

func byLead(lead int) string { return fmt.Sprintf(`"lead": %d`, lead) }

// ingest runs the real command, reports what a field costs, and reads the fields back for the baselines.
func (b *bench) ingest(ctx context.Context, args []string) error {
	log.Print("ingesting det")
	command := exec.CommandContext(ctx, args[0], append(args[1:], "--store", b.storeURL())...)
	command.Stderr = os.Stderr
	began, nodeTime := time.Now(), b.nodeTime()
	err := command.Run()
	took := time.Since(began)
	if err = cmp.Or(err, b.flush()); err != nil {
		return err
	}
	nodeTime = b.nodeTime() - nodeTime
	if err := b.readDet(ctx); err != nil {
		return err
	}
	files, err := filepath.Glob(filepath.Join(b.Folder(1), "data/isotach/*/*.db"))
	var bytes int64
	for _, file := range files {
		if about, err := os.Stat(file); err == nil {
			bytes += about.Size()
		}
	}
	count := float64(len(b.det))
	return cmp.Or(err, report(measurement{
		Job: "ingest", Case: "ingest", Contender: "Isotach", Rate: count / took.Seconds(), Bytes: bytes / int64(count),
		NodeTime: nodeTime / count, OwnTime: (command.ProcessState.UserTime() + command.ProcessState.SystemTime()).Seconds() / count,
	}))
}

func (b *bench) readDet(ctx context.Context) error {
	snapshot, err := b.store.Snapshot(ctx, "det", 0)
	if err != nil {
		return err
	}
	for h, err := range snapshot.Holdings(ctx, snapshot.Variables()[0].FullName(), field.MinTime, field.MaxTime) {
		for step := 0; err == nil && step < len(h.Steps); step++ {
			p := plane{rows: h.Grid.Rows(), cols: h.Grid.Cols()}
			p.values, err = storetest.ReadMap(ctx, snapshot, h, h.Field(0, 0, step))
			b.grid, b.det = h.Grid, append(b.det, p)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// fields reads whole fields, which are cut to take as much as MICAPS4's did in its published trial.
func (b *bench) fields(ctx context.Context) error {
	const leads = 40
	sizes := []float64{0.13e6, 0.55e6, 1.45e6}
	sets := make([][]plane, len(sizes))
	for i, size := range sizes {
		sets[i] = cutToSize(b.det[:leads], size)
		name := fmt.Sprint("size", i)
		if err := cmp.Or(b.write(ctx, name, sets[i]), b.baselines.put(ctx, name, sets[i], whole)); err != nil {
			return err
		}
	}
	if err := b.flush(); err != nil {
		return err
	}
	for i, set := range sets {
		name := fmt.Sprint("size", i)
		contenders := []contender{b.isotach(name, byLead), b.baselines.fieldReader(name, set[0])}
		if err := b.warm(ctx, contenders, leads, func(lead int) []float32 { return set[lead].values }); err != nil {
			return err
		}
		for _, clients := range []int{1, 50, 100} {
			label := fmt.Sprintf("field of %.2f MB (%d x %d), %d at once", float64(len(set[0].gzipped()))/1e6, set[0].cols, set[0].rows, clients)
			if err := b.race(ctx, "fields", label, contenders, clients, leads); err != nil {
				return err
			}
		}
	}
	return nil
}

// cutToSize takes the middle of some fields, so much that the gzip of the first has about a given size.
func cutToSize(fields []plane, size float64) []plane {
	middle := func(p plane, scale float64) plane {
		rows, cols := int(scale*float64(p.rows)), int(scale*float64(p.cols))
		return p.cut(cell{(p.rows - rows) / 2, (p.cols - cols) / 2}, rows, cols)
	}
	scale := 1.0
	for range 5 {
		scale = min(1, scale*math.Sqrt(size/float64(len(middle(fields[0], scale).gzipped()))))
	}
	cut := make([]plane, len(fields))
	for i, p := range fields {
		cut[i] = middle(p, scale)
	}
	return cut
}

func (b *bench) write(ctx context.Context, dataset string, planes []plane) error {
	g, err := grid.Rectilinear(b.grid.Lats()[:planes[0].rows], b.grid.Lons()[:planes[0].cols])
	if err != nil {
		return err
	}
	fields := make([]storetest.Field, len(planes))
	for lead, p := range planes {
		key := field.Key{Member: field.NoMember, Step: field.Step{Lead: field.Seconds(lead) * field.Hour}}
		fields[lead] = storetest.Field{Header: field.Header{Variable: storetest.Surface("t2m", "K"), Key: key}, Grid: g, Values: p.values}
	}
	_, err = storetest.Commit(ctx, b.store, dataset, store.WriteOptions{}, store.SealAll, fields...)
	return err
}

// points returns random cells, and Isotach as a reader of their series. Cells, as a point between them could
// cost the baselines several pieces.
func (b *bench) points() ([]cell, contender) {
	random, cells := rand.New(rand.NewPCG(1, 1)), make([]cell, 10_000)
	for i := range cells {
		cells[i] = cell{random.IntN(b.grid.Rows()), random.IntN(b.grid.Cols())}
	}
	lats, lons := b.grid.Lats(), b.grid.Lons()
	return cells, b.isotach("det", func(i int) string {
		return fmt.Sprintf(`"points": [[%g, %g]], "interpolation": "nearest"`, lats[cells[i].row], lons[cells[i].col])
	})
}

func (b *bench) point(ctx context.Context) error {
	log.Print("storing the baselines")
	to := b.baselines
	err := cmp.Or(to.put(ctx, "whole", b.det, whole), to.put(ctx, "plain", b.det, pieces(plane.bytes)),
		to.put(ctx, "packed", b.det, pieces(plane.gzipped)), b.flush())
	if err != nil {
		return err
	}
	cells, ours := b.points()
	inField := func(i int) (piece, offset int) { return 0, cells[i].row*b.grid.Cols() + cells[i].col }
	inPiece := func(i int) (piece, offset int) {
		rows, cols := b.det[0].pieceShape()
		c := cells[i]
		return c.row/rows*piecesAcross + c.col/cols, c.row%rows*min(cols, b.grid.Cols()-c.col/cols*cols) + c.col%cols
	}
	contenders := []contender{
		ours,
		to.seriesReader(rowPerField, "whole", true, len(b.det), inField),
		to.seriesReader(inPieces+", plain", "plain", false, len(b.det), inPiece),
		to.seriesReader(inPieces+", gzip", "packed", true, len(b.det), inPiece),
	}
	err = b.warm(ctx, contenders, len(cells), func(i int) (series []float32) {
		for _, p := range b.det {
			series = append(series, p.at(cells[i]))
		}
		return series
	})
	if err != nil {
		return err
	}
	return b.race(ctx, "point", fmt.Sprintf("point, %d leads", len(b.det)), contenders, 1, len(cells))
}

// join reads point series from the start of a fourth node until it serves.
func (b *bench) join(ctx context.Context) error {
	const clients = 2
	// The new node should copy only Isotach's data.
	if err := b.baselines.session.Query("DROP KEYSPACE baseline").ExecContext(ctx); err != nil {
		return err
	}
	cells, series := b.points()
	add := func() error {
		_, err := b.Run("add")
		return err
	}
	for _, phase := range []struct {
		name   string
		during func() error
	}{{"", b.oneTurn}, {"before", b.oneTurn}, {"during", add}, {"after", b.oneTurn}} {
		m, err := b.load(ctx, series, clients, len(cells), phase.during)
		if m.Job, m.Case = "join", phase.name; err == nil && phase.name != "" {
			err = report(m)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
