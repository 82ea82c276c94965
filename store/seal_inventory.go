package store

import (
	"cmp"
	"context"
	"slices"
	"sort"

	"isotach/field"
	"isotach/store/internal/catalog"
	"isotach/store/inventory"
)

const (
	// inventoriedFrom is the number of fields from which a run's entry keeps its inventory. Smaller runs are quickly
	// read from the trees of their fields, and are so many that their entries must stay small.
	inventoriedFrom = 500
	// rememberedBytes bounds the inventories that are kept for judging the next runs.
	rememberedBytes = 16 << 20
)

// inventoryOf returns what a run holds, with the fields that are arriving.
func (e *examiner) inventoryOf(ctx context.Context, t field.Time) (inventory.Run, error) {
	if run, ok := e.inventories[t]; ok {
		return run, nil
	}
	held, err := e.storedRuns.Find(ctx, field.Key{Run: t})
	if err != nil {
		return nil, err
	}
	var run inventory.Run
	if held != nil {
		if run, err = e.storedIn(ctx, held); err != nil {
			return nil, err
		}
	}
	if added := e.arrivingIn(t); run == nil {
		run = added
	} else if added != nil {
		run = inventory.Union(run, added)
	}
	if e.remembered > rememberedBytes {
		e.inventories, e.remembered = map[field.Time]inventory.Run{}, 0
	}
	e.inventories[t], e.remembered = run, e.remembered+run.Memory()
	return run, nil
}

func (e *examiner) arrivingIn(t field.Time) (run inventory.Run) {
	var keys []field.Key
	for v, fields := range e.arriving {
		announced := 0
		keys = keys[:0]
		for i := sort.Search(len(fields), func(i int) bool { return fields[i].key.Run >= t }); i < len(fields) && fields[i].key.Run == t; i++ {
			keys, announced = append(keys, fields[i].key), max(announced, int(fields[i].announced))
		}
		if len(keys) > 0 {
			run = append(run, inventory.Of(v.FullName(), announced, keys))
		}
	}
	run.Sort()
	return run
}

// storedIn returns what a run of the snapshot holds, under the names that the change gives its variables.
func (e *examiner) storedIn(ctx context.Context, r *runEntry) (run inventory.Run, _ error) {
	stored := storedInventory{variables: &e.catalogue.variables}
	if r.inventory != nil && catalog.Decode(r.inventory, stored.code) == nil && stored.fields == r.fields {
		stored.run.Sort()
		return stored.run, nil
	}
	var keys []field.Key
	for _, v := range e.snapshot.variables.all {
		announced := 0
		keys = keys[:0]
		for f, err := range e.snapshot.fieldTree(v).Scan(ctx, catalog.Span{From: r.time, To: r.time}) {
			if err != nil {
				return nil, err
			}
			keys, announced = append(keys, f.key), max(announced, f.ensembleSize)
		}
		if len(keys) > 0 {
			run = append(run, inventory.Of(stored.variables.byID(v.id).FullName(), announced, keys))
		}
	}
	run.Sort()
	return run, nil
}

// storeInventory puts the inventory into the entry of a large run that is being edited. It does nothing if r is nil.
func (e *examiner) storeInventory(ctx context.Context, r *runEntry) error {
	if r == nil || r.inventory != nil || r.fields < inventoriedFrom || e.catalogue.settings.Holds != "" {
		return nil
	}
	run, err := e.inventoryOf(ctx, r.time)
	if err == nil {
		r.inventory, err = catalog.Encode((&storedInventory{&e.catalogue.variables, r.fields, run}).code)
	}
	return unlessDamaged(err)
}

// storedInventory is the form in which a run's entry keeps its inventory.
type storedInventory struct {
	variables *variableTable
	// fields is the run's number of fields when the inventory was made. If that has changed, the inventory is out of date.
	fields int
	run    inventory.Run
}

func (s *storedInventory) code(c *catalog.Coder) {
	var members axisCoder[field.Member]
	var levels axisCoder[field.Level]
	var steps axisCoder[field.Step]
	catalog.Number(c, &s.fields)
	catalog.List(c, (*[]*inventory.Variable)(&s.run), func(at **inventory.Variable, c *catalog.Coder) {
		catalog.Set(c, at, new(inventory.Variable))
		v := *at
		s.codeName(c, &v.Name)
		catalog.Number(c, &v.Announced)
		members.code(c, &v.Members, func(m *field.Member, c *catalog.Coder) { catalog.Number(c, m) })
		levels.code(c, &v.Levels, codeLevel)
		steps.code(c, &v.Steps, func(step *field.Step, c *catalog.Coder) {
			catalog.Number(c, &step.Lead)
			catalog.Number(c, &step.Period)
		})
		codeHeld(c, v)
	})
}

func (s *storedInventory) codeName(c *catalog.Coder, name *string) {
	var id variableID
	if !c.Reading {
		id = s.variables.byName[*name].id
	}
	catalog.Number(c, &id)
	if v := s.variables.byID(id); v != nil {
		catalog.Set(c, name, v.FullName())
	} else {
		c.Fail(catalog.ErrMalformed)
	}
}

func codeLevel(level *field.Level, c *catalog.Coder) {
	c.Float(&level.Value)
	if c.Flags(&level.Layer); level.Layer {
		c.Float(&level.To)
	}
}

// axisCoder spells each axis out once, as most variables share theirs.
type axisCoder[T comparable] struct{ known [][]T }

func (a *axisCoder[T]) code(c *catalog.Coder, axis *[]T, each func(*T, *catalog.Coder)) {
	n := 1 + slices.IndexFunc(a.known, func(known []T) bool { return slices.Equal(known, *axis) })
	switch catalog.Number(c, &n); {
	case n == 0:
		catalog.List(c, axis, each)
		a.known = append(a.known, *axis)
	case n < 0 || n > len(a.known):
		c.Fail(catalog.ErrMalformed)
	default:
		catalog.Set(c, axis, a.known[n-1])
	}
}

// codeHeld codes v.Held as the positions at which it flips, starting from true: true, false, false, true becomes 1, 3.
func codeHeld(c *catalog.Coder, v *inventory.Variable) {
	var flips []int
	for cell, held := range v.Held {
		if held != (len(flips)%2 == 0) {
			flips = append(flips, cell)
		}
	}
	if catalog.Numbers(c, &flips); !c.Reading || flips == nil {
		return
	}
	if !slices.IsSortedFunc(flips, cmp.Compare) || flips[0] < 0 || flips[len(flips)-1] >= v.Cells() {
		c.Fail(catalog.ErrMalformed)
		return
	}
	v.Held = make([]bool, v.Cells())
	passed := 0
	for cell := range v.Held {
		if passed < len(flips) && flips[passed] == cell {
			passed++
		}
		v.Held[cell] = passed%2 == 0
	}
}
