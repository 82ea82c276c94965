package store

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"

	"isotach/fault"
	"isotach/store/inventory"
)

// Expectation is one part of a declaration of what a whole run holds.
type Expectation = inventory.Expectation

// Declaring says how a dataset's declaration changes. The zero value takes it away.
type Declaring struct {
	Expected []Expectation `json:"expected,omitempty"`
	// Add keeps the parts that are there. Without new ones, it only asks what they are.
	Add bool `json:"add,omitempty"`
}

// Declared is a dataset's declaration, and the state in which it left the runs after the latest sealed one.
type Declared struct {
	Expected []Expectation `json:"expected"`
	Runs     []RunOutcome  `json:"runs"`
}

// Expect declares what a whole run of a dataset holds, and makes the dataset if need be. It seals the runs after the
// latest sealed one that the declaration makes whole, so call BuildSeries afterwards.
func (s *Store) Expect(ctx context.Context, name string, wanted Declaring) (declared Declared, _ error) {
	if len(wanted.Expected) == 0 {
		snapshot, err := s.Snapshot(ctx, name, 0)
		if err != nil {
			return Declared{}, err
		}
		if wanted.Add {
			return Declared{append([]Expectation{}, snapshot.settings.Expected...), []RunOutcome{}}, nil
		}
	}
	w, err := s.Begin(ctx, name, WriteOptions{})
	if err != nil {
		return Declared{}, err
	}
	_, err = w.commitChange(ctx, nil, func(c *change) (_ Receipt, err error) {
		declared, err = c.declare(ctx, wanted)
		return Receipt{}, err
	})
	if err != nil {
		return Declared{}, errors.Join(err, w.Abort(ctx))
	}
	return declared, nil
}

func (c *change) declare(ctx context.Context, wanted Declaring) (Declared, error) {
	if kind := c.base.Kind(); kind != Grids {
		return Declared{}, fault.Invalid.Keyf("dataset", "dataset %q holds %s, and only grids have runs that can be whole", c.base.name, kind)
	}
	s, expected := &c.next.settings, []Expectation{}
	if wanted.Add {
		// A part that is given again moves to the end, so that repeating the call changes nothing.
		expected = slices.DeleteFunc(append(expected, s.Expected...), func(old Expectation) bool {
			return slices.ContainsFunc(wanted.Expected, func(e Expectation) bool { return e.String() == old.String() })
		})
	}
	expected = append(expected, wanted.Expected...)
	if _, err := inventory.Declare(expected); err != nil {
		return Declared{}, err
	}
	c.dirty = len(expected)+len(s.Expected) > 0 && !reflect.DeepEqual(expected, s.Expected)
	s.Expected, s.Layouts = expected, cmp.Or(s.Layouts, Layouts{Map: true, Series: true})
	released, err := c.newSealer(&WriteOptions{}, nil).release(ctx, c.base.newExaminer(&c.base.catalogue))
	return Declared{expected, append([]RunOutcome{}, released...)}, err
}
