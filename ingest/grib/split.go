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
	"slices"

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
// next message that it can find. If it passed over stray bytes, its last part has a note and no data.
func Split(r io.Reader) iter.Seq2[source.Part, error] {
	return func(yield func(source.Part, error) bool) {
		in := &stream{reader: r}
		inDamage := false
		var stray strays
		for number := 1; ; number++ {
			passed := skipToMessage(in)
			if !inDamage && in.failure() == nil {
				if err := passed.damage(); err == nil {
					stray.add(passed)
				} else if !yield(source.Part{}, err) {
					return
				}
			}
			if passed.isLast {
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
		} else if stray.places > 0 {
			yield(source.Part{Notes: []string{stray.note()}, End: in.offset}, nil)
		}
	}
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
