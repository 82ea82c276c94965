package query

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"runtime"

	"golang.org/x/sync/errgroup"

	"isotach/fault"
	"isotach/field"
	"isotach/grid"
	"isotach/store"
	"isotach/tiling"
)

// uncombinable is the statistic of a saved value that covers a period, but must not be added to another.
const uncombinable field.Statistic = "span"

// Save stores a request's maps in a dataset, in one commit. As with any write, a field that is already
// there with other values is refused unless replace is set.
func (e *Engine) Save(ctx context.Context, r *Request, dataset string, replace bool) (store.Receipt, error) {
	whole := *r
	whole.Shape, whole.Part = Values, nil
	if len(r.Dataset) > 1 || r.Points != nil || r.Areas != nil || r.Verify != nil {
		return store.Receipt{}, fault.Invalid.Errorf("a dataset holds maps, so only those of one dataset can be saved: not points, areas or scores")
	}
	plan, err := e.Plan(ctx, &whole)
	if err != nil {
		return store.Receipt{}, err
	}
	o := plan.producers[0].shape()
	recipe, err := json.Marshal(r)
	if err != nil {
		return store.Receipt{}, err
	}
	attributes := map[string]string{}
	maps.Copy(attributes, o.attributes)
	attributes["request"] = string(recipe)
	write, err := e.store.Begin(ctx, dataset, store.WriteOptions{Analysis: o.analysis, Replace: replace, Attributes: attributes})
	if err != nil {
		return store.Receipt{}, err
	}
	var receipt store.Receipt
	if err = stage(ctx, plan.producers[0], write.Piece("product")); err == nil {
		receipt, err = write.Commit(ctx, store.SealComplete)
	}
	if err != nil {
		// What an abort leaves behind is swept later; the first error is the one that matters.
		_ = write.Abort(context.WithoutCancel(ctx))
		return store.Receipt{}, err
	}
	return receipt, e.store.BuildSeries(ctx, dataset, nil)
}

// stage encodes each plane on all cores as soon as its last band is made.
func stage(ctx context.Context, p producer, piece *store.Piece) error {
	o := p.shape()
	g, err := grid.Rectilinear(o.geography.lats, o.geography.lons)
	if err != nil {
		return err
	}
	encoders, encoding := errgroup.WithContext(ctx)
	encoders.SetLimit(runtime.GOMAXPROCS(0))
	layout, planes := tiling.NewMap(g.Rows(), g.Cols()), make([][]float32, len(o.outputs))
	err = p.produce(encoding, interval{0, p.units()}, true, func(s *slab) error {
		for plane, present := range s.present {
			for i := 0; present && i < len(o.outputs); i++ {
				if s.places.from == 0 {
					planes[i] = make([]float32, o.geography.size)
				}
				values := planes[i]
				copy(values[s.places.from:s.places.to], s.output(i)[plane*s.places.len():])
				if header, exists := o.header(o.outputs[i], s.position(plane)); exists && s.places.to == len(values) {
					encoders.Go(func() error {
						encoded, err := tiling.Encode(layout, values, tiling.Hint{})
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

// header identifies an output's plane as a field. There is none where the output only repeats or is absent.
func (o *outline) header(out output, at [planeAxes]int) (h field.Header, exists bool) {
	m, c, about := o.calendar.at(at[outerAxis], at[innerAxis]), out.column, o.describe(out)
	h.Variable = field.Variable{
		Name: out.name, LongName: out.longName, Units: out.units, Kind: out.kind, Statistic: cmp.Or(out.statistic, uncombinable),
		LevelType: about["level_type"], LevelUnits: about["level_units"], SingleLevel: !c.hasLevels(),
	}
	h.Key = field.Key{Run: m.run, Member: field.NoMember, Step: field.Step{Lead: m.lead, Period: max(0, o.calendar.periodOf(c, m))}}
	if o.analysis {
		h.Run, h.Lead = m.valid(), 0
	}
	if c.hasMembers() {
		h.Member = o.members[at[memberAxis]]
	}
	if c.hasLevels() {
		h.Level = o.levels[at[levelAxis]]
	}
	return h, (c.hasMembers() || at[memberAxis] == 0) && (c.hasLevels() || at[levelAxis] == 0) &&
		(o.calendar.over != nil || c.periods[m.first] != absent)
}
