package store

import (
	"cmp"
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"isotach/access"
	"isotach/fault"
)

// Tag is a name for a snapshot. It keeps the snapshot readable past the grace period, whatever expires or is removed later.
type Tag struct {
	Name     string    `json:"name"`
	Snapshot int64     `json:"snapshot"`
	Created  time.Time `json:"created"`
}

// storedTag is part of the catalogue. So a tag is made by a commit, and comes back with a head that is restored.
type storedTag struct {
	Commit  int64  `json:"commit"`
	Doc     Blob   `json:"doc"`
	Created moment `json:"created"`
	// ID is random, and tells a copy of the tag from another tag of its name.
	ID uint64 `json:"id"`
}

// maxTags bounds what every commit to a dataset rewrites.
const maxTags = 1000

func checkTagName(name string) error {
	if _, err := strconv.ParseFloat(name, 64); err == nil || utf8.RuneCountInString(name) > 100 || !datasetName.MatchString(name) {
		return fault.Invalid.Keyf("tag", "%.120q cannot name a tag: use up to 100 letters, digits and underscores, with dots and hyphens after the first, and no plain number", name)
	}
	return nil
}

func (t storedTag) describe(name string) Tag { return Tag{name, t.Commit, t.Created.Time()} }

func (s *Snapshot) tagNames() []string { return slices.Sorted(maps.Keys(s.settings.Tags)) }

// tagOn returns a tag of the snapshot with some number.
func (s *Snapshot) tagOn(commit int64) (storedTag, bool) {
	for _, t := range s.settings.Tags {
		if t.Commit == commit {
			return t, true
		}
	}
	return storedTag{}, false
}

// HasTag reports whether the dataset had a tag at this commit.
func (s *Snapshot) HasTag(name string) bool { return s.settings.Tags[name].Commit != 0 }

func (s *Snapshot) noTag(key, name string) error {
	if len(s.settings.Tags) == 0 {
		return fault.NotFound.Keyf(key, "dataset %q has no tag %.120q, nor any other", s.name, name)
	}
	return fault.NotFound.Keyf(key, "dataset %q has no tag %.120q: it has %s", s.name, name, fault.Alternatives(name, s.tagNames()))
}

// Tags returns a dataset's tags, sorted by name.
func (s *Store) Tags(ctx context.Context, name string) ([]Tag, error) {
	newest, err := dataset{s, name}.newest(ctx)
	if err != nil {
		return nil, err
	}
	tags := []Tag{}
	for _, tag := range newest.tagNames() {
		tags = append(tags, newest.settings.Tags[tag].describe(tag))
	}
	return tags, nil
}

// Tagged returns the snapshot that a tag names. Store.Snapshot also takes its number, for as long as the tag stays.
func (s *Store) Tagged(ctx context.Context, name, tag string) (*Snapshot, error) {
	newest, err := s.Snapshot(ctx, name, 0)
	if err == nil && !newest.HasTag(tag) {
		newest, err = newest.newest(ctx) // another process may have made it a moment ago
	}
	if err != nil {
		return nil, err
	}
	t, ok := newest.settings.Tags[tag]
	if !ok {
		return nil, newest.noTag("snapshot", tag)
	}
	return newest.snapshot(ctx, t.Doc)
}

// Tag names a snapshot that can still be read; 0 means the newest. A tag never moves: untag it to use its name again.
func (s *Store) Tag(ctx context.Context, name, tag string, commit int64) (made Tag, err error) {
	d := dataset{s, name}
	if err := cmp.Or(access.CheckWrite(ctx, name), checkTagName(tag)); err != nil {
		return Tag{}, err
	}
	if err := d.migrate(ctx); err != nil {
		return Tag{}, err
	}
	_, err = d.amend(ctx, false, func(c *change) (_ Receipt, err error) {
		t, taken := c.base.settings.Tags[tag]
		// A repeated call succeeds. With commit 0, the snapshot that it tagged is the one before the tag's own commit.
		if taken && t.Commit != cmp.Or(commit, c.base.number-1) {
			return Receipt{}, fault.Conflict.Keyf("tag", "tag %q of dataset %q names snapshot %d already: untag it first, or use another name", tag, name, t.Commit)
		} else if !taken {
			t = storedTag{Commit: cmp.Or(commit, c.base.number), Created: c.time, ID: rand.Uint64()}
			if t.Doc, err = c.hold(ctx, t.Commit); err == nil {
				err = c.addTag(tag, t)
			}
		}
		made = t.describe(tag)
		return Receipt{}, err
	})
	if err != nil {
		return Tag{}, err
	}
	return made, nil
}

// hold returns the document of a commit, and keeps the change from landing if a sweep expires that commit meanwhile.
func (c *change) hold(ctx context.Context, commit int64) (Blob, error) {
	if t, ok := c.base.tagOn(commit); ok {
		return t.Doc, nil
	} else if commit == c.base.number {
		return c.base.doc, nil
	} else if commit < 0 || commit > c.base.number {
		return Blob{}, c.base.noSnapshot(commit, c.base.number)
	}
	past, err := c.base.pastSnapshot(ctx, c.head, commit)
	if err != nil {
		return Blob{}, err
	} else if !past.exists() {
		return Blob{}, fault.NotFound.Keyf("snapshot", "snapshot %d is the one that removed dataset %q", commit, c.base.name)
	}
	c.holds = commit
	return past.doc, nil
}

func (c *change) addTag(name string, t storedTag) error {
	tags := c.next.settings.Tags
	if len(tags) >= maxTags {
		return fault.TooLarge.Keyf("tag", "dataset %q has %d tags, which is the limit: untag some", c.base.name, len(tags))
	} else if tags == nil {
		c.next.settings.Tags = map[string]storedTag{}
	}
	c.next.settings.Tags[name], c.dirty = t, true
	return nil
}

// Untag takes a tag away. What only it kept comes back with the first Sweep after the grace period, or with Purge.
func (s *Store) Untag(ctx context.Context, name, tag string) error {
	return s.freeing(func() error {
		_, err := dataset{s, name}.amend(ctx, false, func(c *change) (Receipt, error) {
			if _, ok := c.base.settings.Tags[tag]; !ok {
				return Receipt{}, c.base.noTag("tag", tag)
			}
			delete(c.next.settings.Tags, tag)
			c.dirty = true
			return Receipt{}, nil
		})
		return err
	})
}

// requireUntagged refuses to remove a dataset that has tags, unless it is too damaged to tell.
func (c *change) requireUntagged(ctx context.Context) error {
	newest, err := c.base.snapshot(ctx, c.head.Doc)
	if err != nil || len(newest.settings.Tags) == 0 {
		return unlessDamaged(err)
	}
	return fault.Conflict.Keyf("dataset", "dataset %q is kept by its tags: untag %s first", newest.name, fault.Alternatives("", newest.tagNames()))
}

// SnapshotAt opens a dataset at the number of a commit, at a tag or, given neither, at its newest commit.
func (s *Store) SnapshotAt(ctx context.Context, name, at string) (*Snapshot, error) {
	if commit, err := strconv.ParseInt(at, 10, 64); err == nil || at == "" {
		return s.Snapshot(ctx, name, commit)
	}
	return s.Tagged(ctx, name, at)
}
