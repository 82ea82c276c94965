package store

import (
	"slices"

	"isotach/field"
	"isotach/store/internal/catalog"
	"isotach/tiling"
)

// entry is what the catalogue knows of a field.
type entry struct {
	key          field.Key
	grid         Blob
	ensembleSize int
	alongGrid    bool
	hybrid       *field.Hybrid
	version
	replaced []version // oldest first
}

// version is one set of values that a field has had.
type version struct {
	coding    tiling.Coding
	digest    [16]byte
	available moment
	tiles     Blob // of the map layout
	bytes     int64
	series    placement
	// units are those of the values, where they differ from the variable's.
	units string
	parcel
}

// placement is a version's place in the series layout.
type placement struct {
	// segment is the segment's document, which its tiles follow. It is zero if there is no place yet.
	segment    Blob
	stack, row int32
	// times is how many times the segment spans, and bytes this field's share of its size.
	times int32
	bytes int64
}

// labelBytesPerWeight is about the size of a field's entry, so a label of that many bytes weighs as much in a leaf.
const labelBytesPerWeight = 64

var fieldSchema = &catalog.Schema[entry]{
	Leaf:   catalog.FieldsDocument,
	Key:    func(e *entry) field.Key { return e.key },
	Marks:  (*entry).marks,
	Weight: func(e *entry) int { return 1 + len(e.replaced) + len(e.label)/labelBytesPerWeight },
	Code:   (*entry).code,
}

func (e *entry) code(c *catalog.Coder) {
	c.Key(&e.key)
	c.Blob(&e.grid)
	catalog.Number(c, &e.ensembleSize)
	ownUnits := e.units != "" || slices.ContainsFunc(e.replaced, func(v version) bool { return v.units != "" })
	isHybrid := e.hybrid != nil
	if c.Flags(&e.alongGrid, &ownUnits, &isHybrid); isHybrid {
		codeHybrid(c, &e.hybrid)
	}
	e.version.code(c)
	catalog.List(c, &e.replaced, (*version).code)
	if ownUnits {
		for v := range e.versions {
			c.Text(&v.units)
		}
	}
}

func codeHybrid(c *catalog.Coder, h **field.Hybrid) {
	catalog.Set(c, h, new(field.Hybrid))
	c.Float(&(*h).A)
	c.Float(&(*h).B)
	c.Flags(&(*h).IsHeight)
}

// learns reports whether h has hybrid-level coefficients that the entry lacks, or that differ from its own.
func (e *entry) learns(h *field.Hybrid) bool { return h != nil && (e.hybrid == nil || *e.hybrid != *h) }

func (v *version) code(c *catalog.Coder) {
	c.Coding(&v.coding)
	c.Digest(&v.digest)
	c.Moment(&v.available)
	c.Blob(&v.tiles)
	catalog.Number(c, &v.bytes)
	if c.Blob(&v.series.segment); !v.series.segment.IsZero() {
		catalog.Number(c, &v.series.stack)
		catalog.Number(c, &v.series.row)
		catalog.Number(c, &v.series.times)
		catalog.Number(c, &v.series.bytes)
	}
	v.parcel.code(c)
}

// versions yields the replaced versions, oldest first, and then the current one.
func (e *entry) versions(yield func(*version) bool) {
	for i := range e.replaced {
		if !yield(&e.replaced[i]) {
			return
		}
	}
	yield(&e.version)
}

// clone returns an entry whose versions may be changed.
func (e *entry) clone() entry {
	c := *e
	c.replaced = slices.Clone(e.replaced)
	return c
}

// equal reports whether two entries, which may be nil, say the same.
func (e *entry) equal(other *entry) bool {
	if e == nil || other == nil {
		return e == other
	}
	return e.key == other.key && e.grid == other.grid && !e.learns(other.hybrid) && !other.learns(e.hybrid) && e.version == other.version && slices.Equal(e.replaced, other.replaced)
}

// count returns how many fields, reports or files the entry stands for, which is 0 for nil.
func (e *entry) count() (n int) {
	if e == nil {
		return 0
	}
	for v := range e.versions {
		n += v.adds
	}
	return max(n, 1)
}

// size returns the bytes that all versions take in all layouts, which is 0 for nil.
func (e *entry) size() (bytes int64) {
	if e == nil {
		return 0
	}
	for v := range e.versions {
		bytes += v.bytes + v.series.bytes
	}
	return bytes
}

// replace makes next the current version.
func (e *entry) replace(next version) {
	old := e.version
	if old.inMapLayout() {
		// Otherwise it would keep its segment alive after the other rows have moved to a larger one.
		old.series = placement{}
	}
	e.replaced, e.version = append(slices.Clip(e.replaced), old), next
}

// setMap points a version at other map tiles of the same values. If their coding differs, the version loses its place in
// a segment, which was built with the old coding.
func (v *version) setMap(coding tiling.Coding, tiles Blob, bytes int64) {
	if coding != v.coding {
		v.series = placement{}
	}
	v.coding, v.tiles, v.bytes = coding, tiles, bytes
}

func (v *version) constant() bool {
	_, constant := v.coding.Constant()
	return constant && v.pieces == 0
}

func (v *version) inMapLayout() bool { return !v.tiles.IsZero() || v.constant() }
