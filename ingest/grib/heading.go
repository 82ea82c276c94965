package grib

import (
	"encoding/binary"
	"slices"

	"isotach/fault"
)

// Heading builds a valid message without values from the first bytes of a real one, so that its header can be decoded
// without fetching its data. If start is too short, it returns the number of bytes to retry with. For edition 1 it always
// asks for the whole message.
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
