package store

import (
	"cmp"
	"slices"
	"time"

	"isotach/field"
	"isotach/internal/small"
	"isotach/store/internal/catalog"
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
	// mapsDropped is set once expiry has dropped every map that is also in the series layout, until the run changes again.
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
	markOpen catalog.Marks = 1 << iota
	markUnbuilt
)

var runSchema = &catalog.Schema[runEntry]{
	Leaf:  catalog.RunsDocument,
	Key:   func(r *runEntry) field.Key { return field.Key{Run: r.time} },
	Marks: (*runEntry).marks,
	Weight: func(r *runEntry) int {
		return 1 + (len(r.leads)+len(r.members)+len(r.unbuilt))/4 + len(r.inventory)/labelBytesPerWeight
	},
	Code: (*runEntry).code,
}

func (r *runEntry) marks() catalog.Marks {
	switch {
	case !r.sealed:
		return markOpen
	case len(r.unbuilt) > 0:
		return markUnbuilt
	}
	return 0
}

func (r *runEntry) code(c *catalog.Coder) {
	c.Run(&r.time)
	c.Moment(&r.stored)
	c.Moment(&r.arrived)
	c.Moment(&r.latest)
	hasInventory := r.inventory != nil
	if c.Flags(&r.sealed, &r.pinned, &r.mapsDropped, &r.whole, &r.accepted, &hasInventory); r.sealed {
		c.Moment(&r.sealedAt)
	}
	catalog.Number(c, &r.fields)
	catalog.Number(c, &r.bytes)
	catalog.Numbers(c, &r.members)
	var last field.Seconds
	catalog.List(c, &r.leads, func(l *leadEntry, c *catalog.Coder) {
		catalog.Difference(c, &l.lead, &last)
		catalog.Number(c, &l.announced)
		c.Bytes(&l.members)
	})
	catalog.Numbers(c, &r.unbuilt)
	catalog.Number(c, &r.grown)
	if hasInventory {
		c.Bytes(&r.inventory)
	}
}

func (r *runEntry) describe() Run {
	run := Run{Time: r.time, Sealed: r.sealed, Pinned: r.pinned, Arrived: r.arrived.Time(), Stored: r.stored.Time(), Fields: r.fields, Bytes: r.bytes}
	if r.sealed {
		run.SealedAt = r.sealedAt.Time()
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

// seal seals the run. The seal becomes available no earlier than the run's last field.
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
