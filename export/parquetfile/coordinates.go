package parquetfile

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// coordinates is a column that is kept as a dictionary, and stretches of rows that refer to it.
type coordinates[T cmp.Ordered] struct {
	kind[T]
	dictionary []T
	lookup     lookup[T]
	stretches  []stretch
	keptBytes  int
	// afterLate is the entry after the last one used of those that the lookup leaves out.
	afterLate int32
}

// kind is how a type of column is read from Arrow and written to Parquet.
type kind[T cmp.Ordered] struct {
	view func(a arrow.Array, from, to int) []T
	// keep detaches a value from the batch that it came in.
	keep func(T) (kept T, bytes int)
	// bound is a value as statistics hold it, and plain appends values as pages do.
	bound func(T) []byte
	plain func(dst []byte, values []T) []byte
}

// stretch is count rows that all have the dictionary's entry index. If climbs is set, they have the entries index,
// index+1 and so on instead, as longitudes do.
type stretch struct {
	index, count int32
	climbs       bool
}

const null = -1

func newNumbers[T int32 | int64 | float64]() column {
	return &coordinates[T]{kind: kind[T]{
		view:  func(a arrow.Array, from, to int) []T { return arrow.GetValues[T](a.Data(), 1)[from:to] },
		keep:  func(value T) (T, int) { return value, 0 },
		bound: func(value T) []byte { return arrow.GetBytes([]T{value}) },
		plain: func(dst []byte, values []T) []byte { return append(dst, arrow.GetBytes(values)...) },
	}}
}

func newTexts() column {
	return &coordinates[string]{kind: kind[string]{
		view: func(a arrow.Array, from, to int) []string {
			texts, _ := a.(*array.String)
			view := make([]string, to-from)
			for i := range view {
				view[i] = texts.Value(from + i)
			}
			return view
		},
		keep:  func(text string) (string, int) { return strings.Clone(text), len(text) },
		bound: func(text string) []byte { return []byte(text) },
		plain: func(dst []byte, texts []string) []byte {
			for _, text := range texts {
				dst = append(binary.LittleEndian.AppendUint32(dst, uint32(len(text))), text...)
			}
			return dst
		},
	}}
}

func (c *coordinates[T]) memory() int {
	return int(unsafe.Sizeof(*new(T)))*cap(c.dictionary) + 4*len(c.lookup) + c.keptBytes + int(unsafe.Sizeof(stretch{}))*cap(c.stretches)
}

func (c *coordinates[T]) append(a arrow.Array, from, to int) {
	for from < to {
		valid := a.IsValid(from)
		n := sameValidity(a, valid, from, to)
		if valid {
			c.appendValues(c.view(a, from, from+n))
		} else {
			c.push(stretch{index: null, count: int32(n)})
		}
		from += n
	}
}

func (c *coordinates[T]) appendValues(values []T) {
	for len(values) > 0 {
		index := c.index(values[0])
		next := stretch{index: index, count: int32(leadingRun(values))}
		if next.count == 1 {
			next.count += int32(commonPrefix(values[1:], c.dictionary[index+1:]))
			next.climbs = next.count > 1
		}
		end := index + 1
		if next.climbs {
			end = index + next.count
		}
		if end > maxLookupEntries {
			c.afterLate = end
		}
		c.push(next)
		values = values[next.count:]
	}
}

// index finds a value in the dictionary, or adds it.
func (c *coordinates[T]) index(value T) int32 {
	// A search is quicker and smaller than a table, of which there would be thousands with many partitions.
	const shortDictionary = 64
	if len(c.dictionary) < shortDictionary {
		if index := slices.Index(c.dictionary, value); index >= 0 {
			return int32(index)
		}
	} else if next := c.expected(value); next >= 0 {
		return next
	} else if index := c.lookup.findOrAdd(c.dictionary, value); index < len(c.dictionary) {
		return int32(index)
	}
	value, size := c.keep(value)
	c.dictionary, c.keptBytes = append(c.dictionary, value), c.keptBytes+size
	return int32(len(c.dictionary) - 1)
}

// expected looks for a value among the entries that the lookup leaves out, and returns -1 if it finds none. Each plane
// goes through the positions in the same order, so it tries only the entry after the last one used, and the first.
func (c *coordinates[T]) expected(value T) int32 {
	for _, index := range [...]int32{c.afterLate, maxLookupEntries} {
		if int(index) < len(c.dictionary) && c.dictionary[index] == value {
			return index
		}
	}
	return -1
}

// push adds a stretch, or lengthens the last one if it carries on from that.
func (c *coordinates[T]) push(next stretch) {
	if len(c.stretches) > 0 {
		last := &c.stretches[len(c.stretches)-1]
		mayClimb := last.index != null && (last.climbs || last.count == 1) && (next.climbs || next.count == 1)
		switch {
		case !last.climbs && !next.climbs && next.index == last.index:
			last.count += next.count
			return
		case mayClimb && next.index == last.index+last.count:
			last.count, last.climbs = last.count+next.count, true
			return
		}
	}
	c.stretches = append(c.stretches, next)
}

func (c *coordinates[T]) repeats(a arrow.Array, from, to int) int {
	last := c.stretches[len(c.stretches)-1]
	n := sameValidity(a, last.index != null, from, to)
	if last.index == null || n == 0 {
		return n
	}
	if last.climbs {
		last.index += last.count - 1
	}
	values := c.view(a, from, from+n)
	if values[0] != c.dictionary[last.index] {
		return 0
	}
	return leadingRun(values)
}

func (c *coordinates[T]) encode(w *chunkWriter) {
	if len(c.dictionary) > 0 {
		w.body = c.plain(w.body[:0], c.dictionary)
		w.writeDictionary(len(c.dictionary), w.body)
		w.setBounds(c.bound(slices.Min(c.dictionary)), c.bound(slices.Max(c.dictionary)))
	}
	var page, before []stretch
	for rest := c.stretches; len(rest) > 0; page, before = before, page {
		page, rest = takePage(page[:0], rest)
		if slices.Equal(page, before) {
			w.repeatPage()
		} else {
			c.writePage(w, page)
		}
	}
}

// takePage moves a page's worth of rows from the front of rest to page.
func takePage(page, rest []stretch) (_, _ []stretch) {
	for room := int32(pageRows); room > 0 && len(rest) > 0; {
		next := rest[0]
		if next.climbs && next.count > room && len(page) > 0 {
			break // pages of whole sequences are alike, and are encoded only once
		}
		next.count = min(next.count, room)
		page, room = append(page, next), room-next.count
		if rest[0].count -= next.count; rest[0].count == 0 {
			rest = rest[1:]
		} else if next.climbs {
			rest[0].index += next.count
		}
	}
	return page, rest
}

func (c *coordinates[T]) writePage(w *chunkWriter, stretches []stretch) {
	var p page
	var least, greatest T
	w.levels.reset(1)
	w.indexes.reset(indexWidth(len(c.dictionary)))
	for i, s := range stretches {
		first := p.rows == p.nulls
		if p.rows += int(s.count); s.index == null {
			p.nulls += int(s.count)
			w.levels.repeat(0, s.count)
			continue
		}
		w.levels.repeat(1, s.count)
		entries := c.dictionary[s.index : s.index+1]
		if s.climbs {
			entries = entries[:s.count]
			w.indexes.climb(s.index, s.count)
		} else {
			w.indexes.repeat(s.index, s.count)
		}
		if first {
			least, greatest = slices.Min(entries), slices.Max(entries)
		} else if s != stretches[i-1] {
			least, greatest = min(least, slices.Min(entries)), max(greatest, slices.Max(entries))
		}
	}
	if p.nulls < p.rows {
		p.least, p.greatest = c.bound(least), c.bound(greatest)
	}
	w.writeIndexPage(p)
}
