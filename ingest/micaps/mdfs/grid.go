package mdfs

import (
	"encoding/binary"
	"math"
	"slices"
	"time"

	"isotach/fault"
)

// GridHeaderBytes is the size of what comes before each record's values.
const GridHeaderBytes = 278

// Axis is a row or a column of evenly spaced points. Some writers leave the sign off Step.
type Axis struct {
	Start, End, Step float32
	Count            int32
}

// Grid is the header of one record. An ensemble is a record for each member, one after the other.
//
// The values follow row by row from the start corner. A vector has all its speeds, then all its angles, in
// degrees anticlockwise from a wind towards the east.
type Grid struct {
	IsVector bool
	// Description mostly holds the units.
	Model, Element, Description string
	Level                       float32
	Run                         time.Time
	LeadHours                   int
	Lons, Lats                  Axis
	// Contours are the first and last line to draw, and the interval.
	Contours [3]float32
	// Members is 0 where there is no ensemble.
	Member, Members int
}

type gridLayout struct {
	Signature                          [4]byte
	Type                               int16
	Model                              [20]byte
	Element                            [50]byte
	Description                        [30]byte
	Level                              float32
	Year, Month, Day, Hour, Zone, Lead int32
	Lons, Lats                         Axis
	Contours                           [3]float32
	Member, Members, Minute, Second    int16
	_                                  [92]byte
}

// maxPoints keeps the size of a record from overflowing, and is far past any real grid.
const maxPoints = 1 << 28

// ReadGrid reads the header at the start of a record.
func ReadGrid(data []byte) (*Grid, error) {
	var h gridLayout
	if _, err := binary.Decode(data, le, &h); err != nil {
		return nil, cutOffHeader(len(data), GridHeaderBytes)
	}
	switch {
	case !Recognise(data) || !IsGrid(data):
		return nil, fault.Invalid.Errorf("it does not begin as an mdfs grid does, but with %q", data[:6])
	case h.Lons.Count < 1 || h.Lats.Count < 1 || int64(h.Lons.Count)*int64(h.Lats.Count) > maxPoints:
		return nil, fault.Invalid.Errorf("its header is damaged: it announces %d x %d points", h.Lons.Count, h.Lats.Count)
	case h.Members < 0 || h.Members > 0 && h.Member < 0:
		return nil, fault.Invalid.Errorf("its header is damaged: it announces member %d of %d", h.Member, h.Members)
	case math.IsNaN(float64(h.Level - h.Level)):
		return nil, fault.Invalid.Errorf("its header is damaged: its level is %v", h.Level)
	}
	run, err := moment(h.Year, h.Month, h.Day, h.Hour, int32(h.Minute), int32(h.Second), h.Zone)
	if err != nil {
		return nil, err
	}
	return &Grid{
		IsVector: h.Type == vectorType,
		Model:    decodeText(h.Model[:]), Element: decodeText(h.Element[:]), Description: decodeText(h.Description[:]),
		Level: h.Level, Run: run, LeadHours: int(h.Lead), Lons: h.Lons, Lats: h.Lats, Contours: h.Contours,
		Member: int(h.Member), Members: int(h.Members),
	}, nil
}

// PlaneBytes is the size of a scalar's values, and of a vector's speeds.
func (g *Grid) PlaneBytes() int { return 4 * int(g.Lons.Count) * int(g.Lats.Count) }

// RecordBytes is the size of the header and its values.
func (g *Grid) RecordBytes() int {
	if g.IsVector {
		return GridHeaderBytes + 2*g.PlaneBytes()
	}
	return GridHeaderBytes + g.PlaneBytes()
}

// AppendHeader writes the header in Beijing time, since the usual clients ignore the zone.
func (g *Grid) AppendHeader(dst []byte) []byte {
	t := g.Run.In(Beijing)
	h := gridLayout{
		Signature: signature, Type: scalarType, Level: g.Level,
		Year: int32(t.Year()), Month: int32(t.Month()), Day: int32(t.Day()), Hour: int32(t.Hour()), Zone: 8, Lead: int32(g.LeadHours),
		Lons: g.Lons, Lats: g.Lats, Contours: g.Contours,
		Member: int16(g.Member), Members: int16(g.Members), Minute: int16(t.Minute()), Second: int16(t.Second()),
	}
	if g.IsVector {
		h.Type = vectorType
	}
	putText(h.Model[:], g.Model)
	putText(h.Element[:], g.Element)
	putText(h.Description[:], g.Description)
	dst, _ = binary.Append(dst, le, &h) // the layout has a fixed size
	return dst
}

var (
	missingBits = math.Float32bits(Missing)
	nanBits     = math.Float32bits(float32(math.NaN()))
)

// ReadValues fills values from data, with NaN for Missing.
func ReadValues(values []float32, data []byte) {
	// Four at a time take a third as long, since bounds are checked once for all.
	for ; len(values) >= 4; values, data = values[4:], data[16:] {
		to, from := (*[4]float32)(values), (*[16]byte)(data)
		to[0], to[1], to[2], to[3] = valueOf(from[0:]), valueOf(from[4:]), valueOf(from[8:]), valueOf(from[12:])
	}
	for i := range values {
		values[i] = valueOf(data[4*i:])
	}
}

func valueOf(data []byte) float32 {
	bits := le.Uint32(data)
	if bits == missingBits {
		bits = nanBits
	}
	return math.Float32frombits(bits)
}

// AppendValues writes NaN as Missing. A value that really is 9999 becomes the next float32, so that it is not lost.
func AppendValues(dst []byte, values []float32) []byte {
	dst = slices.Grow(dst, 4*len(values))
	for _, value := range values {
		bits := math.Float32bits(value)
		if value != value {
			bits = missingBits
		} else if bits == missingBits {
			bits++
		}
		dst = le.AppendUint32(dst, bits)
	}
	return dst
}
