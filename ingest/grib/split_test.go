package grib

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"isotach/ingest/grib/gribtest"
)

func split(r io.Reader) (messages [][]byte, failures []string) {
	for part, err := range Split(r) {
		if err != nil {
			failures = append(failures, err.Error())
		} else if part.Data != nil {
			messages = append(messages, part.Data)
		}
	}
	return messages, failures
}

func splitJoined(pieces ...[]byte) ([][]byte, []string) {
	return split(bytes.NewReader(slices.Concat(pieces...)))
}

func TestSplitPassesOverEnvelopesAndPadding(t *testing.T) {
	one, two := gribtest.Message(t, 1, "", nil), gribtest.Message(t, 2, "", nil)
	for name, around := range map[string][2]string{
		"nothing":  {"", ""},
		"zeros":    {"", strings.Repeat("\x00", 119)},
		"newline":  {"", "\n"},
		"bulletin": {"0000477100\x01\r\r\n673\r\r\nHTXA50 EGRR 311200 RRA\r\r\n", "\r\r\n\x03"},
		"NOAA":     {"****0000000200****\nYTXA98 KWBN 311200\r\r\n", ""},
	} {
		before, after := []byte(around[0]), []byte(around[1])
		content := slices.Concat(before, one, after, before, two, after)
		for _, r := range []io.Reader{bytes.NewReader(content), iotest.OneByteReader(bytes.NewReader(content))} {
			messages, failures := split(r)
			assert.Empty(t, failures, name)
			assert.Equal(t, [][]byte{one, two}, messages, name)
		}
		assert.Empty(t, notesOn(content), name)
	}
	_, failures := splitJoined(one, make([]byte, 2048-len(one)), two, make([]byte, 2048-len(two)))
	assert.Empty(t, failures, "whole blocks")
}

func TestSplitReportsEveryCut(t *testing.T) {
	for edition := 1; edition <= 2; edition++ {
		whole := gribtest.Message(t, edition, "", nil)
		for length := len(magic); length < len(whole); length++ {
			messages, failures := splitJoined(whole, whole[:length])
			require.Len(t, messages, 1)
			require.Len(t, failures, 1, "cut at %d", length)
			require.Contains(t, failures[0], "cut off")

			// What follows a cut is still found.
			messages, failures = splitJoined(whole[:length], whole, whole)
			require.Equal(t, [][]byte{whole, whole}, messages, "cut at %d", length)
			require.Len(t, failures, 1)
		}
	}
}

func notesOn(content []byte) (notes []string) {
	for part := range Split(bytes.NewReader(content)) {
		notes = append(notes, part.Notes...)
	}
	return notes
}

func TestSplitPassesOverStrayBytesAndSaysSo(t *testing.T) {
	one, two := gribtest.Message(t, 1, "", nil), gribtest.Message(t, 2, "", nil)
	check := func(name string, pieces ...[]byte) {
		content := slices.Concat(pieces...)
		for _, r := range []io.Reader{bytes.NewReader(content), iotest.OneByteReader(bytes.NewReader(content))} {
			messages, failures := split(r)
			assert.Empty(t, failures, name)
			assert.Equal(t, [][]byte{one, two}, messages, name)
		}
		notes := notesOn(content)
		require.Len(t, notes, 1, name)
		assert.Contains(t, notes[0], "stray bytes", name)
	}
	for name, stray := range map[string]string{
		"a byte range one too long": "G",
		"text":                      "404 Not Found\n",
		"long text":                 strings.Repeat("GRIB files from Météo\n", 500),
		"multipart ranges":          "\r\n--THIS_STRING_SEPARATES\r\nContent-Range: bytes 0-7777/17777\r\n\r\n",
		"Fortran's record marks":    "\xb3\x00\x00\x00\x94\x00\x00\x00",
	} {
		check(name, one, []byte(stray), two)
		check(name, one, two, []byte(stray))
		check(name, []byte(stray), one, []byte(stray), two, []byte(stray))
	}
	check("a tail of zeros", one, two, make([]byte, 100_000))
	check("a number", one, two, []byte("200\n"))
	for from := 9; from < len(two); from++ {
		check("the end of an overwritten file", one, two, two[from:])
	}
	assert.Equal(t, []string{fmt.Sprintf(`passed over stray bytes outside its messages: 1 from byte %d ("G"), and 1 more in later places`, len(one))},
		notesOn(slices.Concat(one, []byte("G"), two, []byte("G"))))
}

func TestSplitReportsWhatWasAMessage(t *testing.T) {
	var good []byte
	for edition := 1; edition <= 2; edition++ {
		good = gribtest.Message(t, edition, "", nil)
		for name, c := range map[string]struct {
			junk       []byte
			alsoAtLast bool
		}{
			"a damaged word":    {slices.Concat([]byte("GRIP"), good[4:]), true},
			"a damaged edition": {slices.Concat(good[:7], []byte{9}, good[8:]), true},
			"a zeroed start":    {slices.Concat(make([]byte, 40), good[40:]), false},
			"a lost start":      {good[len(good)-60:], false},
			"a zeroed message":  {make([]byte, len(good)), false},
			"an erased message": {bytes.Repeat([]byte{0xff}, len(good)), false},
			"a long hole":       {make([]byte, 1<<20-len(good)), false},
		} {
			layouts := [][][]byte{{good, c.junk, good}, {c.junk, good, good}}
			if c.alsoAtLast {
				layouts = append(layouts, [][]byte{good, good, c.junk})
			}
			for _, pieces := range layouts {
				messages, failures := splitJoined(pieces...)
				assert.Len(t, messages, 2, name)
				require.Len(t, failures, 1, name)
				assert.Contains(t, failures[0], "not a GRIB message", name)
			}
		}
	}
	_, failures := splitJoined(good, []byte("\x01\r\r\n673\r\r\nHTXA50 EGRR 311200\r\r\n"))
	require.Len(t, failures, 1)
	assert.Contains(t, failures[0], "cut off")

	_, failures = split(io.MultiReader(bytes.NewReader(good[:50]), iotest.ErrReader(errors.New("bad sector"))))
	assert.Equal(t, []string{"bad sector"}, failures)
}

// sectionsOf indexes the sections of a plain message of edition 2 by number.
func sectionsOf(data []byte) (sections [8][]byte) {
	for rest := data[16 : len(data)-4]; len(rest) > 0; {
		length := binary.BigEndian.Uint32(rest)
		sections[rest[4]], rest = rest[:length], rest[length:]
	}
	return sections
}

func assemble(sections ...[]byte) []byte {
	body := slices.Concat(sections...)
	return slices.Concat(binary.BigEndian.AppendUint64([]byte("GRIB\xff\xff\x00\x02"), uint64(len(body)+20)), body, []byte("7777"))
}

func TestSplitFindsEveryFieldOfAMessage(t *testing.T) {
	first, second := gribtest.Ramp(20, 0), gribtest.Ramp(20, 100)
	first[3], second[3] = math.NaN(), math.NaN()
	a := sectionsOf(gribtest.Message(t, 2, "bitmapPresent=1", first))
	b := sectionsOf(gribtest.Message(t, 2, "bitmapPresent=1 forecastTime=6", second))
	c := sectionsOf(gribtest.Message(t, 2, largerGrid, nil))
	sameBitmap := []byte{0, 0, 0, 6, 6, 254}

	messages, failures := splitJoined(assemble(a[1], a[3], a[4], a[5], a[6], a[7], b[4], b[5], sameBitmap, b[7], c[3], c[4], c[5], c[6], c[7]))
	require.Empty(t, failures)
	require.Len(t, messages, 3)
	for i, want := range [][]float64{first, second, gribtest.Ramp(61*41, 0)} {
		f, err := new(Decoder).Decode(messages[i])
		require.NoError(t, err)
		assertValues(t, want, f.Values)
	}

	for cause, data := range map[string][]byte{
		"earlier bitmap":       assemble(a[1], a[3], a[4], a[5], sameBitmap, a[7]),
		"not the next section": assemble(a[1], a[4], a[5], a[6], a[7]),
		"ends after section 4": assemble(a[1], a[3], a[4], a[5], a[6], a[7], b[4]),
		"section 7 claims":     assemble(a[1], a[3], a[4], a[5], a[6], a[7][:9]),
	} {
		messages, failures = splitJoined(data)
		assert.Empty(t, messages)
		require.Len(t, failures, 1)
		assert.Contains(t, failures[0], cause)
	}
}

func TestSplitKnowsLongMessagesOfEdition1(t *testing.T) {
	for _, keys := range []string{"Nj=1500", "Nj=2900"} { // past 8 MiB, and past 16
		long := gribtest.Message(t, 1, "bitsPerValue=24 Ni=2000 "+keys, nil)
		require.Greater(t, len(long), 1<<23)
		messages, failures := splitJoined(long, long)
		assert.Empty(t, failures)
		require.Len(t, messages, 2)
		assert.True(t, bytes.Equal(long, messages[1]))
	}
}

func FuzzSplit(f *testing.F) {
	f.Add(gribtest.Message(f, 1, "", nil))
	f.Add(gribtest.Message(f, 2, "bitmapPresent=1", nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		messages, _ := splitJoined(data)
		for _, message := range messages {
			again, failures := splitJoined(message)
			require.Empty(t, failures)
			require.Equal(t, [][]byte{message}, again)
		}
	})
}
