package tiling

import (
	"math"
	"math/bits"
)

const (
	allLanes = 1<<Lanes - 1
	maxCells = MaxStackRows * Lanes
)

func firstLanes(n int) uint32 { return uint32(uint64(1)<<n - 1) }

type plane [maxCells]uint16

type block struct {
	high, low plane
	valid     [MaxStackRows]uint32
	rows      int
	lanes     uint32
	base      int32
	shift     uint32
}

func (b *block) isWide() bool { return b.base != 0 || b.shift != 0 }
func (b *block) code(cell int) int32 {
	return b.base + int32(b.high[cell])<<b.shift + int32(b.low[cell])&(1<<b.shift-1)
}
func (b *block) setConstant(rows int, lanes uint32, code uint16) {
	b.rows, b.lanes, b.base, b.shift = rows, lanes, 0, 0
	fill(b.valid[:rows], lanes)
	fill(b.high[:rows*Lanes], code)
}
func (b *block) setCodes(codes []int32) {
	least, most := int32(math.MaxInt32), int32(math.MinInt32)
	for i, c := range codes {
		if b.valid[i/32]>>(i%32)&1 != 0 {
			least, most = min(least, c), max(most, c)
		}
	}
	b.base, b.shift = 0, 0
	if least < 0 || most > 65535 {
		b.base, b.shift = least, uint32(max(0, bits.Len32(uint32(most-least))-16))
	}
	for i, c := range codes {
		b.high[i], b.low[i] = uint16(uint32(c-b.base)>>b.shift), uint16((c-b.base)&(1<<b.shift-1))
	}
}
func (b *block) values(c *Coding, first, rows int, dst []float32, stride int) {
	for r := range rows {
		for l := range Lanes {
			v := missing()
			if b.valid[first+r]>>l&1 != 0 {
				v = c.value(b.code((first+r)*Lanes + l))
			}
			dst[r*stride+l] = v
		}
	}
}
func (b *block) valuesByRow(cs []Coding, first int, dst []float32) {
	for r := range cs {
		b.values(&cs[r], first+r, 1, dst[r*Lanes:], Lanes)
	}
}
func quantize(c *Coding, values []float32, stride int, given []float32, codes []int32, valid []uint32) {
	for r := range valid {
		valid[r] = 0
		for l, v := range values[r*stride:][:Lanes] {
			given[r*Lanes+l], codes[r*Lanes+l] = missing(), 0
			if !isMissing(v) {
				given[r*Lanes+l], codes[r*Lanes+l] = v, c.code(v)
				valid[r] |= 1 << l
			}
		}
	}
}
func scatter(b *block, patches *[blockPatches]block, row int) {
	for r := range BlockSize {
		for c := range BlockSize {
			patches[r/PatchRows*blockPatchCols+c/PatchCols].high[row*Lanes+Lane(r, c)] = b.high[r*Lanes+c]
		}
	}
}

type blockWriter struct{}

func (*blockWriter) append(dst []byte, b *block) []byte {
	dst = append(dst, asBytes([]int32{b.base, int32(b.shift)})...)
	dst = append(dst, asBytes(b.valid[:b.rows])...)
	dst = append(dst, asBytes(b.high[:b.rows*Lanes])...)
	if b.shift > 0 {
		dst = append(dst, asBytes(b.low[:b.rows*Lanes])...)
	}
	return dst
}

type blockReader struct{}

func (r *blockReader) readFromTile(b *block, tile []byte, index, rows int, lanes uint32) bool {
	place, ok := findBlock(tile, index)
	return ok && r.read(b, tile, place, rows, lanes)
}
func (*blockReader) read(b *block, buffer []byte, place span, rows int, lanes uint32) bool {
	data := buffer[place.start:place.end]
	var head [2]int32
	data = data[copy(asBytes(head[:]), data):]
	b.rows, b.lanes, b.base, b.shift = rows, lanes, head[0], uint32(head[1])
	data = data[copy(asBytes(b.valid[:rows]), data):]
	data = data[copy(asBytes(b.high[:rows*Lanes]), data):]
	copy(asBytes(b.low[:rows*Lanes]), data)
	return true
}
