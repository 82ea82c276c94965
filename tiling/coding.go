package tiling

import (
	"encoding/binary"
	"math"

	"isotach/fault"
)

// A form is a way of turning a code into a value. The numbers are part of the format.
type form uint8

const (
	formMissing  form = iota // no codes: every cell is missing
	formConstant             // no codes: every cell is offset
	formSingle               // (code + base) * scale + offset, each step rounded to float32
	formDouble               // the same in float64, rounded at the end
	formSigned               // sign and magnitude, so that -0 has a code: magnitude * scale
	formFloat                // sign and magnitude, the magnitude being a float32's bits less base zeros at the end
	forms
)

// Coding says how one field's codes become values. It is comparable, and its zero value stands for
// a field in which every cell is missing.
type Coding struct {
	// The vector kernels know the order of these fields.
	base, scale, offset float64
	single              struct{ base, scale, offset float32 } // the same, for formSingle
	form                form
}

func newCoding(f form, base, scale, offset float64) Coding {
	c := Coding{form: f, base: base, scale: scale, offset: offset}
	if f == formSingle {
		c.single.base, c.single.scale, c.single.offset = float32(base), float32(scale), float32(offset)
		c.base, c.scale, c.offset = float64(c.single.base), float64(c.single.scale), float64(c.single.offset)
	}
	return c
}

// missingBits is the one NaN that decoding gives.
const missingBits = 0x7fc00000

func missing() float32 { return math.Float32frombits(missingBits) }

// Constant returns the value of a field that has no tiles, which is NaN if all of it is missing.
func (c *Coding) Constant() (float32, bool) {
	if c.form == formMissing {
		return missing(), true
	}
	return float32(c.offset), c.form == formConstant
}

// IsFloat reports whether the field is kept as floats, for want of integers behind its values.
func (c *Coding) IsFloat() bool { return c.form == formFloat }

// Hint returns a hint with which Encode tries this coding first.
func (c *Coding) Hint() Hint { return Hint{coding: *c} }

// value turns a code into a value.
func (c *Coding) value(code int32) float32 {
	sign, magnitude := uint32(code)&(1<<31), uint32(code^code>>31)
	switch c.form {
	case formSingle:
		return linear(code, c.single.base, c.single.scale, c.single.offset)
	case formDouble:
		return linear(code, c.base, c.scale, c.offset)
	case formSigned:
		return math.Float32frombits(sign | math.Float32bits(float32(float64(magnitude)*c.scale)))
	case formFloat:
		return floatOf(code, uint(c.base))
	default:
		value, _ := c.Constant()
		return value
	}
}

// linear converts its product, which keeps the compiler from fusing a multiply-add.
func linear[F float32 | float64](code int32, base, scale, offset F) float32 {
	return float32(F((F(code)+base)*scale) + offset) //nolint:unconvert // the conversion rounds
}

func floatOf(code int32, zeros uint) float32 {
	return math.Float32frombits(uint32(code)&(1<<31) | uint32(code^code>>31)<<(zeros&31))
}

// code returns the code that comes nearest to a value, which is not NaN. The inverse is 1 / c.scale.
func (c *Coding) code(value float32, inverse float64) int32 {
	sign := int32(math.Float32bits(value)) >> 31
	switch c.form {
	case formSigned:
		return sign ^ nearest(math.Abs(float64(value))*inverse)
	case formFloat:
		return sign ^ int32(math.Float32bits(value)&^(1<<31)>>uint(c.base))
	default:
		return nearest(float64((float64(value)-c.offset)*inverse) - c.base)
	}
}

// nearest rounds as x86 does, also out of range.
func nearest(x float64) int32 {
	if x = math.RoundToEven(x); x >= math.MinInt32 && x <= math.MaxInt32 {
		return int32(x)
	}
	return math.MinInt32
}

// AppendBinary appends 1 to 25 bytes: the form, which parameters are not zero, and those.
func (c *Coding) AppendBinary(dst []byte) ([]byte, error) {
	head := len(dst)
	dst = append(dst, byte(c.form))
	for i, parameter := range [...]float64{c.base, c.scale, c.offset} {
		if math.Float64bits(parameter) == 0 {
			continue
		}
		dst[head] |= 0x10 << i
		if c.form <= formSingle {
			dst = binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(parameter)))
		} else {
			dst = binary.LittleEndian.AppendUint64(dst, math.Float64bits(parameter))
		}
	}
	return dst, nil
}

// MarshalBinary returns what AppendBinary appends.
func (c *Coding) MarshalBinary() ([]byte, error) { return c.AppendBinary(nil) }

// UnmarshalBinary reads exactly one coding.
func (c *Coding) UnmarshalBinary(data []byte) error {
	rest, err := c.Consume(data)
	if err == nil && len(rest) > 0 {
		return fault.Corrupt.Errorf("%d stray bytes follow a field's coding", len(rest))
	}
	return err
}

// Consume reads the coding at the start of data, and returns the bytes after it.
func (c *Coding) Consume(data []byte) (rest []byte, err error) {
	if len(data) == 0 || form(data[0]&0x8f) >= forms {
		return nil, errCoding
	}
	read := Coding{form: form(data[0] & 0x0f)}
	rest = data[1:]
	for i, parameter := range [...]*float64{&read.base, &read.scale, &read.offset} {
		switch {
		case data[0]&(0x10<<i) == 0:
		case read.form <= formSingle && len(rest) >= 4:
			*parameter, rest = float64(math.Float32frombits(binary.LittleEndian.Uint32(rest))), rest[4:]
		case read.form > formSingle && len(rest) >= 8:
			*parameter, rest = math.Float64frombits(binary.LittleEndian.Uint64(rest)), rest[8:]
		default:
			return nil, errCoding
		}
	}
	if math.IsNaN(read.base) || math.IsNaN(read.scale) || math.IsNaN(read.offset) ||
		read.form == formFloat && (read.base < 0 || read.base > 31) {
		return nil, errCoding
	}
	*c = newCoding(read.form, read.base, read.scale, read.offset)
	return rest, nil
}

var errCoding = fault.Corrupt.Errorf("a field's coding is damaged")
