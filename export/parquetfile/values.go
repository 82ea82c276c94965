package parquetfile

import (
	"math"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
)

// values is a float32 column. It is held page by page, with NaN for null.
type values struct {
	pages [][]float32
	rows  int
}

var fullPages = sync.Pool{New: func() any { return new([pageRows]float32) }}

func (v *values) memory() int {
	if len(v.pages) == 0 {
		return 0
	}
	return arrow.Float32SizeBytes * (pageRows*(len(v.pages)-1) + cap(v.pages[len(v.pages)-1]))
}

func (v *values) repeats(arrow.Array, int, int) int { return 0 }

func (v *values) append(a arrow.Array, from, to int) {
	all := arrow.GetValues[float32](a.Data(), 1)
	for from < to {
		switch {
		case v.rows == 0: // there may be thousands of small row groups at once, so the first page grows
			v.pages = append(v.pages, nil)
		case v.rows%pageRows == 0:
			page, _ := fullPages.Get().(*[pageRows]float32)
			v.pages = append(v.pages, page[:0])
		}
		page := &v.pages[len(v.pages)-1]
		before, n := len(*page), min(to-from, pageRows-len(*page))
		*page = append(*page, all[from:from+n]...)
		if a.NullN() > 0 {
			for i, value := range (*page)[before:] {
				if !isNaN(value) && a.IsNull(from+i) {
					(*page)[before+i] = float32(math.NaN())
				}
			}
		}
		from, v.rows = from+n, v.rows+n
	}
}

func isNaN(value float32) bool { return value != value }

func (v *values) encode(w *chunkWriter) {
	d := &w.dictionary
	indexed := d.build(v.pages, v.rows)
	if indexed {
		w.writeDictionary(len(d.entries), arrow.GetBytes(d.entries))
	}
	width := 0
	whole := noBounds
	for i, rows := range v.pages {
		p, present, bounds := page{rows: len(rows)}, rows, boundsOf(rows)
		var indexes []int32
		if indexed {
			indexes = d.indexes[i*pageRows:][:len(rows)]
		}
		w.levels.reset(1)
		if bounds.hasNaN() {
			present, indexes = dropNulls(&w.levels, rows, indexes)
			p.nulls, bounds = len(rows)-len(present), boundsOf(present)
		} else {
			w.levels.repeat(1, int32(len(rows)))
		}
		if len(present) > 0 {
			p.least, p.greatest = bounds.bytes()
			whole = floatBounds{min(whole.least, bounds.least), max(whole.greatest, bounds.greatest)}
		}
		if indexed {
			if i%pagesPerTrial == 0 {
				width = w.bestWidth(indexes, len(d.entries))
			}
			w.indexes.reset(width)
			w.indexes.pack(indexes)
			w.writeIndexPage(p)
		} else {
			w.writePlainPage(p, arrow.GetBytes(present))
		}
		if i > 0 {
			fullPages.Put((*[pageRows]float32)(rows[:pageRows]))
		}
	}
	if whole != noBounds {
		w.setBounds(whole.bytes())
	}
}

const pagesPerTrial = 8

// bestWidth chooses the bit width of dictionary indexes by compressing a sample. Whole bytes are longer, but zstd
// compresses them better where some values are much more common than others, as with rain or cloud.
func (w *chunkWriter) bestWidth(indexes []int32, entries int) int {
	const sampleRows = 4096
	sample := indexes[max(0, len(indexes)-sampleRows)/2:][:min(len(indexes), sampleRows)]
	size := func(width int) int {
		w.indexes.reset(width)
		w.indexes.pack(sample)
		return len(w.compress(w.indexes.bytes()))
	}
	tight := indexWidth(entries)
	if loose := (tight + 7) &^ 7; loose != tight && len(sample) == sampleRows && size(loose) < size(tight)*15/16 {
		return loose
	}
	return tight
}

// dropNulls writes the definition levels of a page, and closes the gaps in its values and any indexes.
func dropNulls(levels *hybrid, rows []float32, indexes []int32) ([]float32, []int32) {
	kept := 0
	for from := 0; from < len(rows); {
		missing, to := isNaN(rows[from]), from+1
		for to < len(rows) && isNaN(rows[to]) == missing {
			to++
		}
		if missing {
			levels.repeat(0, int32(to-from))
		} else {
			levels.repeat(1, int32(to-from))
			if indexes != nil {
				copy(indexes[kept:], indexes[from:to])
			}
			kept += copy(rows[kept:], rows[from:to])
		}
		from = to
	}
	return rows[:kept], indexes[:min(kept, len(indexes))]
}

// floatBounds holds floats as integers of the same order, in which NaNs lie beyond the infinities.
type floatBounds struct{ least, greatest int32 }

var noBounds = floatBounds{math.MaxInt32, math.MinInt32}

// reorder turns the bits of a float into such an integer, and back.
func reorder(bits int32) int32 { return bits ^ int32(uint32(bits>>31)>>1) }

func boundsOf(values []float32) floatBounds {
	least, greatest := noBounds.least, noBounds.greatest
	for _, value := range arrow.GetData[int32](arrow.GetBytes(values)) {
		least, greatest = min(least, reorder(value)), max(greatest, reorder(value))
	}
	return floatBounds{least, greatest}
}

func (b floatBounds) hasNaN() bool {
	const infinity = 0x7f800000
	return b.greatest > infinity || b.least < ^infinity
}

// bytes encodes the bounds for Parquet's statistics, which want a zero as -0 in the minimum and +0 in the maximum.
func (b floatBounds) bytes() (least, greatest []byte) {
	const minusZero = -1
	if b.least == 0 {
		b.least = minusZero
	}
	if b.greatest == minusZero {
		b.greatest = 0
	}
	return arrow.GetBytes([]int32{reorder(b.least)}), arrow.GetBytes([]int32{reorder(b.greatest)})
}
