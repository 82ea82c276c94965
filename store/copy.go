package store

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"

	"isotach/access"
	"isotach/fault"
	"isotach/field"
	"isotach/grid"
	"isotach/store/internal/catalog"
)

// CopyOptions tune Copy. The zero value is right for most uses.
type CopyOptions struct {
	// CommitBytes is about how much is copied between commits, and so what an interruption loses.
	CommitBytes int64
	// Quick skips checking the data that the destination already has. Otherwise Copy reads that data, and
	// mends any damage from the source.
	Quick bool
	// Progress is called with how many of the source's bytes have been copied or were already in the destination.
	Progress func(done, total int64)
}

// Copied counts what Copy has committed.
type Copied struct {
	// Kind is set if the counts are of reports or files.
	Kind Kind `json:"kind,omitempty"`
	// Fields were added or gained a version or a segment. Unchanged ones were there already.
	Fields    int64 `json:"fields"`
	Unchanged int64 `json:"unchanged"`
	Bytes     int64 `json:"bytes"`
	Tags      int   `json:"tags,omitempty"`
	// Mended counts the destination's fields that were damaged, and Left the runs that could not be copied whole.
	Mended int       `json:"mended,omitempty"`
	Left   []LeftRun `json:"left,omitempty"`
}

// errStale means that the destination changed under a batch, which is then planned again.
var errStale = fault.Conflict.Errorf("the destination keeps changing under the copy: try again")

const maxReplans = 5

// Copy adds to a dataset of this store what it lacks of the one with that name in another: fields with their
// replaced versions and availability, segments, seals, pins and tags. It decodes no tile, and removes nothing. It
// commits as it goes, so a second call goes on where the first one ended. The policy is not copied, and a
// run's age counts from the copy. It goes on past a run that is damaged or in conflict, and then returns an error
// that names it.
func (s *Store) Copy(ctx context.Context, from *Store, name string, opts CopyOptions) (Copied, error) {
	if err := access.CheckWrite(ctx, name); err != nil {
		return Copied{}, err
	}
	opts.CommitBytes = cmp.Or(opts.CommitBytes, 1<<30)
	c := copier{CopyOptions: opts, from: dataset{from, name}, to: dataset{s, name}, at: copyCursor{run: field.MinTime}}
	if err := c.prepareTarget(ctx); err != nil {
		return c.at.Copied, err
	}
	for replans := 0; !c.at.ended; {
		switch err := c.copyBatch(ctx); {
		case err == nil:
			replans, c.careful = 0, false
		case !c.careful && fault.KindOf(err) == fault.Corrupt:
			slog.Warn("the copy met damage, and takes what is sound", "dataset", name, "cause", err)
			c.careful = true
		case replans < maxReplans && (errors.Is(err, errStale) || fault.KindOf(err) == fault.Expired):
			c.segments, replans = nil, replans+1
		default:
			return c.at.Copied, err
		}
	}
	err := c.copyTags(ctx)
	return c.at.Copied, errors.Join(c.shortfall(), err)
}

func (c *copier) prepareTarget(ctx context.Context) error {
	source, err := c.from.newest(ctx)
	if err != nil {
		return err
	}
	target, err := c.to.newest(ctx)
	if fault.KindOf(err) == fault.NotFound {
		return nil
	} else if err != nil {
		return err
	}
	if c.redescribes = source.time > target.time; c.Quick {
		return c.to.migrate(ctx)
	}
	mended, err := c.to.store.MendFrom(ctx, c.from.store, c.to.name)
	c.at.Mended, c.lost = mended.Fields, mended.Lost
	return err
}

type copier struct {
	CopyOptions
	from, to dataset
	at       copyCursor // as of the last commit
	// segments maps the source's segments that the last batch copied to their places in the destination, because a
	// segment may span runs and so batches. It is valid only if nobody else has committed since lastCommit.
	segments   map[Blob]Blob
	lastCommit int64
	// redescribes is set if the source has changed more recently than the destination. So a backup follows a
	// description that has been corrected, and restoring from an old backup does not undo the correction.
	redescribes bool
	// careful makes the next batch verify each field before copying it. It is set after a batch has met damage.
	careful bool
	lost    int // how many of the destination's fields are damaged beyond mending
}

// copyCursor says how far a copy has come: all runs before run are done, and so are that run's variables
// with ids up to variable.
type copyCursor struct {
	Copied
	run      field.Time
	variable variableID
	// grown is the source run's runEntry.grown when its copy began. If that changes, the run is started again.
	grown  int64
	passed int64
	ended  bool
}

// copyBatch is one commit of a copy.
type copyBatch struct {
	*copier
	source, target *Snapshot
	mover          *mover
	next           copyCursor
	names          variableTable
	targetRuns     catalog.Finder[runEntry]
	earlier        map[Blob]Blob // copier.segments
	moved          map[Blob]Blob
	leansOnEarlier bool
	inspector      inspector
	// unbuilt has the runs that arrive without a damaged segment.
	unbuilt map[field.Time]bool

	arrivals map[*variable][]copiedField // by the source's variable
	fields   int
	// whole has the source's runs that this batch finishes, and whose seal, pin or series state may have to be copied.
	whole []*runEntry
}

// copiedField is an entry for the destination's catalogue, whose tiles have been copied there.
type copiedField struct {
	entry
	on  *grid.Grid
	old *entry
	// grown is unset if it only gained a segment.
	grown bool
}

func (c *copier) copyBatch(ctx context.Context) error {
	source, err := c.from.newest(ctx)
	if err != nil {
		return err
	}
	c.at.Kind = source.settings.Holds
	c.to.remember()
	seen, err := c.to.current(ctx)
	if err != nil {
		return err
	}
	b := &copyBatch{
		copier: c, source: source, target: seen.snapshot, next: c.at, names: seen.snapshot.variables.clone(),
		targetRuns: catalog.Finder[runEntry]{Tree: *seen.snapshot.runTree()}, moved: map[Blob]Blob{}, arrivals: map[*variable][]copiedField{},
		unbuilt: map[field.Time]bool{},
	}
	if seen.Commit == c.lastCommit {
		b.earlier = c.segments
	}
	if err := b.suits(b.target); err != nil {
		return err
	}
	if b.mover, err = c.to.newMover(ctx); err != nil {
		return err
	}
	var landed *change
	err = b.mover.finish(ctx, b.plan(ctx), func(change *change) error {
		landed = change
		return b.apply(ctx, change)
	})
	if err != nil {
		return b.target.explain(ctx, source.explain(ctx, err))
	}
	b.next.Bytes += b.mover.bytes
	c.at, c.segments, c.lastCommit = b.next, b.moved, landed.number
	return nil
}

func (b *copyBatch) suits(target *Snapshot) error {
	if err := target.takes(b.source.Kind()); err != nil {
		return err
	}
	if target.exists() && target.Analysis() != b.source.Analysis() {
		return fault.Conflict.Keyf("dataset", "%q is a forecast in one store and an analysis in the other", target.name)
	}
	return nil
}

// plan goes through the source, a variable of a run at a time, until the batch is full.
func (b *copyBatch) plan(ctx context.Context) error {
	at := &b.next
	for r, err := range b.source.runTree().Scan(ctx, catalog.Span{From: at.run, To: field.MaxTime}) {
		if err != nil {
			return err
		}
		if r.time != at.run || r.grown != at.grown {
			at.run, at.variable, at.grown = r.time, 0, r.grown
		}
		held, err := b.targetRuns.Find(ctx, field.Key{Run: r.time})
		if err != nil {
			return err
		}
		if conflict := b.conflict(ctx, r.time, held != nil); conflict != nil {
			if err := cmp.Or(b.mover.keepAlive(ctx), b.leave(ctx, conflict)); err != nil {
				return err
			}
			continue
		}
		touched, before := at.variable > 0, b.fields
		for _, v := range b.source.variables.all {
			if v.id <= at.variable {
				continue
			}
			if b.mover.bytes >= b.CommitBytes || b.fields >= batchFields {
				return nil
			}
			if err := cmp.Or(b.mover.keepAlive(ctx), b.planFields(ctx, v, r.time)); err != nil {
				return err
			}
			at.variable = v.id
		}
		// A run that lacks anything stays open.
		if !at.leftRun() && (touched || b.fields > before || held != nil && (r.sealed && !held.sealed || r.pinned && !held.pinned)) {
			b.whole = append(b.whole, r)
		}
	}
	at.ended = true
	return nil
}

func (b *copyBatch) planFields(ctx context.Context, v *variable, run field.Time) error {
	var held *catalog.Finder[entry]
	var ours *variable
	for e, err := range b.source.fieldTree(v).Scan(ctx, catalog.Span{From: run, To: run}) {
		if err != nil {
			return b.leave(ctx, err)
		}
		if held == nil {
			if ours, err = b.names.resolve(v.Variable, b.redescribes); err != nil {
				return err
			}
			held = &catalog.Finder[entry]{Tree: *b.target.fieldTree(ours)}
		}
		f, err := b.arrival(ctx, e)
		if err == nil {
			f.old, err = f.predecessor(ctx, v, held)
		}
		if err == nil {
			err = b.reconcile(ctx, &f, ours, storedField{b.from, v, e, &e.version})
		}
		switch {
		case err != nil && !b.careful:
			return err
		case err != nil:
			if err := b.leave(ctx, err); err != nil {
				return err
			}
		case f.equal(f.old):
			b.next.Unchanged += int64(e.count())
		default:
			b.arrivals[v] = append(b.arrivals[v], f)
			b.fields++
			b.next.Fields += int64(e.count())
		}
		if b.next.passed += e.size(); b.Progress != nil {
			b.Progress(b.next.passed, max(b.next.passed, b.source.totals.Bytes))
		}
	}
	return nil
}

// arrival starts the destination's entry for one of the source.
func (b *copyBatch) arrival(ctx context.Context, e *entry) (f copiedField, err error) {
	if f.entry = (entry{key: e.key, ensembleSize: e.ensembleSize, alongGrid: e.alongGrid, hybrid: e.hybrid}); e.pieces == 0 {
		f.on, err = b.source.grid(ctx, e.grid)
	}
	return f, err
}

// predecessor returns the destination's entry with the same key, or nil. It refuses a field that does not fit the rest of
// its run there, such as one on another grid.
func (f *copiedField) predecessor(ctx context.Context, v *variable, held *catalog.Finder[entry]) (*entry, error) {
	if f.on == nil {
		return held.Find(ctx, f.key)
	}
	old, _, err := judge(ctx, arrival{name: v.FullName(), key: f.key, grid: f.on, alongGrid: f.alongGrid}, held, true)
	return old, err
}

// reconcile sets f to the destination's entry plus the versions, or the newer segment, that only the source has.
func (b *copyBatch) reconcile(ctx context.Context, f *copiedField, to *variable, source storedField) error {
	theirs, held := slices.Collect(source.entry.versions), 0
	if f.old != nil {
		f.entry, held = *f.old, len(f.old.replaced)+1
		f.hybrid = cmp.Or(source.entry.hybrid, f.hybrid)
	}
	shared, _ := b.sharedVersions(f.old, source.entry)
	if shared == held && shared < len(theirs) {
		return b.addVersions(ctx, f, to, source, theirs[shared:])
	}
	// The source may have built or merged its segments since the last copy. Object ids differ between stores, so the rest
	// of the placement, such as the field's share of the size, shows whether the segment is the same.
	place := source.version.series
	place.segment = f.series.segment
	if f.digest != source.version.digest || f.coding != source.version.coding || place == f.series {
		return nil
	}
	sound, _, err := b.soundPart(ctx, source)
	if err == nil && !sound.series.segment.IsZero() {
		place.segment, err = b.moveSegment(source)
		f.series = place
	}
	return err
}

func (b *copyBatch) addVersions(ctx context.Context, f *copiedField, to *variable, source storedField, versions []*version) error {
	for _, source.version = range versions {
		next, readable, err := b.soundPart(ctx, source)
		if err == nil && !readable {
			err = fault.Corrupt.Errorf("%s is damaged in the source", source)
			// A damaged older version of a field can be skipped. One of reports cannot, as each version has
			// only the changed rows.
			if source.version != &source.entry.version && b.source.Kind() != Stations {
				if err = b.leave(ctx, err); err == nil {
					continue
				}
			}
		}
		if err == nil && !next.tiles.IsZero() {
			next.tiles, err = b.mover.moveMap(source)
		}
		if err == nil && !next.series.segment.IsZero() {
			next.series.segment, err = b.moveSegment(source)
		}
		if err != nil {
			return err
		}
		if next.units = to.ownUnits(field.Variable{Units: cmp.Or(next.units, source.variable.Units)}); f.old == nil && !f.grown {
			f.version = next
		} else {
			f.replace(next)
		}
		f.grown = true
	}
	return nil
}

func (b *copyBatch) moveSegment(f storedField) (to Blob, err error) {
	at := f.version.series.segment
	to, known := b.moved[at]
	if !known {
		if to, known = b.earlier[at]; known {
			b.leansOnEarlier = true
		} else if to, err = b.mover.moveSegment(f); err != nil {
			return to, err
		}
		b.moved[at] = to
	}
	return to, nil
}
