package exec

import (
	"context"

	"isotach/internal/small"
	"isotach/query/internal/stage"
)

// CountStored takes a slab of another program, and returns for each of its planes how many of this program's planes are
// stored there. That is 0 or 1, or with pooled the number of stored members. It reads only the catalogue.
func (p *Program) CountStored(ctx context.Context, of *Slab, pooled bool) ([]int, error) {
	s := &Slab{Axes: of.Axes, bands: of.bands, Places: of.Places}
	members := 1
	if pooled {
		members = len(p.Members)
		s.Axes[stage.MemberAxis] = small.Interval{To: members}
	}
	s.Present = make([]bool, s.Planes())
	for i := range p.groups {
		f, err := p.Prepare(&stage.Job{Ctx: ctx, Dry: true}, s, &p.groups[i])
		if err != nil {
			return nil, err
		}
		f.markPresent()
	}
	counts := make([]int, of.Planes())
	perRun := len(counts) / s.Axes[stage.OuterAxis].Len()
	for plane, present := range s.Present {
		if present {
			counts[plane/(perRun*members)*perRun+plane%perRun]++
		}
	}
	return counts, nil
}
