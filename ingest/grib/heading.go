package grib

import (
	"encoding/binary"
	"slices"

	"isotach/fault"
)

// Heading makes a message of the start of another, with the same header and grid but without its values.
// If the start is too short for that, it returns how many bytes to try again with; for edition 1, that is all.
func Heading(start []byte) (message []byte, needed int, _ error) {
	const headerBytes, usualSection = 16, 256
	if len(start) < headerBytes || findMessage(start[:startSize]) != 0 {
		return nil, 0, fault.Invalid.Errorf("no message starts there")
	}
	if start[7] == 1 {
		return nil, maxMessageBytes, nil
	}
	at, points := headerBytes, []byte(nil)
	for number := 0; number != productSection; {
		if at+5 > len(start) {
			return nil, at + usualSection, nil
		}
		length, next := unsigned(start[at:at+4]), int(start[at+4])
		if !mayFollow(next, number) || length < shortestSection[next] || length > maxMessageBytes {
			return nil, 0, damaged("what follows section %d is not the next section", number)
		}
		if at+length > len(start) {
			return nil, at + length + usualSection, nil
		}
		if number = next; number == gridSection {
			points = start[at+6 : at+10]
		}
		at += length
	}
	// Simple packing with no bits for each value, no bitmap, and no data.
	packing := slices.Concat([]byte{0, 0, 0, 21, packingSection}, points, make([]byte, 12))
	message = slices.Concat(start[:at], packing, []byte{0, 0, 0, 6, bitmapSection, noBitmap, 0, 0, 0, 5, dataSection}, []byte(endMark))
	binary.BigEndian.PutUint64(message[8:], uint64(len(message)))
	return message, 0, nil
}
