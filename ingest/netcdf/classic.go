package netcdf

import (
	"bufio"
	"io"

	"isotach/fault"
	nc "isotach/ingest/netcdf/libnetcdf"
)

// checkLength refuses a classic file that is shorter than its header says. netCDF-C would read zeros
// past its end, and does not tell where a variable begins. Other files pass.
func checkLength(file io.Reader, size int64) error {
	h := &classicHeader{in: bufio.NewReader(file), width: 4}
	if h.number(3) != 'C'<<16|'D'<<8|'F' {
		return nil
	}
	needed := h.dataEnd()
	switch {
	case h.isBad:
		return fault.Invalid.Errorf("its NetCDF header is cut off or damaged")
	case int64(needed) > size:
		return fault.Invalid.Errorf("it is cut off: it has %d bytes, and its header describes %d", size, needed)
	}
	return nil
}

// classicHeader walks the header of CDF 1, 2 or 5. After the first error, isBad is set and every number reads as 0.
type classicHeader struct {
	in *bufio.Reader
	// width is the number of bytes in a count.
	width int
	isBad bool
}

func (h *classicHeader) number(bytes int) (n int) {
	for range bytes {
		b, err := h.in.ReadByte()
		if h.isBad = h.isBad || err != nil || n >= 1<<42; h.isBad {
			return 0
		}
		n = n<<8 | int(b)
	}
	return n
}

func padded(bytes int) int { return (bytes + 3) &^ 3 }

func (h *classicHeader) skip(bytes int) {
	_, err := h.in.Discard(padded(bytes))
	h.isBad = h.isBad || err != nil
}

// list calls item after the name of each of a list's items.
func (h *classicHeader) list(item func()) {
	h.number(4) // the tag
	for count := h.number(h.width); count > 0 && !h.isBad; count-- {
		h.skip(h.number(h.width))
		item()
	}
}

func (h *classicHeader) valueSize() int {
	if t := nc.Type(h.number(4)); t.IsNumber() || t == nc.Char {
		return t.Size()
	}
	h.isBad = true
	return 0
}

func (h *classicHeader) skipAttributes() {
	h.list(func() { h.skip(h.valueSize() * h.number(h.width)) })
}

// dataEnd returns the offset after the last value.
func (h *classicHeader) dataEnd() (end int) {
	offsetWidth := 8
	switch h.number(1) {
	case 1:
		offsetWidth = 4
	case 5:
		h.width = 8
	}
	records := h.number(h.width)
	var lengths []int
	h.list(func() { lengths = append(lengths, h.number(h.width)) })
	h.skipAttributes()

	var firstRecordEnd, recordSize, recordVariables, lastSize int
	h.list(func() {
		size, inRecords := 1, false
		for rank := h.number(h.width); rank > 0 && !h.isBad; rank-- {
			switch id := h.number(h.width); {
			case id >= len(lengths):
				h.isBad = true
			case lengths[id] == 0:
				inRecords = true
			default:
				size = nc.Product(size, lengths[id])
			}
		}
		h.skipAttributes()
		size = nc.Product(size, h.valueSize())
		h.skip(h.width) // This skips the stated size, which overflows in large files.
		if begin := h.number(offsetWidth); inRecords {
			firstRecordEnd, recordSize = max(firstRecordEnd, begin+size), min(recordSize+padded(size), 1<<50)
			recordVariables, lastSize = recordVariables+1, size
		} else {
			end = max(end, begin+size)
		}
	})
	if recordVariables == 1 { // then records are not padded
		recordSize = lastSize
	}
	if records > 0 {
		end = max(end, firstRecordEnd+nc.Product(records-1, recordSize))
	}
	return end
}
