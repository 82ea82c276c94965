package query

import (
	"context"
	"strings"

	"isotach/fault"
	"isotach/field"
	"isotach/grid"
	"isotach/store"
)

// weightField is a field, such as population or land fraction, by which the cells of areas count.
type weightField struct {
	source *source
	grid   *grid.Grid
	field  *store.Field
}

// splitWeights reads "variable" or "dataset/variable".
func splitWeights(text string) (dataset, variable string) {
	if dataset, variable, ok := strings.Cut(text, "/"); ok {
		return dataset, variable
	}
	return "", text
}

// findWeightField takes a variable's first field in the newest run that has it.
func findWeightField(ctx context.Context, v *view, name string) (*weightField, error) {
	s, err := v.source(name)
	if err != nil {
		return nil, err
	}
	holding, err := s.newestBy(ctx, field.MaxTime)
	switch {
	case err != nil:
		return nil, err
	case holding == nil:
		return nil, fault.NotFound.Errorf("no run of dataset %q has %s", v.Name(), s.fullName)
	case len(holding.Levels) > 1:
		return nil, fault.Invalid.Errorf("%s has %d levels, and a weight field has one", s.fullName, len(holding.Levels))
	}
	var first *store.Field
	for member := 0; first == nil; member++ { // some member has each step
		first = holding.Field(member, 0, 0)
	}
	return &weightField{s, holding.Grid, first}, nil
}

// apply multiplies the chunks' shares by the field. A cell with a missing weight does not count.
func (f *weightField) apply(ctx context.Context, g *grid.Grid, chunks []chunk) error {
	if !sameGrid(g, f.grid) {
		return fault.Invalid.Errorf("%s is on another grid (%s) than the data (%s)", f.source.fullName, f.grid, g)
	}
	f.source.view.CountRead(&store.Visit{}, f.field.Run)
	w := newWorker(ctx)
	defer w.recycle()
	feed := &feed{input: input{source: f.source, units: f.source.Units}, sampling: newListed(g, chunks), fields: []*store.Field{f.field}}
	feed.chooseLayouts("", 1)
	if err := feed.findConversions(); err != nil {
		return err
	}
	for i := range chunks {
		values, err := w.read(w.reader(0), feed, &chunks[i])
		if err != nil {
			return err
		}
		feed.convert(values, chunks[i].values())
		for _, s := range chunks[i].shares {
			for k, weight := range values[s.first : s.first+len(s.weights)] {
				switch {
				case s.weights[k] == 0 || isMissing(weight):
					s.weights[k] = 0
				case weight < 0:
					return fault.Invalid.Errorf("%s has the negative value %g inside an area", f.source.fullName, weight)
				default:
					s.weights[k] *= weight
				}
			}
		}
	}
	return nil
}
