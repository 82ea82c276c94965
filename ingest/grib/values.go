package grib

import (
	"math"
	"math/bits"
	"slices"
	"unsafe"

	"isotach/fault"
	"isotach/ingest/grib/ccsds"
	"isotach/tiling"
)

// values returns the field in the grid's order.
func (d *Decoder) values(m message, shape *layout, hint tiling.Hint) ([]float32, error) {
	points, cells := shape.points, shape.rows*shape.cols
	if indicator, ok := m.Lookup("bitMapIndicator"); ok && m.edition == 2 && indicator != ownBitmap && indicator != noBitmap {
		return nil, fault.Unsupported.Errorf("it uses its centre's predefined bitmap %d, which the file does not hold", indicator)
	}
	if size, coded := m.Size("values"), m.Size("codedValues"); size != points || coded > points {
		return nil, damaged("it has %d values for a grid of %d x %d", max(size, coded), shape.cols, shape.rows)
	}
	var sections [][]byte
	if m.edition == 2 {
		fields, err := edition2Fields(m.data)
		if err != nil {
			return nil, err
		}
		sections = fields[0].pieces
		if err := checkBitmap(m, sections[bitmapSection], points); err != nil {
			return nil, err
		}
	}
	// The scratch holds the field as float64, and later as float32 in both orders.
	room := max(points, (points+cells+1)/2)
	d.scratch = slices.Grow(d.scratch[:0], room)[:points]
	narrow := unsafe.Slice((*float32)(unsafe.Pointer(&d.scratch[0])), points+cells)
	values := narrow[:points]

	if format := ccsdsFormat(m); format.IsSupported() {
		if err := d.unpackCCSDS(m, sections, format, hint, values); err != nil {
			return nil, err
		}
	} else {
		// As float64, since ecCodes' float32 results differ for some packings.
		if m.Values(d.scratch); m.Err() != nil {
			return nil, m.Err()
		}
		for i, value := range d.scratch {
			values[i] = float32(value)
		}
	}
	return shape.arrange(values, narrow[points:]), nil
}

// checkBitmap refuses a bitmap that marks another number of cells than there are values. With too many values, ecCodes
// would silently put them in the wrong cells.
func checkBitmap(m message, section []byte, points int) error {
	if width, ok := m.Lookup("bitsPerValue"); section[5] != ownBitmap || ok && width == 0 && m.Size("codedValues") > 0 { // all values are alike
		return nil
	}
	bitmap, marked := section[6:], 0
	for i, marks := range bitmap[:min(len(bitmap), (points+7)/8)] {
		marked += bits.OnesCount8(marks >> max(0, 8*i+8-points))
	}
	if coded := m.Size("codedValues"); 8*len(bitmap) < points || marked != coded {
		return damaged("its bitmap marks %d cells, and it has %d values", marked, coded)
	}
	return nil
}

// ccsdsFormat is zero for other packings.
func ccsdsFormat(m message) ccsds.Format {
	if m.edition != 2 || !m.Has("ccsdsFlags") {
		return ccsds.Format{}
	}
	return ccsds.Format{Bits: m.Int("bitsPerValue"), BlockSize: m.Int("ccsdsBlockSize"), Interval: m.Int("ccsdsRsi"), Flags: m.Int("ccsdsFlags")}
}

// scaling turns codes into values with ecCodes' arithmetic, so that they are equal bit for bit.
func scaling(hint tiling.Hint) func(code uint32) float32 {
	step, factor := math.Ldexp(1, hint.BinaryScale), 1.0
	for range hint.DecimalScale {
		factor /= 10
	}
	for range -hint.DecimalScale {
		factor *= 10
	}
	return func(code uint32) float32 { return float32((float64(float64(code)*step) + hint.Reference) * factor) }
}

func (d *Decoder) unpackCCSDS(m message, sections [][]byte, format ccsds.Format, hint tiling.Hint, values []float32) error {
	// The values that are present go at the end, from where a bitmap can spread them in place.
	present := values[len(values)-m.Size("codedValues"):]

	scale := scaling(hint)
	table := d.table[:0]
	if format.Bits <= 16 && 1<<format.Bits < len(present) {
		for code := range uint32(1) << format.Bits {
			table = append(table, scale(code))
		}
		d.table = table
	}
	rest := present
	err := ccsds.Decode(sections[dataSection][5:], format, len(present), func(codes []uint32) {
		dst := rest[:len(codes)]
		rest = rest[len(codes):]
		if len(table) > 0 {
			lookUp(dst, codes, table)
			return
		}
		for i, code := range codes {
			dst[i] = scale(code)
		}
	})
	switch {
	case err != nil:
		return damaged("%w", err)
	case sections[bitmapSection][5] == ownBitmap:
		spread(values, present, sections[bitmapSection][6:])
	}
	return nil
}

func lookUp(dst []float32, codes []uint32, table []float32) {
	for len(codes) > 4 && len(dst) > 4 {
		dst[0], dst[1], dst[2], dst[3] = table[codes[0]], table[codes[1]], table[codes[2]], table[codes[3]]
		dst, codes = dst[4:], codes[4:]
	}
	for i, code := range codes {
		dst[i] = table[code]
	}
}

// spread moves the values that are present to the cells that the bitmap marks.
func spread(values, present []float32, bitmap []byte) {
	missing := float32(math.NaN())
	for i := range values {
		if bitmap[i/8]<<(i%8)&0x80 != 0 {
			values[i], present = present[0], present[1:]
		} else {
			values[i] = missing
		}
	}
}

// markMissing turns a producer's codes for a missing value into NaN.
func markMissing(values, codes []float32) {
	for _, code := range codes {
		for i, value := range values {
			if value == code {
				values[i] = float32(math.NaN())
			}
		}
	}
}
