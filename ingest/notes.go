package ingest

import (
	"fmt"
	"slices"

	"isotach/fault"
)

// A report has this many notes at most, each of about this many bytes.
const (
	mostNotes = 20
	noteBytes = 600
)

// notes gathers equal sentences, and names where each was first met.
type notes struct {
	kept    []note
	dropped int
}

type note struct {
	sentence, origin string
	repeats          int
}

func (n *notes) add(origin string, sentences ...string) {
	for _, sentence := range sentences {
		switch i := slices.IndexFunc(n.kept, func(earlier note) bool { return earlier.sentence == sentence }); {
		case i >= 0:
			n.kept[i].repeats++
		case len(n.kept) < mostNotes:
			n.kept = append(n.kept, note{sentence: sentence, origin: origin})
		default:
			n.dropped++
		}
	}
}

func (n *notes) lines() (lines []string) {
	for _, one := range n.kept {
		line := fault.Excerpt(one.sentence, noteBytes)
		if one.repeats > 0 {
			line = fmt.Sprintf("%s (and %d more): %s", one.origin, one.repeats, line)
		} else if one.origin != "" {
			line = one.origin + ": " + line
		}
		lines = append(lines, line)
	}
	if n.dropped > 0 {
		lines = append(lines, fmt.Sprintf("and %d more notes", n.dropped))
	}
	return lines
}
