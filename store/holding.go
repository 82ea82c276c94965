package store

import (
	"cmp"
	"slices"
	"time"

	"isotach/fault"
	"isotach/field"
	"isotach/grid"
	"isotach/internal/small"
	"isotach/tiling"
)

// Holding is one variable in one run. It is shared, and must not be changed.
type Holding struct {
	Run    field.Time
	Grid   *grid.Grid
	Layout tiling.Map
	// AlongGrid is as in field.Header.
	AlongGrid bool
	// EnsembleSize is the greatest number of members that its sources announced, or 0.
	EnsembleSize int
	// Each axis ascends. Without members or levels, it holds NoMember or the zero Level.
	Members []field.Member
	Levels  []field.Level
	Steps   []field.Step

	cells []*Field
	// versions has each field's versions together, oldest first; earliest and latest bound their availability.
	versions         []Field
	earliest, latest time.Time
}

// Field says where the values of a field are.
type Field struct {
	field.Key
	Coding    tiling.Coding
	Available time.Time
	// Units are those of the values, where they differ from the variable's.
	Units string
	// Hybrid is as in field.Header.
	Hybrid *field.Hybrid
	// Map is zero for a constant field, and once the map layout has been dropped.
	Map      Blob
	MapBytes int64
	// Series is nil until the field is in the series layout.
	Series     *Segment
	Stack, Row int32
}

// Field returns a field by its indexes on the axes, or nil for a gap.
func (h *Holding) Field(member, level, step int) *Field {
	return h.cells[(member*len(h.Levels)+level)*len(h.Steps)+step]
}

// AsOf returns the holding as it was known at a time: of each field, the last version that was available
// by then. It returns nil if there is none.
func (h *Holding) AsOf(t time.Time) *Holding {
	switch {
	case !t.Before(h.latest):
		return h
	case t.Before(h.earliest):
		return nil
	}
	then := &Holding{Run: h.Run, Grid: h.Grid, AlongGrid: h.AlongGrid, Layout: h.Layout, EnsembleSize: h.EnsembleSize}
	for i := range h.versions {
		if !h.versions[i].Available.After(t) {
			then.versions = append(then.versions, h.versions[i])
		}
	}
	_ = then.arrange(h) // it is no larger than h
	return then
}

// arrange fills in a holding's axes and cells from its versions. If like has the same members, levels and steps, the two
// share their axes to save memory.
func (h *Holding) arrange(like *Holding) error {
	h.earliest, h.latest = h.versions[0].Available, h.versions[0].Available
	alike := len(h.versions) == len(like.versions)
	for i := range h.versions {
		f := &h.versions[i]
		alike = alike && f.Step == like.versions[i].Step && f.Level == like.versions[i].Level && f.Member == like.versions[i].Member
		if f.Available.Before(h.earliest) {
			h.earliest = f.Available
		}
		if f.Available.After(h.latest) {
			h.latest = f.Available
		}
	}
	if alike {
		h.Members, h.Levels, h.Steps = like.Members, like.Levels, like.Steps
	} else {
		h.findAxes()
	}
	err := h.checkSize()
	if err == nil {
		h.fillCells()
	}
	return err
}

func (h *Holding) findAxes() {
	for i := range h.versions {
		f := &h.versions[i]
		h.Members = small.Include(h.Members, f.Member, cmp.Compare)
		h.Levels = small.Include(h.Levels, f.Level, field.Level.Compare)
		h.Steps = small.Include(h.Steps, f.Step, field.Step.Compare)
	}
}

// maxCells bounds members x levels x steps, which only a holding that is nearly all gaps can reach.
const maxCells = 1 << 26

func (h *Holding) checkSize() error {
	if float64(len(h.Members))*float64(len(h.Levels))*float64(len(h.Steps)) > maxCells {
		return fault.TooLarge.Errorf("a variable of run %s has %d members, %d levels and %d steps, which makes more than %d combinations",
			h.Run, len(h.Members), len(h.Levels), len(h.Steps), maxCells)
	}
	return nil
}

func (h *Holding) fillCells() {
	h.cells = make([]*Field, len(h.Members)*len(h.Levels)*len(h.Steps))
	for i := range h.versions {
		f := &h.versions[i]
		member, _ := slices.BinarySearch(h.Members, f.Member)
		level, _ := slices.BinarySearchFunc(h.Levels, f.Level, field.Level.Compare)
		step, _ := slices.BinarySearchFunc(h.Steps, f.Step, field.Step.Compare)
		h.cells[(member*len(h.Levels)+level)*len(h.Steps)+step] = f
	}
}
