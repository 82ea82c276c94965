package result

import (
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"isotach/internal/buffer"
	"isotach/internal/small"
)

// This file builds the columns of a table's batch.

// perPart builds a buffer, having write fill the rows of each part.
func perPart[T arrow.FixedWidthType](r *rows, write func(dst []T, part *planePart)) *memory.Buffer {
	values := buffer.New(r.count * int(unsafe.Sizeof(*new(T))))
	dst := arrow.GetData[T](values.Bytes())
	for i := range r.parts {
		n := r.parts[i].places.Len()
		write(dst[:n], &r.parts[i])
		dst = dst[n:]
	}
	return values
}

// validity is a bitmap that is only made once there is a null.
type validity struct {
	bitmap *memory.Buffer
	nulls  int
}

func (v *validity) clear(rows, first, n int) {
	if v.bitmap == nil {
		v.bitmap = buffer.New(int(bitutil.BytesForBits(int64(rows))))
		small.Fill(v.bitmap.Bytes(), 0xff)
	}
	if v.nulls += n; n == 1 {
		bitutil.ClearBit(v.bitmap.Bytes(), first)
	} else {
		bitutil.SetBitsTo(v.bitmap.Bytes(), int64(first), int64(n), false)
	}
}

func perPlane[T arrow.FixedWidthType](r *rows, kind arrow.DataType, of func(*rows, *planePart) (T, bool)) arrow.ArrayData {
	var valid validity
	done := 0
	values := perPart(r, func(dst []T, part *planePart) {
		value, present := of(r, part)
		if small.Fill(dst, value); !present {
			valid.clear(r.count, done, len(dst))
		}
		done += len(dst)
	})
	return buffer.NewData(kind, r.count, valid.nulls, valid.bitmap, values)
}

func (r *rows) values(output int) arrow.ArrayData {
	all, places := r.slab.Output(output), r.slab.Places
	values := perPart(r, func(dst []float32, part *planePart) {
		copy(dst, all[part.plane*places.Len()+part.places.From-places.From:])
	})
	return buffer.Nullable(values)
}

func (r *rows) placeNumbers() arrow.ArrayData {
	return buffer.NewData(arrow.PrimitiveTypes.Int32, r.count, 0, nil, perPart(r, func(dst []int32, part *planePart) {
		for i := range dst {
			dst[i] = int32(part.places.From + i)
		}
	}))
}

func (r *rows) lats() arrow.ArrayData {
	if r.Places.IsWarped() {
		r.spareLons = buffer.New(r.count * arrow.Float64SizeBytes)
		lons := arrow.GetData[float64](r.spareLons.Bytes())
		return buffer.NewData(float64Type, r.count, 0, nil, perPart(r, func(lats []float64, part *planePart) {
			r.Places.Positions(lats, lons, part.places.From)
			lons = lons[len(lats):]
		}))
	}
	return r.coordinates(r.Places.Lats, func(dst []float64, row, _ int) { small.Fill(dst, r.Places.Lats[row]) })
}

func (r *rows) lons() arrow.ArrayData {
	if r.Places.IsWarped() {
		return buffer.NewData(float64Type, r.count, 0, nil, r.spareLons)
	}
	return r.coordinates(r.Places.Lons, func(dst []float64, _, col int) { copy(dst, r.Places.Lons[col:]) })
}

// coordinates copies those of points, or has alongRow write those of each row of a map.
func (r *rows) coordinates(ofPoints []float64, alongRow func(dst []float64, row, col int)) arrow.ArrayData {
	return buffer.NewData(float64Type, r.count, 0, nil, perPart(r, func(dst []float64, part *planePart) {
		if !r.Places.IsMap() {
			copy(dst, ofPoints[part.places.From:])
			return
		}
		width := len(r.Places.Lons)
		for row, col := part.places.From/width, part.places.From%width; len(dst) > 0; row, col = row+1, 0 {
			n := min(len(dst), width-col)
			alongRow(dst[:n], row, col)
			dst = dst[n:]
		}
	}))
}

func (r *rows) texts(of func(part *planePart, place int) string) arrow.ArrayData {
	offsets := make([]int32, 1, r.count+1)
	var letters []byte
	for i, part := range r.parts {
		for place := part.places.From; place < part.places.To; place++ {
			letters = append(letters, of(&r.parts[i], place)...)
			offsets = append(offsets, int32(len(letters)))
		}
	}
	return buffer.NewData(arrow.BinaryTypes.String, r.count, 0, nil, memory.NewBufferBytes(arrow.GetBytes(offsets)), memory.NewBufferBytes(letters))
}
