package station

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
)

// A form is a way of coding a column of a block. In each, a row is found without reading the others.
// The numbers are part of the format.
const (
	formBlank byte = iota
	formDecimal
	formSingle
	formDouble
	formText
)

// In formDecimal, the first two codes are special. The others are offsets from the column's base.
const (
	codeMissing = iota
	codeNegativeZero
	firstCode
)

var powersOfTen = [...]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8}

func widthOf(greatest uint64) int { return (bits.Len64(greatest) + 7) / 8 }

func appendCode(dst []byte, code uint64, width int) []byte {
	return binary.LittleEndian.AppendUint64(dst, code)[:len(dst)+width]
}

func codeAt(codes []byte, row, width int) (code uint64) {
	at := row * width
	if at+8 <= len(codes) {
		return binary.LittleEndian.Uint64(codes[at:]) & (1<<(8*width) - 1)
	}
	for i, b := range codes[at : at+width] {
		code |= uint64(b) << (8 * i)
	}
	return code
}

func appendNumbers(dst []byte, values []float64) []byte {
	if !slices.ContainsFunc(values, func(v float64) bool { return !math.IsNaN(v) }) {
		return append(dst, formBlank)
	}
	for digits, scale := range powersOfTen {
		least, most, exact := decimalRange(values, scale)
		if !exact {
			continue
		}
		width := widthOf(uint64(most-least) + firstCode)
		dst = binary.AppendVarint(append(dst, formDecimal, byte(digits), byte(width)), int64(least))
		for _, v := range values {
			code := uint64(codeMissing)
			if v == 0 && math.Signbit(v) {
				code = codeNegativeZero
			} else if !math.IsNaN(v) {
				code = uint64(math.RoundToEven(v*scale)-least) + firstCode
			}
			dst = appendCode(dst, code, width)
		}
		return dst
	}
	if slices.ContainsFunc(values, func(v float64) bool { return float64(float32(v)) != v && !math.IsNaN(v) }) {
		dst = append(dst, formDouble)
		for _, v := range values {
			dst = appendCode(dst, math.Float64bits(v), 8)
		}
		return dst
	}
	dst = append(dst, formSingle)
	for _, v := range values {
		dst = appendCode(dst, uint64(math.Float32bits(float32(v))), 4)
	}
	return dst
}

// decimalRange returns the least and greatest of the values times scale. exact says that all those products are whole
// numbers, from which the values can be recovered exactly.
func decimalRange(values []float64, scale float64) (least, most float64, exact bool) {
	least, most = math.Inf(1), math.Inf(-1)
	for _, v := range values {
		if math.IsNaN(v) {
			continue
		}
		whole := math.RoundToEven(v * scale)
		if whole/scale != v || math.Abs(whole) > 1<<51 {
			return 0, 0, false
		}
		least, most = min(least, whole), max(most, whole)
	}
	return least, most, true
}

func appendTexts(dst []byte, values []string) []byte {
	size := 0
	for _, v := range values {
		size += len(v)
	}
	if size == 0 {
		return append(dst, formBlank)
	}
	width, end := widthOf(uint64(size)), 0
	dst = append(dst, formText, byte(width))
	for _, v := range values {
		end += len(v)
		dst = appendCode(dst, uint64(end), width)
	}
	for _, v := range values {
		dst = append(dst, v...)
	}
	return dst
}

// coded is a column of a block whose sizes have been checked.
type coded struct {
	form        byte
	width       int
	base        int64
	scale       float64
	codes, text []byte
}

func parseColumn(data []byte, rows int) (c coded, ok bool) {
	if len(data) == 0 {
		return c, false
	}
	switch c.form, data = data[0], data[1:]; {
	case c.form == formBlank:
	case c.form == formDecimal && len(data) > 2 && int(data[0]) < len(powersOfTen):
		base, size := binary.Varint(data[2:])
		if size <= 0 {
			return c, false
		}
		c.scale, c.width, c.base, data = powersOfTen[data[0]], int(data[1]), base-firstCode, data[2+size:]
	case c.form == formSingle:
		c.width = 4
	case c.form == formDouble:
		c.width = 8
	case c.form == formText && len(data) > 0:
		c.width, data = int(data[0]), data[1:]
	default:
		return c, false
	}
	if c.width > 8 || len(data) < rows*c.width {
		return c, false
	}
	c.codes, c.text = data[:rows*c.width], data[rows*c.width:]
	return c, true
}

// numbers decodes len(into) rows, starting at row from.
func (c *coded) numbers(into []float64, from int) {
	if c.form == formDecimal {
		codes, width, base, scale := c.codes, c.width, c.base, c.scale
		special := [firstCode]float64{codeMissing: math.NaN(), codeNegativeZero: math.Copysign(0, -1)}
		for i := range into {
			if code := codeAt(codes, from+i, width); code >= firstCode {
				into[i] = float64(base+int64(code)) / scale
			} else {
				into[i] = special[code]
			}
		}
		return
	}
	for i := range into {
		switch code := codeAt(c.codes, from+i, c.width); c.form {
		case formSingle:
			into[i] = float64(math.Float32frombits(uint32(code)))
		case formDouble:
			into[i] = math.Float64frombits(code)
		default:
			into[i] = math.NaN()
		}
	}
}

// offset returns where a row's text starts, and is safe on any bytes.
func (c *coded) offset(row int) int {
	if row == 0 {
		return 0
	}
	return int(min(codeAt(c.codes, row-1, c.width), uint64(len(c.text))))
}

func (c *coded) bytes(from, to int) []byte {
	start := c.offset(from)
	return c.text[start:max(start, c.offset(to))]
}

// texts decodes len(into) rows, starting at row from. The results are slices of one string.
func (c *coded) texts(into []string, from int) {
	all, start := string(c.bytes(from, from+len(into))), c.offset(from)
	for i := range into {
		size := min(max(c.offset(from+i+1)-start, 0), len(all))
		into[i], all, start = all[:size], all[size:], start+size
	}
}
