package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"

	"isotach/field"
	"isotach/grid"
	"isotach/store"
	"isotach/store/local"
	"isotach/tiling"
)

// archive is the shape of a store of tiny fields. Runs are an hour apart. Without leads, it holds analyses.
type archive struct{ datasets, runs, members, leads int }

// pointValues is the length of the series that is read: the leads of a member, or the last hours of an analysis.
const pointValues = 50

func (a archive) String() string {
	return fmt.Sprintf("%dx%dx%dx%d", a.datasets, a.runs, a.members, a.leads)
}

func datasetName(i int) string { return fmt.Sprintf("d%04d", i) }

func runTime(run int) field.Time { return field.Time(run) * 3600 }

// series returns the key of a request that picks the series, and its value.
func (a archive) series() (key, value string) {
	if a.leads > 0 {
		return "member", "0"
	}
	return "time", runTime(a.runs-pointValues).UTC().Format(time.RFC3339) + ".."
}

// build makes the store unless it is there. A forecast gets a commit for each run, as in operation.
func (a archive) build(folder string) error {
	if _, err := os.Stat(folder); err == nil {
		return nil
	}
	log.Println("building", folder)
	ctx, partial := context.Background(), folder+".partial"
	if err := os.RemoveAll(partial); err != nil {
		return err
	}
	driver, err := local.Open(partial)
	if err != nil {
		return err
	}
	st, err := store.Open(ctx, driver, store.Options{})
	if err != nil {
		return err
	}
	runsPerCommit := 1
	if a.leads == 0 {
		runsPerCommit = 365 * 24
	}
	for dataset := 0; err == nil && dataset < a.datasets; dataset++ {
		for run := 0; err == nil && run < a.runs; run += runsPerCommit {
			err = a.write(ctx, st, datasetName(dataset), run, min(run+runsPerCommit, a.runs))
		}
	}
	if err = errors.Join(err, st.Close()); err != nil {
		return err
	}
	return os.Rename(partial, folder)
}

func (a archive) write(ctx context.Context, st *store.Store, dataset string, from, to int) error {
	g, err := grid.Rectilinear([]float64{1, 0}, []float64{0, 1, 2})
	if err != nil {
		return err
	}
	encoded, err := tiling.Encode(tiling.NewMap(2, 3), []float32{270, 271, 272, 273, 274, 275}, tiling.Hint{})
	if err != nil {
		return err
	}
	w, err := st.Begin(ctx, dataset, store.WriteOptions{Analysis: a.leads == 0})
	if err != nil {
		return err
	}
	piece, perRun := w.Piece("all"), max(1, a.members*a.leads)
	header := field.Header{Variable: field.Variable{Name: "t2m", Units: "K", LevelType: "surface", SingleLevel: true, Statistic: field.Instant}}
	for i := from * perRun; err == nil && i < to*perRun; i++ {
		if header.Run, header.Member = runTime(i/perRun), field.NoMember; a.leads > 0 {
			header.Member, header.Lead = field.Member(i%a.members), field.Seconds(i%perRun/a.members)*field.Hour
		}
		err = piece.Add(ctx, header, g, encoded)
	}
	if err = errors.Join(err, piece.Close(ctx)); err != nil {
		return err
	}
	if _, err = w.Commit(ctx, store.SealAll); err != nil {
		return err
	}
	return st.BuildSeries(ctx, dataset, nil)
}

// rows returns a function that takes a whole answer, and insists on its length.
func rows(want int) func(array.RecordReader, error) error {
	return func(reader array.RecordReader, err error) error {
		if err != nil {
			return err
		}
		defer reader.Release()
		got := 0
		for reader.Next() {
			got += int(reader.RecordBatch().NumRows())
		}
		if reader.Err() == nil && got != want {
			return fmt.Errorf("%d rows came in place of %d", got, want)
		}
		return reader.Err()
	}
}
