package diamond

import (
	"bytes"
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/simplifiedchinese"

	"isotach/fault"
)

// scanner reads words. Line breaks mean nothing. After its first error it reads only zeros.
type scanner struct {
	text []byte
	at   int
	err  error
}

// isSpace takes in the control characters, among them the mark with which DOS ends a file. No byte of a GBK character is one.
func isSpace(c byte) bool { return c <= ' ' }

// word returns nothing at the end.
func (s *scanner) word() []byte {
	for s.at < len(s.text) && isSpace(s.text[s.at]) {
		s.at++
	}
	start := s.at
	for s.at < len(s.text) && !isSpace(s.text[s.at]) {
		s.at++
	}
	return s.text[start:s.at]
}

func (s scanner) wordsLeft() (count int) {
	for len(s.word()) > 0 {
		count++
	}
	return count
}

func (s *scanner) failf(format string, args ...any) {
	if s.err == nil {
		line := 1 + bytes.Count(s.text[:s.at], []byte("\n"))
		s.err = fault.Invalid.Errorf("line %d: "+format, append([]any{line}, args...)...)
	}
}

// header reads a number of the header, which cannot be missing.
func (s *scanner) header(what string) float64 {
	word := s.word()
	value, _, ok := parseNumber(word)
	switch {
	case len(word) == 0 && s.err == nil:
		s.err = fault.Invalid.Errorf("it is cut off in its header, before the %s", what)
	case !ok || math.IsNaN(value):
		s.failf("the header's %s is %.40q, which is not a number%s", what, decode(word), advice(word))
	}
	if s.err != nil {
		return 0
	}
	return value
}

// count reads a whole number of the header.
func (s *scanner) count(what string) int {
	value := s.header(what)
	if value < 0 || value > math.MaxInt32 || value != math.Trunc(value) {
		s.failf("the header's %s is %v, which is not a whole number from 0 up", what, value)
		return 0
	}
	return int(value)
}

// skip passes over numbers that only say how to draw.
func (s *scanner) skip(count int, what string) {
	for ; count > 0 && s.err == nil; count-- {
		s.header(what)
	}
}

// value reads a value, with NaN for missing, and says how many decimals it has.
func (s *scanner) value() (float64, int) {
	word := s.word()
	value, decimals, ok := parseNumber(word)
	if !ok {
		s.failf("%.40q is not a number%s", decode(word), advice(word))
	}
	return maskMissing(value), decimals
}

// IsMissing reports whether a value is MICAPS's code for a missing one, or meteva's.
func IsMissing(value float64) bool { return value == 9999 || value == 999999 }

func maskMissing(value float64) float64 {
	if IsMissing(value) {
		return math.NaN()
	}
	return value
}

func advice(word []byte) string {
	if bytes.ContainsAny(word, ",;") {
		return ": write decimals with a point, and put spaces between values"
	}
	return ""
}

var powersOfTen = [...]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15}

// plain reads a number like -12.50 that starts text and fills a word. Size is 0 if there is anything else.
// Fifteen digits are exact in a float64, so the one division rounds correctly.
func plain(text []byte) (value float64, decimals, size int) {
	var digits int64
	i, count, point := 0, 0, -1
	if len(text) > 0 && text[0] == '-' {
		i++
	}
	for ; i < len(text); i++ {
		if c := text[i]; c-'0' <= 9 {
			digits = digits*10 + int64(c-'0')
			count++
		} else if c == '.' && point < 0 {
			point = count
		} else if isSpace(c) {
			break
		} else {
			return 0, 0, 0
		}
	}
	if count == 0 || count >= len(powersOfTen) {
		return 0, 0, 0
	}
	if point >= 0 {
		decimals = count - point
	}
	if text[0] == '-' {
		digits = -digits // so -0.0 is 0, and stays among the integers
	}
	return float64(digits) / powersOfTen[decimals], decimals, i
}

var (
	withThousands = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$`)
	anyDecimal    = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)
)

// parseNumber gives NaN for the stars with which Fortran fills a field that is too narrow.
func parseNumber(word []byte) (value float64, decimals int, ok bool) {
	if value, decimals, size := plain(word); size > 0 {
		return value, decimals, true
	}
	text := string(word)
	switch {
	case text != "" && strings.Trim(text, "*") == "", strings.EqualFold(strings.TrimPrefix(text, "-"), "nan"):
		return math.NaN(), 0, true
	case withThousands.MatchString(text):
		return parseNumber(bytes.ReplaceAll(word, []byte(","), nil))
	case !anyDecimal.MatchString(text):
		return 0, 0, false
	}
	value, err := strconv.ParseFloat(text, 64)
	return value, 0, err == nil && math.Abs(value) <= math.MaxFloat32
}

// decode reads a word as UTF-8 if it is that, and otherwise as GBK: the format allows both, and marks neither.
func decode(word []byte) string {
	if !utf8.Valid(word) {
		word, _ = simplifiedchinese.GB18030.NewDecoder().Bytes(word) // what is no character becomes U+FFFD
	}
	return string(word)
}
