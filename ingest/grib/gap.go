package grib

import (
	"bytes"
	"fmt"
	"regexp"

	"isotach/fault"
)

// These match the bytes that are normal outside messages. Between messages, that is the envelope of a WMO bulletin (length,
// sequence number and abbreviated heading) and NOAA's separators. After the last message, it is only a bulletin's ending.
var (
	envelope = regexp.MustCompile(`^(?:[\x00\x01\x03\s]|\*{4}\d{10}\*{4}|\d{3,10}|ZCZC|NNNN|[A-Z]{4}\d\d [A-Z]{4} \d{6}(?: [A-Z]{3})?)*$`)
	ending   = regexp.MustCompile(`^(?:[\x00\x03\s]|NNNN|0{8,10})*$`)
	heading  = regexp.MustCompile(`[\x01*]|ZCZC|[A-Z]{4}\d\d `)
)

const (
	// longestPadding bounds an envelope, and the padding of a message to a whole block.
	longestPadding = 4096
	// No message is shorter than shortestMessage, and next to none is shorter than shortMessage.
	shortestMessage, shortMessage = 48, 128
)

// gap is the bytes before a message, or after the last one.
type gap struct {
	start, length int64
	head          []byte // up to longestPadding
	zeros, binary int64  // how many are 0, and how many others are not found in text
	isLast        bool
}

// skipToMessage advances to the next message or to the end.
func skipToMessage(in *stream) gap {
	g := gap{start: in.offset, isLast: true}
	for more := true; more && g.isLast; {
		// Asking for no more than is needed keeps a slow pipe from holding back a message that has arrived.
		more = in.fill(startSize)
		length := findMessage(in.data)
		if g.isLast = length < 0; g.isLast {
			length = len(in.data)
			if more {
				length -= startSize - 1
			}
		}
		g.extend(in.data[:length])
		in.skip(length)
	}
	return g
}

func (g *gap) extend(data []byte) {
	g.length += int64(len(data))
	g.head = append(g.head, data[:min(len(data), longestPadding-len(g.head))]...)
	for _, b := range data {
		switch {
		case b == 0:
			g.zeros++
		case b < ' ' && (b < '\t' || b > '\r') && b != 1 && b != 3, b > 0xf4:
			g.binary++
		}
	}
}

// hasHole reports a long run of zeros, which is what an unfinished download leaves, unless it fills up a block.
func (g gap) hasHole() bool {
	end := g.start + g.length
	return g.zeros >= shortMessage && (g.length >= longestPadding || end%512 != 0 && (end%120 != 0 || g.zeros >= 240))
}

// belongs reports whether the gap is part of the way that its messages were sent or stored.
func (g gap) belongs() bool {
	allowed := envelope
	if g.isLast {
		allowed = ending
	}
	return g.length == 0 || g.length < longestPadding && !g.hasHole() && allowed.Match(g.head)
}

// damage returns an error if the gap looks like a damaged or lost message. Other unexpected bytes only get a note, from
// strays.
func (g gap) damage() error {
	isText := g.binary == 0 && g.zeros == 0
	switch {
	case g.belongs():
		return nil
	case bytes.HasPrefix(g.head, []byte(magic)) && g.length < startSize, g.isLast && g.zeros < shortMessage && envelope.Match(g.head) && heading.Match(g.head):
		return fault.Invalid.Errorf("it is cut off: a message ends within its heading, at byte %d", g.start+g.length)
	case isText:
		return nil
	case bytes.HasPrefix(g.head, []byte(magic)), g.statesItsLength():
	case g.isLast: // such as the end of a longer file that this one was written over
		return nil
	case g.hasHole(), g.binary > 0 && g.length >= shortMessage, g.length >= shortestMessage && bytes.Contains(g.head, []byte(endMark)):
	default:
		return nil
	}
	return damaged("the %d bytes from byte %d are not a GRIB message (they begin %q)", g.length, g.start, g.head[:min(len(g.head), 16)])
}

// statesItsLength reports whether the gap is a whole message of which only the first word is damaged.
func (g gap) statesItsLength() bool {
	if g.length < shortestMessage {
		return false
	}
	const slack = 120 // for padding
	stated := int64(unsigned(g.head[4:7]))
	if g.head[7] == 2 {
		stated = int64(unsigned(g.head[8:16]))
	}
	return (g.head[7] == 1 || g.head[7] == 2) && stated >= shortestMessage && stated <= g.length && g.length < stated+slack
}

// strays counts the gaps of a file that are neither damage nor part of its framing.
type strays struct {
	first  gap
	places int
	bytes  int64
}

func (s *strays) add(g gap) {
	if g.belongs() {
		return
	}
	if s.places++; s.places == 1 {
		s.first = g
	}
	s.bytes += g.length
}

func (s *strays) note() string {
	text := fmt.Sprintf("passed over stray bytes outside its messages: %d from byte %d (%q)", s.first.length, s.first.start, s.first.head[:min(len(s.first.head), 16)])
	if s.places > 1 {
		text += fmt.Sprintf(", and %d more in later places", s.bytes-s.first.length)
	}
	return text
}
