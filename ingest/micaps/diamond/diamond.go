// Package diamond reads the text files of MICAPS: types 4 and 11, which are grids, and 1, 2 and 3, which are stations.
// It returns a file's content as it is written. The caller interprets that, with the help of the file's name and folder.
package diamond

import (
	"bytes"
	"strconv"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"isotach/fault"
)

// The types of file that can be read.
const (
	Surface  = 1
	UpperAir = 2
	General  = 3
	Scalar   = 4
	Vector   = 11
)

// Header is what all types begin with.
type Header struct {
	Type  int
	Title string
	// Day is midnight on a clock whose zone the file does not give. Hour is apart, since some files swap it with the lead.
	Day   time.Time
	Hour  int
	Level float64
}

func newScanner(data []byte) *scanner {
	// Only a byte-order mark begins with a byte past ASCII, so other files are spared a copy.
	if len(data) > 0 && data[0] >= 0x80 {
		data, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	return &scanner{text: data}
}

// TypeOf reports whether a file begins as a diamond file does, and which type it says that it is.
func TypeOf(head []byte) (number int, ok bool) {
	return newScanner(head[:min(len(head), 1024)]).fileType()
}

func (s *scanner) fileType() (number int, ok bool) {
	if !bytes.EqualFold(s.word(), []byte("diamond")) {
		return 0, false
	}
	number, _ = strconv.Atoi(string(s.word()))
	return number, true
}

func (s *scanner) begin() (h Header, err error) {
	h.Type, _ = s.fileType()
	if h.Type < Surface || h.Type > Scalar && h.Type != Vector {
		return h, fault.Unsupported.Errorf("it is a MICAPS file of type diamond %d, and only types 1, 2, 3, 4 and 11 can be read", h.Type)
	}
	// A title should be one word, but people leave it out or put spaces in it. Then it ends with its line.
	start := s.at
	if lineEnd := bytes.IndexAny(s.text[start:], "\r\n"); lineEnd >= 0 && !s.holdsHeader(start+lineEnd) {
		s.at += lineEnd
		if len(bytes.TrimSpace(s.text[start:s.at])) == 0 && !s.numberFollows() {
			s.word() // the title has a line of its own
		}
	} else {
		s.word()
	}
	h.Title = decode(bytes.TrimSpace(s.text[start:s.at]))
	h.Day, h.Hour = s.date(), s.count("hour")
	return h, s.err
}

// holdsHeader reports whether the line goes on with a date after a title of one word.
func (s scanner) holdsHeader(lineEnd int) bool {
	s.text = s.text[:lineEnd]
	s.word()
	s.skip(3, "date")
	return s.err == nil
}

func (s scanner) numberFollows() bool {
	_, _, ok := parseNumber(s.word())
	return ok
}

// FullYear makes 1950 to 2049 of a year with two digits.
func FullYear(year int) int {
	switch {
	case year < 50:
		return year + 2000
	case year < 100:
		return year + 1900
	}
	return year
}

func (s *scanner) date() time.Time {
	year, month, day := FullYear(s.count("year")), s.count("month"), s.count("day")
	t := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	if year < 1000 || year > 9999 || int(t.Month()) != month || t.Day() != day {
		s.failf("the header's date, %d-%02d-%02d, does not exist", year, month, day)
	}
	return t
}
