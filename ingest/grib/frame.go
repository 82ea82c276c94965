package grib

import (
	"encoding/binary"
	"slices"

	"isotach/fault"
	"isotach/ingest/source"
)

const (
	endMark = "7777"
	// Limits, far above what centres publish.
	maxMessageBytes = 1 << 30
	maxCells        = 1 << 27
)

// framed is one field of a message, as the sections that together make a valid message with that field alone.
type framed struct {
	pieces [][]byte
	memory int64
}

func (f framed) message() []byte {
	data := slices.Concat(f.pieces...)
	if data[7] == 2 {
		binary.BigEndian.PutUint64(data[8:], uint64(len(data)))
	}
	return data
}

func damaged(format string, args ...any) error {
	return fault.Invalid.Errorf("it is damaged: "+format, args...)
}

// unsigned reads a big-endian number of any width.
func unsigned(data []byte) (n int) {
	for _, b := range data {
		n = n<<8 | int(b)
	}
	return n
}

// frame checks the structure of the message at the start of in, and finds its fields.
func frame(in *stream) (length int, fields []framed, err error) {
	const headerBytes = 16
	if !in.fill(headerBytes) {
		return 0, nil, fault.Invalid.Errorf("it is cut off after %d bytes", len(in.data))
	}
	edition := in.data[7]
	if edition == 1 {
		length = edition1Length(in)
	} else {
		length = unsigned(in.data[8:16])
	}
	switch {
	case length < headerBytes+len(endMark) || length > maxMessageBytes:
		return 0, nil, damaged("it claims %d bytes, and the limit is %d", uint64(length), maxMessageBytes)
	case !in.fill(length):
		return 0, nil, fault.Invalid.Errorf("it is cut off after %d of its %d bytes", len(in.data), length)
	case string(in.data[length-len(endMark):length]) != endMark:
		return 0, nil, fault.Invalid.Errorf("it is damaged or cut off: its %d bytes do not end in %s", length, endMark)
	}
	if edition == 1 {
		fields, err = edition1Fields(in.data[:length])
	} else {
		fields, err = edition2Fields(in.data[:length])
	}
	return length, fields, err
}

// edition1Sections returns the offsets of the grid section (0 if there is none) and of the data section. prefix returns the
// start of the message, and false if that has fewer than n bytes.
func edition1Sections(prefix func(n int) ([]byte, bool)) (gridAt, dataAt int, ok bool) {
	const productAt, hasGrid, hasBitmap = 8, 0x80, 0x40
	data, _ := prefix(16)
	flags := data[productAt+7]
	at := productAt + unsigned(data[productAt:productAt+3])
	if flags&hasGrid != 0 {
		gridAt = at
	}
	for _, section := range []byte{hasGrid, hasBitmap} {
		if data, ok = prefix(at + 11); ok && flags&section != 0 {
			at += unsigned(data[at : at+3])
		}
	}
	_, ok = prefix(at + 11)
	return gridAt, at, ok
}

// edition1Length returns a message's length, following ECMWF's convention for those over 8 MiB: if the top bit is set, the
// length is in units of 120 bytes, and the data section's length field holds the excess to subtract.
func edition1Length(in *stream) int {
	const long, unit = 1 << 23, 120
	length := unsigned(in.data[4:7])
	if length < long {
		return length
	}
	_, at, ok := edition1Sections(func(n int) ([]byte, bool) {
		ok := in.fill(n)
		return in.data, ok
	})
	if ok && unsigned(in.data[at:at+3]) < unit {
		return (length-long)*unit - unsigned(in.data[at:at+3]) + len(endMark)
	}
	return length
}

func edition1Fields(data []byte) ([]framed, error) {
	gridAt, _, ok := edition1Sections(func(n int) ([]byte, bool) { return data, n <= len(data) })
	if !ok {
		return nil, damaged("its sections are longer than the message")
	}
	cells := 0
	if gridAt != 0 {
		cells = unsigned(data[gridAt+6:gridAt+8]) * unsigned(data[gridAt+8:gridAt+10])
	}
	return []framed{{[][]byte{data}, decodingMemory(cells, 24, len(data))}}, nil
}

// decodingMemory counts the message twice: as it comes, and as it is encoded anew.
func decodingMemory(cells, bytesPerCell, messageBytes int) int64 {
	return int64(min(cells, maxCells)*bytesPerCell + 2*messageBytes)
}

// The sections of edition 2, and the fewest bytes that each has.
const (
	identificationSection = 1 + iota
	localSection
	gridSection
	productSection
	packingSection
	bitmapSection
	dataSection
)

var shortestSection = [...]int{1: 21, 5, 14, 11, 11, 6, 5}

// Values of the bitmap indicator.
const (
	ownBitmap      = 0
	previousBitmap = 254
	noBitmap       = 255
)

// mayFollow reports whether a section may come after another. Each further field of a message starts again at section 2, 3
// or 4.
func mayFollow(section, previous int) bool {
	switch previous {
	case identificationSection:
		return section == localSection || section == gridSection
	case dataSection:
		return section >= localSection && section <= productSection
	}
	return section == previous+1
}

func edition2Fields(data []byte) ([]framed, error) {
	var fields []framed
	var bitmap []byte
	sections := [][]byte{0: data[:16], dataSection + 1: []byte(endMark)}
	number := 0
	for rest := data[16 : len(data)-len(endMark)]; len(rest) > 0; {
		if len(rest) < 5 || !mayFollow(int(rest[4]), number) {
			return nil, damaged("what follows section %d is not the next section", number)
		}
		number = int(rest[4])
		length := unsigned(rest[:4])
		if length < shortestSection[number] || length > len(rest) {
			return nil, damaged("section %d claims %d bytes, and %d are left", number, length, len(rest))
		}
		sections[number], rest = rest[:length], rest[length:]

		switch section := sections[number]; {
		case number == bitmapSection && section[5] == ownBitmap:
			bitmap = section
		case number == bitmapSection && section[5] == previousBitmap:
			if bitmap == nil {
				return nil, damaged("it refers to an earlier bitmap, and there is none")
			}
			sections[number] = bitmap
		case number == dataSection:
			fields = append(fields, framed{slices.Clone(sections), edition2Memory(sections)})
		}
	}
	if number != dataSection {
		return nil, damaged("it ends after section %d", number)
	}
	return fields, nil
}

// edition2Memory adds ecCodes' own arrays to the float64 values.
func edition2Memory(sections [][]byte) int64 {
	const png, ccsds, unstructured = 41, 42, 101
	bytesPerCell := 16
	if template := unsigned(sections[packingSection][9:11]); template == png || template == ccsds {
		bytesPerCell = 12
	}
	if sections[bitmapSection][5] != noBitmap {
		bytesPerCell += 8
	}
	if unsigned(sections[gridSection][12:14]) == unstructured {
		bytesPerCell += source.MeshBytesPerCell
	}
	return decodingMemory(unsigned(sections[gridSection][6:10]), bytesPerCell, len(sections[dataSection]))
}
