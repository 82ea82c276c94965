package libnetcdf

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// This file makes up for two ways in which netCDF-C misreads a variable that was not written whole.

// Read fills into with a box of values, in their own type and this machine's byte order.
func (v *Variable) Read(start, count []int, into []byte) error {
	size := v.Type.Size()
	if into = into[:Product(count...)*size]; len(into) == 0 {
		return nil
	}
	// A variable may be shorter than an unlimited dimension. The library then packs what there is and fills the
	// end, which puts values in the wrong places unless that dimension leads. With two, it also fills too little.
	unlimited := v.unlimited()
	at := slices.IndexFunc(unlimited, func(k int) bool { return count[k] > 1 })
	if at >= 0 && len(unlimited) > 1 {
		return v.readApart(unlimited[at], start, count, into)
	}
	v.prefill(into)
	if err := check(c.read(v.group, v.id, start, count, into)); err != nil || at < 0 {
		return err
	}
	k := unlimited[at]
	if tail := into[len(into)-len(into)/count[k]:]; Product(count[:k]...) > 1 && bytes.Equal(tail[size:], tail[:len(tail)-size]) {
		return v.readApart(k, start, count, into)
	}
	return nil
}

// signedFills are the format's default fills for the types in which a value of all ones is just -1.
var signedFills = map[Type]any{Int16: int16(-32767), Int32: int32(-2147483647), Int64: int64(-9223372036854775806)}

// prefill marks all values as missing if the variable has filling turned off, since the library then leaves the
// memory of unwritten chunks as it finds it.
func (v *Variable) prefill(into []byte) {
	var noFill int32
	if c.filling(v.group, v.id, &noFill, nil) != 0 || noFill == 0 {
		return
	}
	size := v.Type.Size()
	if fill := v.Attributes["_FillValue"]; fill.Type != v.Type || len(fill.Numbers) != 1 || c.bytesOf(v.group, v.id, "_FillValue", into) != 0 {
		copy(into, bytes.Repeat([]byte{0xff}, size)) // NaN, if it is a float
		if fill, isSigned := signedFills[v.Type]; isSigned {
			_, _ = binary.Encode(into, binary.NativeEndian, fill) // it has room for one value
		}
	}
	for ; size < len(into); size *= 2 {
		copy(into[size:], into[:size])
	}
}

// unlimited returns the places of the variable's unlimited dimensions, which any group above it may define.
func (v *Variable) unlimited() (places []int) {
	var all []int32
	for group, hasMore := v.group, true; hasMore; hasMore = c.parent(group, &group) == 0 {
		var count int32
		c.unlimited(group, &count, nil)
		if ids := make([]int32, count); c.unlimited(group, &count, ids) == 0 {
			all = append(all, ids...)
		}
	}
	for k, d := range v.Dimensions {
		if slices.Contains(all, d.ID) {
			places = append(places, k)
		}
	}
	return places
}

// readApart reads each index of dimension k by itself, which either exists or does not.
func (v *Variable) readApart(k int, start, count []int, into []byte) error {
	length, width := count[k], Product(count[k+1:]...)*v.Type.Size()
	start, count = slices.Clone(start), slices.Clone(count)
	count[k] = 1
	part := make([]byte, len(into)/length)
	for i := range length {
		if err := v.Read(start, count, part); err != nil {
			return err
		}
		for outer := range len(part) / width {
			copy(into[(outer*length+i)*width:], part[outer*width:][:width])
		}
		start[k]++
	}
	return nil
}
