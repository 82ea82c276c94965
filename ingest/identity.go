package ingest

import (
	"cmp"
	"fmt"
	"strings"

	"isotach/fault"
	"isotach/field"
	"isotach/grid"
)

// Split says whether the producing centre and the grid are added to variables' full names. They are added to all variables,
// not only to those that clash, so that a name does not depend on the rest of the input or on its order.
type Split struct{ Centre, Grid bool }

// identities refuses fields that would give one variable two grids or two producers within a run.
type identities struct {
	split  Split
	firsts map[holding]first
}

type holding struct {
	variable string
	run      field.Time
}

type first struct {
	grid                   grid.ID
	what, producer, origin string
}

// admit calls add with the header under which a field is to be stored, unless it would be mixed with others.
func (s *identities) admit(h field.Header, g *grid.Grid, producer string, add func(field.Header) error) error {
	if s.split.Centre {
		qualify(&h.Variable, strings.ReplaceAll(cmp.Or(producer, "no_centre"), " ", ""))
	}
	if s.split.Grid {
		qualify(&h.Variable, fmt.Sprintf("grid%dx%d_%.6s", g.Cols(), g.Rows(), g.ID()))
	}
	key := holding{h.Variable.FullName(), h.Run}
	earlier, isSeen := s.firsts[key]
	switch {
	case isSeen && earlier.producer != producer && earlier.producer != "" && producer != "":
		return mixed(h, "centre", producer, earlier.producer, earlier.origin)
	case isSeen && earlier.grid != g.ID():
		return mixed(h, "grid", g.String(), earlier.what, earlier.origin)
	}
	if err := add(h); err != nil {
		return err
	}
	if !isSeen {
		s.firsts[key] = first{g.ID(), g.String(), producer, h.Origin}
	}
	return nil
}

func qualify(v *field.Variable, word string) {
	v.Qualifier = strings.TrimPrefix(v.Qualifier+"_"+word, "_")
	if v.Codes != "" {
		v.Codes += "/" + word
	}
}

func mixed(h field.Header, what, here, there, origin string) error {
	more := ""
	if what == "grid" {
		more = ". A nest that moves needs --analysis"
	}
	return fault.Conflict.Errorf("the input mixes %ss: %s of run %s has %s here, but %s in %s. Put each in a dataset of its own, or name the variables apart with --split %s%s",
		what, h.Variable.FullName(), h.Run, here, there, origin, what, more)
}
