package store

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"isotach/fault"
	"isotach/field"
	"isotach/store/internal/catalog"
)

// LeftRun is a run that a copy has left out, wholly or in part.
type LeftRun struct {
	Run field.Time `json:"run"`
	// Kind is fault.Conflict or fault.Corrupt, and Why names the first field concerned.
	Kind fault.Kind `json:"kind"`
	Why  string     `json:"why"`
}

// leave notes why the current run is not copied whole, if that is a conflict or damage. It returns any other error.
func (b *copyBatch) leave(ctx context.Context, cause error) error {
	cause = b.source.explain(ctx, cause)
	kind := fault.KindOf(cause)
	if kind != fault.Conflict && kind != fault.Corrupt {
		return cause
	}
	if at := &b.next; !at.leftRun() {
		at.Left = append(slices.Clip(at.Left), LeftRun{at.run, kind, cause.Error()})
	}
	return nil
}

func (at *copyCursor) leftRun() bool {
	return len(at.Left) > 0 && at.Left[len(at.Left)-1].Run == at.run
}

// shortfall returns the error for a finished copy that had to leave runs out or could not mend damage, or else nil.
func (c *copier) shortfall() error {
	const listed = 20
	kind, lines := fault.Conflict, []string(nil)
	for _, left := range c.at.Left {
		if left.Kind == fault.Corrupt {
			kind = fault.Corrupt
		}
		lines = append(lines, fmt.Sprintf("run %s was left: %s", left.Run, left.Why))
	}
	if len(lines) > listed {
		lines = append(lines[:listed], fmt.Sprintf("and so were %d more runs", len(lines)-listed))
	}
	if c.lost > 0 {
		kind, lines = fault.Corrupt, append(lines, "the destination has damage that the source cannot mend: isotach check names it")
	}
	if lines == nil {
		return nil
	}
	return kind.Errorf("%s", strings.Join(lines, "\n"))
}

// conflict returns fault.Conflict if the destination contradicts anything in a run. It is asked before any of the run
// is copied, so that two editions of a run are not mixed.
func (b *copyBatch) conflict(ctx context.Context, run field.Time, isHeld bool) error {
	for _, v := range b.source.variables.all {
		var held *catalog.Finder[entry]
		for e, err := range b.source.fieldTree(v).Scan(ctx, catalog.Span{From: run, To: run}) {
			if err != nil {
				break // copying it will tell
			}
			if held == nil {
				ours, err := b.names.resolve(v.Variable, b.redescribes)
				if err != nil {
					return err
				} else if !isHeld {
					break
				}
				held = &catalog.Finder[entry]{Tree: *b.target.fieldTree(ours)}
			}
			f, err := b.arrival(ctx, e)
			if err != nil {
				continue
			}
			if f.old, err = f.predecessor(ctx, v, held); err != nil {
				return err
			}
			if _, related := b.sharedVersions(f.old, e); !related {
				return fault.Conflict.Errorf("%s has different values in the two stores, and neither replaced the other: remove its run from the destination, and copy again",
					storedField{b.from, v, e, &e.version})
			}
		}
	}
	return nil
}

// sharedVersions counts the leading versions that two entries have in common. The entries are related if one's history
// continues the other's, or if their current values are equal.
func (b *copyBatch) sharedVersions(old, source *entry) (shared int, related bool) {
	if old == nil {
		return 0, true
	}
	ours, theirs := slices.Collect(old.versions), slices.Collect(source.versions)
	for shared < min(len(ours), len(theirs)) && ours[shared].digest == theirs[shared].digest {
		shared++
	}
	// Each version of reports has only the changed rows, so equal last versions do not mean equal reports.
	return shared, shared == min(len(ours), len(theirs)) || old.digest == source.digest && b.source.Kind() != Stations
}

// soundPart returns a version without its damaged layouts. Unless the batch is careful, it assumes that there are none.
func (b *copyBatch) soundPart(ctx context.Context, f storedField) (_ version, readable bool, err error) {
	var found flaws
	if b.careful {
		found, err = b.inspector.inspect(ctx, f)
	}
	if found.inSeries {
		b.unbuilt[f.entry.key.Run] = true
	}
	rest, readable := f.version.without(found)
	return rest, readable, err
}
