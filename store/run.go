package store

import (
	"cmp"
	"slices"
	"time"

	"isotach/field"
	"isotach/internal/small"
)

// Run describes a run of a dataset.
type Run struct {
	Time   field.Time
	Sealed bool
	// Pinned runs never expire.
	Pinned bool
	// Arrived is when its first field became available, and SealedAt when its seal did.
	Arrived, SealedAt time.Time
	// Stored is the time of the first commit to the run, whatever was said of its availability.
	Stored time.Time
	Fields int
	// Bytes counts all layouts, and replaced fields too.
	Bytes int64
}

// runEntry is what the catalogue knows of a run.
type runEntry struct {
	time   field.Time
	sealed bool
	pinned bool
	// whole is set if it lacked nothing when it was sealed, and has not grown since. accepted is set if it was
	// sealed as the model's new shape.
	whole, accepted bool
	// mapsDropped is set while the run has no map that the series layout could do without.
	mapsDropped bool
	// arrived and latest bound the times at which its fields became available.
	arrived, latest  moment
	sealedAt, stored moment
	fields           int
	bytes            int64

	members []field.Member // in order of arrival
	leads   []leadEntry    // ascending

	// unbuilt lists the variables that have gained fields since the series layout was last built, and
	// grown is the last commit that added any.
	unbuilt []variableID
	grown   int64

	// inventory, if set, saves reading the trees of a large run's fields to learn which there are.
	inventory []byte
}

// leadEntry says which members have any field at a lead.
type leadEntry struct {
	lead      field.Seconds
	announced int
	members   []byte // bit i stands for runEntry.members[i]
}

const (
	markOpen marks = 1 << iota
	markUnbuilt
)

var runSchema = &schema[runEntry]{
	leaf:  runsDocument,
	key:   func(r *runEntry) field.Key { return field.Key{Run: r.time} },
	marks: (*runEntry).marks,
	weight: func(r *runEntry) int {
		return 1 + (len(r.leads)+len(r.members)+len(r.unbuilt))/4 + len(r.inventory)/labelBytesPerWeight
	},
	code: (*runEntry).code,
}

func (r *runEntry) marks() marks {
	switch {
	case !r.sealed:
		return markOpen
	case len(r.unbuilt) > 0:
		return markUnbuilt
	}
	return 0
}

func (r *runEntry) code(c *coder) {
	c.run(&r.time)
	c.moment(&r.stored)
	c.moment(&r.arrived)
	c.moment(&r.latest)
	hasInventory := r.inventory != nil
	if c.flags(&r.sealed, &r.pinned, &r.mapsDropped, &r.whole, &r.accepted, &hasInventory); r.sealed {
		c.moment(&r.sealedAt)
	}
	number(c, &r.fields)
	number(c, &r.bytes)
	numbers(c, &r.members)
	var last field.Seconds
	list(c, &r.leads, func(l *leadEntry, c *coder) {
		difference(c, &l.lead, &last)
		number(c, &l.announced)
		c.bytes(&l.members)
	})
	numbers(c, &r.unbuilt)
	number(c, &r.grown)
	if hasInventory {
		c.bytes(&r.inventory)
	}
}

func (r *runEntry) describe() Run {
	run := Run{Time: r.time, Sealed: r.sealed, Pinned: r.pinned, Arrived: r.arrived.time(), Stored: r.stored.time(), Fields: r.fields, Bytes: r.bytes}
	if r.sealed {
		run.SealedAt = r.sealedAt.time()
	}
	return run
}

func (r *runEntry) clone() *runEntry {
	c := *r
	c.members, c.leads, c.unbuilt = slices.Clone(r.members), slices.Clone(r.leads), slices.Clone(r.unbuilt)
	for i := range c.leads {
		c.leads[i].members = slices.Clone(c.leads[i].members)
	}
	return &c
}

func (r *runEntry) findLead(lead field.Seconds) (int, bool) {
	return slices.BinarySearchFunc(r.leads, lead, func(l leadEntry, lead field.Seconds) int { return cmp.Compare(l.lead, lead) })
}

// note records that a commit gave a variable's field its current version.
func (r *runEntry) note(variable variableID, e *entry, commit int64) {
	if len(r.leads) == 0 {
		r.arrived, r.latest = e.available, e.available
	}
	r.arrived, r.latest, r.grown = min(r.arrived, e.available), max(r.latest, e.available), commit
	r.whole, r.inventory = false, nil
	if e.pieces == 0 {
		r.unbuilt, r.mapsDropped = small.Include(r.unbuilt, variable, cmp.Compare), false
	}

	i, found := r.findLead(e.key.Lead)
	if !found {
		r.leads = slices.Insert(r.leads, i, leadEntry{lead: e.key.Lead})
	}
	if e.key.Member == field.NoMember {
		return
	}
	bit := slices.Index(r.members, e.key.Member)
	if bit < 0 {
		bit, r.members = len(r.members), append(r.members, e.key.Member)
	}
	lead := &r.leads[i]
	for len(lead.members) <= bit/8 {
		lead.members = append(lead.members, 0)
	}
	lead.members[bit/8] |= 1 << (bit % 8)
	lead.announced = max(lead.announced, e.ensembleSize)
}

// seal seals the run. The seal cannot be available before all that it vouches for.
func (r *runEntry) seal(available moment) { r.sealed, r.sealedAt = true, max(available, r.latest) }

// takeSeal seals the run as another store has sealed it.
func (r *runEntry) takeSeal(theirs *runEntry) {
	r.sealed, r.sealedAt, r.whole, r.accepted = true, theirs.sealedAt, theirs.whole, theirs.accepted
}

// lastLead is 0 for a run without fields.
func (r *runEntry) lastLead() field.Seconds {
	if len(r.leads) == 0 {
		return 0
	}
	return r.leads[len(r.leads)-1].lead
}
