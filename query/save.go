package query

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"runtime"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/errgroup"

	"isotach/fault"
	"isotach/field"
	"isotach/grid"
	"isotach/internal/admission"
	"isotach/internal/small"
	"isotach/query/internal/exec"
	"isotach/query/internal/result"
	"isotach/query/internal/space"
	"isotach/query/internal/stage"
	"isotach/query/internal/timeline"
	"isotach/query/request"
	"isotach/query/stats"
	"isotach/store"
	"isotach/tiling"
)

// Save stores a request's maps, or its series of points or areas, in a dataset, in one commit. As with any write, a field that is already
// there with other values is refused unless replace is set.
func (e *Engine) Save(ctx context.Context, r *request.Request, dataset string, replace bool) (store.Receipt, error) {
	whole := *r
	whole.Shape, whole.Part = request.Values, nil
	if len(r.Dataset) > 1 && !r.PoolsDatasets() || r.Verify != nil {
		return store.Receipt{}, fault.Invalid.Errorf("only the values of one dataset can be saved: not those of several, or scores")
	}
	plan, err := e.Plan(ctx, &whole)
	if err != nil {
		return store.Receipt{}, err
	}
	o := plan.outlines[0]
	if o.Places.Track != nil {
		return store.Receipt{}, fault.Invalid.Keyf("trajectory", "its rows share no times, so they make no dataset; export them as a table")
	}
	to, err := newKeeping(o)
	if err != nil {
		return store.Receipt{}, err
	}
	recipe, err := json.Marshal(r)
	if err != nil {
		return store.Receipt{}, err
	}
	attributes := map[string]string{}
	maps.Copy(attributes, o.Attributes)
	attributes["request"] = string(recipe)
	climate := o.Calendar.Climate.Attribute()
	if climate != "" {
		attributes[timeline.ClimateAttribute] = climate
	}
	if before, err := e.store.Snapshot(ctx, dataset, 0); err == nil && before.Attributes()[timeline.ClimateAttribute] != climate {
		return store.Receipt{}, fault.Invalid.Errorf("a dataset is either one climatology or none, and %q has other groups of times than this result; save it under another name", dataset)
	}
	write, err := e.store.Begin(ctx, dataset, store.WriteOptions{Analysis: o.Analysis, Replace: replace, Attributes: attributes})
	if err != nil {
		return store.Receipt{}, err
	}
	var receipt store.Receipt
	if err = writePlanes(ctx, plan.producers[0], o, to, write.Piece("product")); err == nil {
		receipt, err = write.Commit(ctx, store.SealComplete)
	}
	if err != nil {
		// What an abort leaves behind is swept later; the first error is the one that matters.
		_ = write.Abort(context.WithoutCancel(ctx))
		return store.Receipt{}, err
	}
	return receipt, e.store.BuildSeries(ctx, dataset, nil)
}

// keeping is the grid on which a result's maps are stored.
type keeping struct {
	grid *grid.Grid
	// part is set if the maps cover only this window of the grid.
	part *grid.Window
}

func newKeeping(c *result.Outline) (k *keeping, err error) {
	g, k := c.Places, &keeping{}
	if !g.IsMap() {
		if slices.ContainsFunc(c.Columns, func(out *stage.Column) bool { return out.AlongGrid }) {
			return nil, fault.Invalid.Keyf("winds", "saved series have no grid for a wind to follow; leave winds out, to save it east and north")
		}
		k.grid, err = g.AsSites()
		return k, err
	}
	w := &g.Window
	for _, out := range c.Columns {
		if out.AlongGrid && (space.IsRegridded(c.Space) || out.AlongEarth) {
			return nil, fault.Invalid.Keyf("winds", "%s would not be relative to the grid that it is saved on; leave winds out, to save it east and north", out.Name)
		}
	}
	switch {
	case !g.IsWarped():
		k.grid, err = grid.Rectilinear(g.Lats, g.Lons)
	case g.IsWhole():
		k.grid = g.Grid
	case (g.Grid.IsReduced() || g.Grid.IsUnstructured()) && len(w.Rows) > 1 && w.Rows[1]-w.Rows[0] > 1:
		err = fault.Invalid.Keyf("stride", "every nth column of a reduced or unstructured grid is no grid; thin it with the key grid instead, as in grid=1")
	case g.Grid.IsReduced() || g.Grid.IsUnstructured() || len(w.Rows) < 2 || len(w.Cols) < 2:
		// Such cells make no grid of their own. Those that are left out take next to no room.
		k.grid, k.part = g.Grid, w
	default:
		lats, lons := make([]float64, g.Size), make([]float64, g.Size)
		g.Positions(lats, lons, 0)
		k.grid, err = grid.Curvilinear(len(w.Rows), len(w.Cols), lats, lons)
	}
	return k, err
}

// lay returns a map's values as a field of the grid.
func (k *keeping) lay(values []float32) []float32 {
	if k.part == nil {
		return append(values, slices.Repeat([]float32{stats.Missing}, k.grid.Rows()*k.grid.Cols()-len(values))...)
	}
	whole := slices.Repeat([]float32{stats.Missing}, k.grid.Rows()*k.grid.Cols())
	for i, row := range k.part.Rows {
		for j, col := range k.part.Cols {
			whole[int(row)*k.grid.Cols()+int(col)] = values[i*len(k.part.Cols)+j]
		}
	}
	return whole
}

// writePlanes encodes each plane on all cores as soon as its last band is made.
func writePlanes(ctx context.Context, p producer, o *result.Outline, to *keeping, piece *store.Piece) error {
	g := to.grid
	encoders, encoding := errgroup.WithContext(ctx)
	// Each output gathers a plane, and each encoder has a plane and what it makes of it.
	fieldBytes := int64(g.Rows()) * int64(g.Cols()) * int64(arrow.Float32SizeBytes)
	count := max(1, min(int64(runtime.GOMAXPROCS(0)), exec.SlabTarget(ctx)/(2*fieldBytes)))
	release, err := admission.Reserve(ctx, int64(len(o.Columns)*o.Places.Size)*int64(arrow.Float32SizeBytes)+2*count*fieldBytes)
	if err != nil {
		return err
	}
	defer release()
	encoders.SetLimit(int(count))
	layout, planes := tiling.NewMap(g.Rows(), g.Cols()), make([][]float32, len(o.Columns))
	err = p.Produce(encoding, small.Interval{From: 0, To: p.Units()}, true, func(s *exec.Slab) error {
		for plane, present := range s.Present {
			for i := 0; present && i < len(o.Columns); i++ {
				if s.Places.From == 0 {
					planes[i] = make([]float32, o.Places.Size)
				}
				values := planes[i]
				copy(values[s.Places.From:s.Places.To], s.Output(i)[plane*s.Places.Len():])
				if header, exists := headerOf(o, o.Columns[i], s.Position(plane)); exists && s.Places.To == len(values) {
					encoders.Go(func() error {
						encoded, err := tiling.Encode(layout, to.lay(values), tiling.Hint{})
						if err != nil {
							return err
						}
						return piece.Add(encoding, header, g, encoded)
					})
				}
			}
		}
		return nil
	})
	if err = cmp.Or(encoders.Wait(), err); err != nil {
		return err
	}
	return piece.Close(ctx)
}

// headerOf identifies a column's plane as a field. There is none where the column only repeats or is absent.
func headerOf(o *result.Outline, out *stage.Column, at [stage.PlaneAxes]int) (h field.Header, exists bool) {
	m := o.Calendar.At(at[stage.OuterAxis], at[stage.InnerAxis])
	h.Variable, h.AlongGrid = out.Variable, out.AlongGrid
	h.Variable.Statistic = cmp.Or(out.Statistic, timeline.Uncombinable)
	h.Key = field.Key{Run: m.Run, Member: field.NoMember, Step: field.Step{Lead: m.Lead, Period: max(0, out.PeriodAt(m))}}
	if o.Analysis {
		h.Run, h.Lead = m.Valid(), 0
	}
	if out.HasMembers {
		h.Member = o.Members[at[stage.MemberAxis]]
	}
	if !out.SingleLevel {
		h.Level = o.Levels[at[stage.LevelAxis]]
	}
	if out.Static && !o.Calendar.Timeline && m.First != o.Calendar.Series[m.Series].First {
		return h, false
	}
	return h, (out.HasMembers || at[stage.MemberAxis] == 0) && (!out.SingleLevel || at[stage.LevelAxis] == 0) && out.Periods[m.Number] != timeline.Absent
}
