package netcdf

import (
	"math"
	"slices"
	"strings"
	"unsafe"

	nc "isotach/ingest/netcdf/libnetcdf"
	"isotach/tiling"
)

// defaultFills are what the library gives for values that were never written. Bytes have too few values to spare one.
var defaultFills = map[nc.Type][]float64{
	nc.Float32: {9.9692099683868690e+36}, nc.Float64: {9.9692099683868690e+36},
	nc.Int16: {-32767}, nc.Int32: {-2147483647}, nc.Int64: {-9223372036854775806},
	nc.Uint16: {65535}, nc.Uint32: {4294967295}, nc.Uint64: {18446744073709551614},
}

// fillsOf returns the stored values that a variable declares as missing.
func fillsOf(v *nc.Variable) []float64 {
	fills := slices.Concat(v.Attributes["_FillValue"].Numbers, v.Attributes["missing_value"].Numbers)
	for i := 0; v.Type == nc.Float32 && i < len(fills); i++ {
		fills[i] = float64(float32(fills[i]))
	}
	return slices.DeleteFunc(fills, math.IsNaN)
}

// packing turns stored numbers into values, with the arithmetic that xarray uses.
type packing struct {
	kind  nc.Type
	fills []float64
	// Stored numbers outside low to high are missing, and so are values outside least to greatest.
	low, high, least, greatest float64

	isScaled, isSingle bool
	scale, offset      float64
	// table holds the unpacked value of every number of an 8-bit or 16-bit type. It is made on first use.
	table []float32
}

var unsigned = map[nc.Type]nc.Type{nc.Int8: nc.Uint8, nc.Int16: nc.Uint16, nc.Int32: nc.Uint32, nc.Int64: nc.Uint64}

func newPacking(v *nc.Variable) *packing {
	scale, offset := v.Attributes["scale_factor"], v.Attributes["add_offset"]
	p := &packing{
		fills: fillsOf(v), low: math.Inf(-1), high: math.Inf(1), least: math.Inf(-1), greatest: math.Inf(1),
		isScaled: scale.Numbers != nil || offset.Numbers != nil,
		// Adding -0 changes nothing, not even the sign of a zero.
		scale: v.Number("scale_factor", 1), offset: v.Number("add_offset", math.Copysign(0, -1)),
	}
	p.isSingle = scale.Type == nc.Float32 && (offset.Numbers == nil || offset.Type == nc.Float32 && v.Type != nc.Int32 && v.Type != nc.Uint32)
	kind, reinterpret := applySign(v)
	p.kind = kind
	for i, fill := range p.fills {
		p.fills[i] = reinterpret(fill)
	}
	if p.readRange(v, reinterpret); p.hasDefaultFill(v) {
		p.fills = append(p.fills, defaultFills[v.Type]...)
	}
	slices.Sort(p.fills)
	p.fills = slices.Compact(p.fills)
	return p
}

// hasDefaultFill reports whether the format's default fill means missing. It does not if there is a _FillValue, nor for
// integers that may use their whole range: those with _Unsigned, with a valid range, or packed with a missing_value.
func (p *packing) hasDefaultFill(v *nc.Variable) bool {
	_, isDeclared := v.Attributes["_FillValue"]
	if isDeclared || v.Type.IsFloat() {
		return !isDeclared
	}
	hasRange := !math.IsInf(p.low, 0) && !math.IsInf(p.high, 0)
	return p.kind == v.Type && !hasRange && (!p.isScaled || len(p.fills) == 0)
}

// applySign returns the type that a variable has once its attribute _Unsigned is applied, and a function that
// converts a number of the declared type to that one.
func applySign(v *nc.Variable) (nc.Type, func(float64) float64) {
	for signed, twin := range unsigned {
		span := math.Ldexp(1, 8*signed.Size())
		switch said := strings.ToLower(v.Text("_Unsigned")); {
		case said == "true" && v.Type == signed:
			return twin, func(n float64) float64 { return n - span*min(0, math.Floor(n/span)) }
		case said == "false" && v.Type == twin:
			return signed, func(n float64) float64 { return n - span*max(0, math.Floor(n/span+0.5)) }
		}
	}
	return v.Type, func(n float64) float64 { return n }
}

func (p *packing) readRange(v *nc.Variable, reinterpret func(float64) float64) {
	limit := func(name string, index int, stored, unpacked *float64) {
		switch a := v.Attributes[name]; {
		case index >= len(a.Numbers) || math.IsNaN(a.Numbers[index]):
		case p.isScaled && a.Type.IsFloat() && !v.Type.IsFloat():
			// A range of floats on packed integers is in unpacked units, as in NCEP's reanalyses. It is widened by one step, since
			// packing may round a value past the limit.
			*unpacked = a.Numbers[index] + math.Copysign(p.scale, *unpacked)
		case v.Type == nc.Float32:
			*stored = float64(float32(a.Numbers[index]))
		case a.Type == v.Type:
			*stored = reinterpret(a.Numbers[index])
		default:
			*stored = a.Numbers[index]
		}
	}
	if len(v.Attributes["valid_range"].Numbers) == 2 {
		limit("valid_range", 0, &p.low, &p.least)
		limit("valid_range", 1, &p.high, &p.greatest)
	} else {
		limit("valid_min", 0, &p.low, &p.least)
		limit("valid_max", 0, &p.high, &p.greatest)
	}
	if p.low > p.high { // A backwards range would make every value missing, so it is ignored.
		p.low, p.high = math.Inf(-1), math.Inf(1)
	}
}

var missing = float32(math.NaN())

func (p *packing) value(stored float64) float32 {
	if stored < p.low || stored > p.high || slices.Contains(p.fills, stored) {
		return missing
	}
	if !p.isScaled {
		return float32(stored)
	}
	// The conversions keep the compiler from fusing a multiply-add.
	value := float32(float64(stored*p.scale) + p.offset)
	if p.isSingle {
		value = float32(float32(stored)*float32(p.scale)) + float32(p.offset)
	}
	if float64(value) < p.least || float64(value) > p.greatest {
		return missing
	}
	return value
}

func (p *packing) hint() tiling.Hint {
	if p.kind.IsFloat() {
		return tiling.Hint{}
	}
	return tiling.Hint{Scale: p.scale, Offset: p.offset + 0}
}

// unpack fills values from as many stored numbers.
func (p *packing) unpack(values []float32, stored []byte) {
	switch p.kind {
	case nc.Int8:
		lookUp[int8](p, values, stored)
	case nc.Uint8:
		lookUp[uint8](p, values, stored)
	case nc.Int16:
		lookUp[int16](p, values, view[uint16](stored))
	case nc.Uint16:
		lookUp[uint16](p, values, view[uint16](stored))
	case nc.Int32:
		compute(p, values, view[int32](stored))
	case nc.Uint32:
		compute(p, values, view[uint32](stored))
	case nc.Int64:
		compute(p, values, view[int64](stored))
	case nc.Uint64:
		compute(p, values, view[uint64](stored))
	case nc.Float32:
		if p.isScaled || len(p.fills) > 1 || !math.IsInf(p.low, 0) || !math.IsInf(p.high, 0) {
			compute(p, values, view[float32](stored))
		} else {
			copyFloats(values, view[float32](stored), p.fills)
		}
	default:
		compute(p, values, view[float64](stored))
	}
}

func lookUp[T int8 | uint8 | int16 | uint16, Bits uint8 | uint16](p *packing, values []float32, stored []Bits) {
	if p.table == nil {
		p.table = make([]float32, 1<<16)
		for bits := range int(^Bits(0)) + 1 {
			p.table[bits] = p.value(float64(T(bits)))
		}
	}
	table, values := (*[1 << 16]float32)(p.table), values[:len(stored)]
	for i, bits := range stored {
		values[i] = table[bits]
	}
}

func compute[T int32 | uint32 | int64 | uint64 | float32 | float64](p *packing, values []float32, stored []T) {
	for i, number := range stored {
		values[i] = p.value(float64(number))
	}
}

func copyFloats(values, stored []float32, fills []float64) {
	copy(values, stored)
	for _, number := range fills {
		fill := float32(number)
		for i, value := range stored {
			if value == fill {
				values[i] = missing
			}
		}
	}
}

// view returns the same memory as a slice of T, without a copy.
func view[T any](data []byte) []T {
	var one T
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(data))), len(data)/int(unsafe.Sizeof(one)))
}
