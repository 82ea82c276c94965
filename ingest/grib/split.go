// Package grib reads GRIB editions 1 and 2.
//
// Split cuts a stream into messages of one field each, in plain Go. A Decoder turns those into fields
// through ecCodes, and belongs in a worker process.
package grib

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"slices"

	"isotach/fault"
	"isotach/ingest/source"
)

const (
	magic = "GRIB"
	// startSize is how many bytes tell the start of a message from the same word in text.
	startSize = 8
)

// Recognise reports whether a message starts within the first bytes of a file.
func Recognise(head []byte) bool { return findMessage(head) >= 0 }

func findMessage(data []byte) int {
	for from := 0; ; from++ {
		found := bytes.Index(data[from:], []byte(magic))
		from += found
		if found < 0 || from+startSize > len(data) {
			return -1
		}
		if edition := data[from+7]; edition == 1 || edition == 2 {
			return from
		}
	}
}

// Split yields a part for each field. After an error that blames the content, it goes on with the
// next message that it can find.
func Split(r io.Reader) iter.Seq2[source.Part, error] {
	return func(yield func(source.Part, error) bool) {
		in := &stream{reader: r}
		inDamage := false
		for number := 1; ; number++ {
			found, junk := skipToMessage(in)
			if junk != nil && !inDamage && in.failure() == nil && !yield(source.Part{}, junk) {
				return
			}
			if !found {
				break
			}
			place := fmt.Sprintf("message %d", number)
			length, fields, err := frame(in)
			if in.failure() != nil {
				break
			}
			if inDamage = err != nil; inDamage {
				if !yield(source.Part{}, fmt.Errorf("%s, at byte %d: %w", place, in.offset, err)) {
					return
				}
				length = len(magic)
			}
			for i, f := range fields {
				part := source.Part{Place: place, Data: f.message(), End: in.offset + int64(length), Memory: f.memory}
				if len(fields) > 1 {
					part.Place += fmt.Sprintf(", field %d", i+1)
				}
				if !yield(part, nil) {
					return
				}
			}
			in.skip(length)
		}
		if err := in.failure(); err != nil {
			yield(source.Part{}, err)
		}
	}
}

// What may stand between messages: the envelope of a WMO bulletin (length, sequence number and
// abbreviated heading), with NOAA's separators. After the last message only its ending may.
var (
	envelope = regexp.MustCompile(`^(?:[\x00\x01\x03\s]|\*{4}\d{10}\*{4}|\d{3,10}|ZCZC|NNNN|[A-Z]{4}\d\d [A-Z]{4} \d{6}(?: [A-Z]{3})?)*$`)
	ending   = regexp.MustCompile(`^(?:[\x00\x03\s]|NNNN|0{8,10})*$`)
)

// longestGap bounds an envelope, and the padding of a message to a whole block.
const longestGap = 4096

// skipToMessage advances to the next message or to the end, and reports what should not have been on the way.
func skipToMessage(in *stream) (found bool, junk error) {
	start := in.offset
	var gap []byte
	for more := true; more && !found; {
		// Asking for no more than is needed keeps a slow pipe from holding back a message that has arrived.
		more = in.fill(startSize)
		length := findMessage(in.data)
		if found = length >= 0; !found {
			length = len(in.data)
			if more {
				length -= startSize - 1
			}
		}
		gap = append(gap, in.data[:min(length, longestGap-len(gap))]...)
		in.skip(length)
	}
	allowed := ending
	if found {
		allowed = envelope
	}
	length := in.offset - start
	// Long runs of zeros are what an unfinished download leaves, unless they fill up a block.
	zeros := bytes.Count(gap, []byte{0})
	isPadded := zeros < 128 || in.offset%512 == 0 || in.offset%120 == 0 && zeros < 240
	switch {
	case length == 0 || length < longestGap && isPadded && allowed.Match(gap):
		return found, nil
	case !found && (envelope.Match(gap) && zeros < 128 || bytes.HasPrefix([]byte(magic), gap[:min(len(gap), len(magic))])):
		return false, fault.Invalid.Errorf("it is cut off: it ends within the heading of a message, at byte %d", in.offset)
	}
	return found, fault.Invalid.Errorf("it is damaged: the %d bytes from byte %d are not a GRIB message (they begin %q)", length, start, gap[:min(len(gap), 16)])
}

// stream is a window on a reader that grows only as bytes really arrive, whatever a damaged length claims.
type stream struct {
	reader io.Reader
	buffer []byte
	data   []byte // the unread part of buffer
	offset int64  // of data in the stream
	err    error
}

// fill reports whether data could be made to hold n bytes.
func (s *stream) fill(n int) bool {
	const leastRead = 64 << 10
	for len(s.data) < n && s.err == nil {
		if cap(s.data)-len(s.data) < leastRead {
			s.buffer = slices.Grow(s.buffer[:0], 2*len(s.data)+leastRead)
			s.data = append(s.buffer, s.data...)
		}
		var read int
		read, s.err = s.reader.Read(s.data[len(s.data):min(cap(s.data), n+leastRead)])
		s.data = s.data[:len(s.data)+read]
	}
	return len(s.data) >= n
}

func (s *stream) skip(n int) {
	s.data = s.data[n:]
	s.offset += int64(n)
}

func (s *stream) failure() error {
	if errors.Is(s.err, io.EOF) {
		return nil
	}
	return s.err
}
