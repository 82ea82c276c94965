package spark

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"isotach/fault"
	"isotach/grid"
	"isotach/internal/admission"
	"isotach/internal/small"
	"isotach/store"
	"isotach/tiling"
)

// report is what a task has written.
type report struct {
	Fields int `json:"fields"`
	// Grid is the one that its rows have made, unless the write names its grids.
	Grid *ownGrid `json:"grid,omitempty"`
}

type ownGrid struct {
	ID          string `json:"id"`
	Description string `json:"description"`
}

// add merges another task's report. It refuses fields on different inferred grids, since these may differ
// only because some rows were dropped.
func (r *report) add(other report) error {
	if r.Fields += other.Fields; r.Grid == nil {
		r.Grid = other.Grid
	} else if other.Grid != nil && other.Grid.ID != r.Grid.ID {
		return fault.Invalid.Errorf("the rows of one field make the grid %s, and those of another %s: mask cells with null in place of dropping them, "+
			"give the option grid, or use isotach.spark.write, which finds one grid for all", r.Grid.Description, other.Grid.Description)
	}
	return nil
}

// intake turns the rows of a task into fields. The rows of each come in one stretch.
type intake struct {
	*columns
	report
	grids []*grid.Grid
	piece *store.Piece
	hold  *admission.Hold

	// The field being received. values is row-major: all variables of the first row, then of the second.
	key, lats, lons []float64
	values          []float32
	cells           []int32
	plane           []float32
}

// piece stores the rows of one Spark task. They count only if all have come, and then replace those of the
// task's earlier attempts.
func (s *server) piece(ctx context.Context, c *call, command *writeCommand) (any, error) {
	in := &intake{hold: admission.NewHold(ctx)}
	var err error
	if in.columns, err = newColumns(command.Schema, command.Options); err != nil {
		return nil, err
	}
	if in.grids, err = s.namedGrids(ctx, in.columns, command.Options); err != nil {
		return nil, err
	}
	write, err := s.join(ctx, command)
	if err != nil {
		return nil, err
	}
	in.piece = write.Piece(command.Piece)
	if err = in.receive(ctx, bufio.NewReaderSize(c, 64<<10)); err == nil {
		err = in.piece.Close(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, in.piece.Discard(context.WithoutCancel(ctx)))
	}
	return in.report, nil
}

// receive reads blocks of rows that share a key, up to an empty one.
func (in *intake) receive(ctx context.Context, from io.Reader) error {
	key := make([]float64, len(in.keys))
	for {
		rows, err := readCount(from)
		if err != nil {
			return err
		} else if rows == 0 {
			return in.flush(ctx)
		}
		if err := readAll(from, small.Bytes(key)); err != nil {
			return err
		}
		if !slices.EqualFunc(key, in.key, func(a, b float64) bool { return a == b || a != a && b != b }) {
			if err := in.flush(ctx); err != nil {
				return err
			}
			in.key = slices.Clone(key)
		}
		if len(in.lats)+rows > mostCells {
			return fault.TooLarge.Errorf("a field has more than %d rows", mostCells)
		}
		if err := in.reserve(ctx, len(in.lats)+rows, len(in.plane)); err != nil {
			return err
		}
		for _, part := range [][]byte{extend(&in.lats, rows), extend(&in.lons, rows), extend(&in.values, rows*len(in.variables))} {
			if err := readAll(from, part); err != nil {
				return err
			}
		}
	}
}

// extend makes a slice longer, and returns the memory of what is new.
func extend[T any](s *[]T, n int) []byte {
	*s = slices.Grow(*s, n)[:len(*s)+n]
	return small.Bytes((*s)[len(*s)-n:])
}

// reserve waits for the memory of a field's rows, and of laying them on a grid and encoding that.
func (in *intake) reserve(ctx context.Context, rows, cells int) error {
	const bytesOfPlace, bytesOfValue, bytesOfCell = 20, 4, 9
	needed := int64(rows)*int64(bytesOfPlace+bytesOfValue*len(in.variables)) + int64(cells)*bytesOfCell
	return in.hold.Add(ctx, max(0, needed-in.hold.Bytes()))
}

// flush stores the field at hand of each variable.
func (in *intake) flush(ctx context.Context) error {
	if len(in.lats) == 0 {
		return nil
	}
	k, err := in.keyOf(in.key)
	if err != nil {
		return err
	}
	g, err := in.place(ctx)
	if err != nil {
		return err
	}
	for i := range in.variables {
		if err := in.store(ctx, k, i, g); err != nil {
			return err
		}
	}
	in.lats, in.lons, in.values = in.lats[:0], in.lons[:0], in.values[:0]
	return nil
}

// place finds the grid of the rows at hand, and the cell of each.
func (in *intake) place(ctx context.Context) (g *grid.Grid, err error) {
	if isNull := func(value float64) bool { return value-value != 0 }; slices.ContainsFunc(in.lats, isNull) || slices.ContainsFunc(in.lons, isNull) {
		return nil, fault.Invalid.Errorf("lat or lon is null in some rows")
	}
	grids := in.grids
	if grids == nil {
		if g, err = in.gridOf(in.lats, in.lons); err != nil {
			return nil, err
		}
		if err := in.add(report{Grid: &ownGrid{fmt.Sprintf("%x", g.ID()), g.String()}}); err != nil {
			return nil, err
		}
		grids = []*grid.Grid{g}
	}
	for _, g = range grids {
		if in.cells = locate(in.cells[:0], g, in.lats, in.lons); len(in.cells) == len(in.lats) {
			return g, in.checkCells(ctx, g)
		}
	}
	return nil, fault.Invalid.Keyf("grid", "no cell of %s lies at lat %g, lon %g", g, in.lats[len(in.cells)], in.lons[len(in.cells)])
}

func (in *intake) checkCells(ctx context.Context, g *grid.Grid) error {
	if err := in.reserve(ctx, len(in.lats), g.Rows()*g.Cols()); err != nil {
		return err
	}
	taken := make([]bool, g.Rows()*g.Cols())
	for row, cell := range in.cells {
		if taken[cell] {
			return fault.Invalid.Errorf("one field has several rows at lat %g, lon %g: keep the columns that tell them apart, such as member and level, "+
				"or aggregate them", in.lats[row], in.lons[row])
		}
		taken[cell] = true
	}
	return nil
}

func (in *intake) store(ctx context.Context, k key, variable int, g *grid.Grid) error {
	v := &in.variables[variable]
	small.Fill(small.Resize(&in.plane, g.Rows()*g.Cols()), float32(math.NaN()))
	for row, cell := range in.cells {
		in.plane[cell] = in.values[row*len(in.variables)+variable]
	}
	header, exists, err := in.header(k, v)
	switch {
	case err != nil:
		return err
	case !exists && slices.ContainsFunc(in.plane, func(value float32) bool { return value == value }):
		return fault.Invalid.Errorf("%s has values in rows where %s is null", v.Name, v.period)
	case !exists:
		return nil
	case v.alongGrid && g.IsRectilinear():
		return fault.Invalid.Errorf("%s follows a projected grid, which these rows do not lie on: read it without winds=grid", v.Name)
	}
	tiles, err := tiling.Encode(tiling.NewMap(g.Rows(), g.Cols()), in.plane, tiling.Hint{})
	if err != nil {
		return fmt.Errorf("%s: %w", header, err)
	}
	in.Fields++
	return in.piece.Add(ctx, header, g, tiles)
}
