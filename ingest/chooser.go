package ingest

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/singleflight"

	"isotach/fault"
	"isotach/field"
	"isotach/ingest/grib"
	"isotach/ingest/remote"
	"isotach/ingest/source"
)

// chooser picks the messages to fetch from a GRIB file's index. An index names variables in its producer's own words, for
// which no complete table exists. So the chooser fetches and decodes the header of one message of each remote.Entry.Kind,
// and so learns which variable that kind is.
type chooser struct {
	settings source.Settings
	workers  *pool
	samples  sync.Map // by host and kind
	sampling singleflight.Group
}

// sample is the decoded header of one message of a kind. A nil sample means that decoding failed: messages of that kind are
// then fetched anyway, so that the error is reported when they are ingested.
type sample struct {
	undecoded
	// isAsIndexed says that the level, the member and the lead in the index were those of the header.
	isAsIndexed bool
}

func newChooser(settings source.Settings, workers *pool) *chooser {
	return &chooser{settings: settings, workers: workers}
}

func (c *chooser) isChoosing() bool {
	return c.settings.ListOnly || c.settings.Given()&source.ChoiceFlags != 0
}

// choose returns the byte ranges of the messages to fetch, and the headers of the fields that stay on the server.
func (c *chooser) choose(ctx context.Context, file *remote.File, entries []remote.Entry) (messages []remote.Span, others []undecoded, _ error) {
	const atOnce = 32
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	samples := map[string]**sample{}
	for _, e := range entries {
		if samples[e.Kind] == nil && !c.wantsAny(e) {
			found := new(*sample)
			samples[e.Kind] = found
			group.Go(func() (err error) {
				*found, err = c.sample(groupCtx, file, e)
				return err
			})
		}
	}
	if err := group.Wait(); err != nil {
		return nil, nil, err
	}
	for _, e := range entries {
		if s := samples[e.Kind]; s != nil && *s != nil {
			if f, isWanted := c.judge(*s, e); !isWanted {
				others = append(others, f)
				continue
			}
		}
		messages = append(messages, e.Span)
	}
	return slices.Compact(messages), others, nil
}

// wantsAny reports whether an entry is wanted regardless of its variable, so that no sample is needed.
func (c *chooser) wantsAny(e remote.Entry) bool {
	s := &c.settings
	return !s.ListOnly && len(s.Variables)+len(s.Levels) == 0 &&
		(len(s.Members) == 0 || e.Member != nil && s.Members.Holds(*e.Member)) && (len(s.Leads) == 0 || e.Lead != nil && s.Leads.Holds(*e.Lead))
}

func (c *chooser) judge(s *sample, e remote.Entry) (f undecoded, isWanted bool) {
	if f = s.undecoded; !s.isAsIndexed {
		return f, c.settings.WantsVariable(f.header.Variable)
	}
	f.header.Key = asIndexed(f.header.Key, e)
	f.header.Run = *cmp.Or(e.Run, &f.header.Run)
	return f, !c.settings.ListOnly && c.settings.Wants(&f.header)
}

func asIndexed(k field.Key, e remote.Entry) field.Key {
	k.Level, k.Member, k.Lead = *cmp.Or(e.Level, &k.Level), *cmp.Or(e.Member, &k.Member), *cmp.Or(e.Lead, &k.Lead)
	return k
}

// sample returns the sample for an entry's kind, reading it only once for each host. If a concurrent read from another file
// fails, it tries again with this file.
func (c *chooser) sample(ctx context.Context, file *remote.File, e remote.Entry) (*sample, error) {
	key := file.Host() + " " + e.Kind
	for {
		if known, ok := c.samples.Load(key); ok {
			return known.(*sample), nil
		}
		isOwn := false
		_, err, _ := c.sampling.Do(key, func() (any, error) {
			if _, ok := c.samples.Load(key); ok {
				return nil, nil
			}
			isOwn = true
			s, err := c.read(ctx, file, e)
			if err == nil {
				c.samples.Store(key, s)
			}
			return nil, err
		})
		if err != nil && isOwn {
			return nil, err
		}
	}
}

func (c *chooser) read(ctx context.Context, file *remote.File, e remote.Entry) (s *sample, _ error) {
	part, err := readHeading(ctx, file, e)
	if err != nil {
		return nil, err
	}
	w, err := c.workers.acquire(ctx, part.Memory)
	if err != nil {
		return nil, err
	}
	listing := source.Settings{ListOnly: true, Choice: source.Choice{Box: c.settings.Box}}
	var failure error
	err = c.workers.run(ctx, w, request{Format: gribFormat}, source.File{Settings: listing}, part, func(r *result) {
		if failure = r.err; len(r.undecoded) == 1 {
			key := r.undecoded[0].header.Key
			s = &sample{r.undecoded[0], asIndexed(key, e) == key}
		}
	})
	if fault.KindOf(failure) == fault.Unavailable { // there is no ecCodes
		return nil, failure
	}
	return s, cmp.Or(ctx.Err(), err)
}

// readHeading fetches as little as will do to decode an entry's header.
func readHeading(ctx context.Context, file *remote.File, e remote.Entry) (source.Part, error) {
	const usualHeader, mostBytes = 512, 1 << 30
	needed := usualHeader
	if e.Field > 0 {
		needed = mostBytes
	}
	for {
		span := remote.Span{From: e.From, To: min(e.To, e.From+int64(needed))}
		start, err := file.Read(ctx, span, mostBytes)
		if err != nil {
			return source.Part{}, err
		}
		if span.To == e.To || len(start) < needed {
			return nthField(start, e.Field)
		}
		var message []byte
		if message, needed, err = grib.Heading(start); needed == 0 {
			return source.Part{Data: message}, err
		}
	}
}

func nthField(message []byte, n int) (source.Part, error) {
	for part, err := range grib.Split(bytes.NewReader(message)) {
		if n--; err != nil || n < 0 && len(part.Data) > 0 {
			return part, err
		}
	}
	return source.Part{}, fault.Invalid.Errorf("it lists a field that the file lacks")
}
