package mdfs

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"golang.org/x/text/encoding/simplifiedchinese"

	"isotach/fault"
	"isotach/internal/small"
)

// ValueType says how an element's values are written.
type ValueType int16

// The types of value.
const (
	Byte ValueType = iota + 1
	Int16
	Int32
	Int64
	Float32
	Float64
	Text
)

// Element is a column of a station file, with an entry for each station.
type Element struct {
	ID   int16
	Type ValueType
	// Numbers has NaN where a station reports nothing. It is nil for Text, which has "" there.
	Numbers []float64
	Texts   []string
}

// Stations is the reports of one time.
type Stations struct {
	Description string
	Level       float32
	Time        time.Time
	// IDs that the file gives as integers have at least five digits, as WMO writes them.
	IDs        []string
	Lats, Lons []float32
	Elements   []Element
}

type stationsLayout struct {
	Signature                                    [4]byte
	Type                                         int16
	Description                                  [100]byte
	Level                                        float32
	LevelDescription                             [50]byte
	Year, Month, Day, Hour, Minute, Second, Zone int32
	TextIDs                                      int16
	_                                            [98]byte
	Stations                                     int32
	Elements                                     int16
}

const (
	stationsHeaderBytes = 294
	// leastStationBytes is an empty id, a position and a count.
	leastStationBytes = 12
	// maxCellsPerByte keeps a small file of many elements and many stations from taking all memory.
	maxCellsPerByte = 32
	// generalType is the type of file that may hold any elements.
	generalType = 3
)

// cursor reads zeros past the end, and remembers that it did.
type cursor struct {
	rest  []byte
	isCut bool
}

func (c *cursor) take(n int) (taken []byte) {
	if n > len(c.rest) {
		c.rest, c.isCut = nil, true
		return make([]byte, n)
	}
	taken, c.rest = c.rest[:n], c.rest[n:]
	return taken
}

func (c *cursor) short() int16   { return int16(le.Uint16(c.take(2))) }
func (c *cursor) float() float32 { return math.Float32frombits(le.Uint32(c.take(4))) }
func (c *cursor) text() string   { return decodeText(c.take(int(uint16(c.short())))) }

func (c *cursor) number(t ValueType) float64 {
	switch t {
	case Byte:
		return float64(int8(c.take(1)[0]))
	case Int16:
		return float64(c.short())
	case Int32:
		return float64(int32(le.Uint32(c.take(4))))
	case Int64:
		return float64(int64(le.Uint64(c.take(8))))
	case Float32:
		return float64(c.float())
	}
	return math.Float64frombits(le.Uint64(c.take(8)))
}

// ReadStations reads a whole file. Values come as they are written, 9999 too.
func ReadStations(data []byte) (*Stations, error) {
	var h stationsLayout
	if _, err := binary.Decode(data, le, &h); err != nil {
		return nil, cutOffHeader(len(data), stationsHeaderBytes)
	}
	at, err := moment(h.Year, h.Month, h.Day, h.Hour, h.Minute, h.Second, h.Zone)
	count := int(h.Stations)
	switch {
	case err != nil:
		return nil, err
	case count < 0 || h.Elements < 0 || h.TextIDs < 0 || h.TextIDs > 1 || math.IsNaN(float64(h.Level-h.Level)):
		return nil, fault.Invalid.Errorf("its header is damaged: it announces %d stations with %d elements and ids of kind %d, at level %v", count, h.Elements, h.TextIDs, h.Level)
	case count > len(data)/leastStationBytes:
		return nil, fault.Invalid.Errorf("it is cut off: %d bytes cannot hold the %d stations that its header announces", len(data), count)
	case count*int(h.Elements) > maxCellsPerByte*len(data):
		return nil, fault.TooLarge.Errorf("it announces %d elements for each of %d stations, but has only %d bytes", h.Elements, count, len(data))
	}
	s := &Stations{
		Description: decodeText(h.Description[:]), Level: h.Level, Time: at,
		IDs: make([]string, count), Lats: make([]float32, count), Lons: make([]float32, count),
	}
	c := &cursor{rest: data[stationsHeaderBytes:]}
	byID, err := s.readElements(c, int(h.Elements))
	if err != nil {
		return nil, err
	}
	for i := range count {
		if h.TextIDs == 1 {
			s.IDs[i] = c.text()
		} else {
			s.IDs[i] = fmt.Sprintf("%05d", int32(c.number(Int32)))
		}
		s.Lons[i], s.Lats[i] = c.float(), c.float()
		for n := c.short(); n > 0 && !c.isCut; n-- {
			id := c.short()
			switch e := byID[id]; {
			case c.isCut:
			case e == nil:
				return nil, fault.Invalid.Errorf("station %d of %d has the element %d, which the header does not declare", i+1, count, id)
			case e.Type == Text:
				e.Texts[i] = c.text()
			default:
				e.Numbers[i] = c.number(e.Type)
			}
		}
		if c.isCut {
			return nil, fault.Invalid.Errorf("it is cut off in station %d of %d", i+1, count)
		}
	}
	if slices.ContainsFunc(c.rest, func(b byte) bool { return b != 0 }) {
		return nil, fault.Invalid.Errorf("it has %d bytes after the %d stations that its header announces", len(c.rest), count)
	}
	return s, nil
}

func (s *Stations) readElements(c *cursor, count int) (map[int16]*Element, error) {
	byID := map[int16]*Element{}
	s.Elements = make([]Element, count)
	for i := range s.Elements {
		e := &s.Elements[i]
		e.ID, e.Type = c.short(), ValueType(c.short())
		switch {
		case c.isCut:
			return nil, fault.Invalid.Errorf("it is cut off in its list of %d elements", count)
		case e.Type < Byte || e.Type > Text:
			return nil, fault.Invalid.Errorf("its element %d has the value type %d, and there are only 1 to 7", e.ID, e.Type)
		case byID[e.ID] != nil:
			return nil, fault.Invalid.Errorf("it declares the element %d twice", e.ID)
		case e.Type == Text:
			e.Texts = make([]string, len(s.IDs))
		default:
			e.Numbers = make([]float64, len(s.IDs))
			small.Fill(e.Numbers, math.NaN())
		}
		byID[e.ID] = e
	}
	return byID, nil
}

// Append writes the file, in Beijing time. Its ids are integers if all can be.
func (s *Stations) Append(dst []byte) []byte {
	t := s.Time.In(Beijing)
	h := stationsLayout{
		Signature: signature, Type: generalType, Level: s.Level,
		Year: int32(t.Year()), Month: int32(t.Month()), Day: int32(t.Day()),
		Hour: int32(t.Hour()), Minute: int32(t.Minute()), Second: int32(t.Second()), Zone: 8,
		Stations: int32(len(s.IDs)), Elements: int16(len(s.Elements)),
	}
	putText(h.Description[:], s.Description)
	numbers := make([]int64, len(s.IDs))
	for i, id := range s.IDs {
		var err error
		if numbers[i], err = strconv.ParseInt(id, 10, 32); err != nil {
			h.TextIDs = 1
		}
	}
	dst, _ = binary.Append(dst, le, &h) // the layout has a fixed size
	for _, e := range s.Elements {
		dst = le.AppendUint16(le.AppendUint16(dst, uint16(e.ID)), uint16(e.Type))
	}
	for i, id := range s.IDs {
		if h.TextIDs == 1 {
			dst = appendText(dst, id)
		} else {
			dst = le.AppendUint32(dst, uint32(numbers[i]))
		}
		dst = s.appendValues(appendNumber(appendNumber(dst, Float32, float64(s.Lons[i])), Float32, float64(s.Lats[i])), i)
	}
	return dst
}

func (s *Stations) appendValues(dst []byte, station int) []byte {
	countAt, count := len(dst), uint16(0)
	dst = append(dst, 0, 0)
	for _, e := range s.Elements {
		switch {
		case e.Type == Text && e.Texts[station] != "":
			dst = appendText(le.AppendUint16(dst, uint16(e.ID)), e.Texts[station])
		case e.Type != Text && !math.IsNaN(e.Numbers[station]):
			dst = appendNumber(le.AppendUint16(dst, uint16(e.ID)), e.Type, e.Numbers[station])
		default:
			continue
		}
		count++
	}
	le.PutUint16(dst[countAt:], count)
	return dst
}

func appendText(dst []byte, text string) []byte {
	encoded := make([]byte, min(4*len(text), math.MaxInt16))
	size, _, _ := simplifiedchinese.GB18030.NewEncoder().Transform(encoded, []byte(text), true)
	return append(le.AppendUint16(dst, uint16(size)), encoded[:size]...)
}

func appendNumber(dst []byte, t ValueType, value float64) []byte {
	switch t {
	case Byte:
		return append(dst, byte(int64(value)))
	case Int16:
		return le.AppendUint16(dst, uint16(int64(value)))
	case Int32:
		return le.AppendUint32(dst, uint32(int64(value)))
	case Int64:
		return le.AppendUint64(dst, uint64(int64(value)))
	case Float32:
		return le.AppendUint32(dst, math.Float32bits(float32(value)))
	}
	return le.AppendUint64(dst, math.Float64bits(value))
}
