// Package mdfs reads and writes the binary files of MICAPS4: grids, vectors, ensembles and stations.
// They are little-endian without padding, and their text is GBK.
package mdfs

import (
	"bytes"
	"encoding/binary"
	"time"

	"golang.org/x/text/encoding/simplifiedchinese"

	"isotach/fault"
)

// Missing is what MICAPS writes where it has no value.
const Missing = 9999

// Beijing is the zone in which MICAPS names its files.
var Beijing = time.FixedZone("UTC+8", 8*3600)

var (
	signature = [4]byte{'m', 'd', 'f', 's'}
	le        = binary.LittleEndian
)

// The types of file that hold a grid. Those of stations have many numbers.
const (
	scalarType = 4
	vectorType = 11
)

// Recognise reports whether a file begins as an mdfs file does.
func Recognise(head []byte) bool { return bytes.HasPrefix(head, signature[:]) }

// IsGrid tells a grid from stations.
func IsGrid(head []byte) bool {
	return len(head) >= 6 && (le.Uint16(head[4:]) == scalarType || le.Uint16(head[4:]) == vectorType)
}

func decodeText(padded []byte) string {
	text, _, _ := bytes.Cut(padded, []byte{0})
	text, _ = simplifiedchinese.GB18030.NewDecoder().Bytes(text) // what is no character becomes U+FFFD
	return string(bytes.TrimSpace(text))
}

// putText fills a field with as many whole characters as fit.
func putText(field []byte, text string) {
	_, _, _ = simplifiedchinese.GB18030.NewEncoder().Transform(field, []byte(text), true)
}

// moment checks a header's time, which time.Date would quietly carry over into another day.
func moment(year, month, day, hour, minute, second, zone int32) (time.Time, error) {
	if zone < -12 || zone > 14 {
		return time.Time{}, fault.Invalid.Errorf("its header is damaged: %d is no time zone", zone)
	}
	t := time.Date(int(year), time.Month(month), int(day), int(hour), int(minute), int(second), 0, time.FixedZone("", int(zone)*3600))
	if year < 1000 || year > 9999 || int32(t.Year()) != year || int32(t.Month()) != month || int32(t.Day()) != day ||
		int32(t.Hour()) != hour || int32(t.Minute()) != minute || int32(t.Second()) != second {
		return t, fault.Invalid.Errorf("its header is damaged: %d-%02d-%02d %02d:%02d:%02d is no time", year, month, day, hour, minute, second)
	}
	return t, nil
}

func cutOffHeader(has, needs int) error {
	return fault.Invalid.Errorf("it is cut off in its header, after %d of %d bytes", has, needs)
}
