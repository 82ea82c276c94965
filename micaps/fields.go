package micaps

import (
	"context"
	"encoding/binary"
	"iter"
	"path"
	"slices"

	"github.com/zeebo/xxh3"

	"isotach/field"
	formats "isotach/ingest/micaps"
	"isotach/store"
)

// fields is the branch of one product. It finds which files there are from the catalogue alone.
type fields struct {
	view     *View
	snapshot *store.Snapshot
	product
}

// stock holds, for each input variable of a product, the holdings that one run's files are made from. The run's own comes
// last. Earlier ones are there only for an analysis, whose 24-hour rain, say, is summed over several runs.
type stock [][]*store.Holding

// own returns the run's holding of the first input.
func (s stock) own() *store.Holding { return s[0][len(s[0])-1] }

// stockOf returns nil if the run lacks an input, or its inputs do not match.
func (f *fields) stockOf(ctx context.Context, run field.Time) (stock, error) {
	from := run
	if f.snapshot.Analysis() && f.period > 0 {
		from = run.Add(-f.period)
	}
	s := make(stock, len(f.inputs))
	for i, input := range f.inputs {
		var last *store.Holding
		for holding, err := range f.snapshot.Holdings(ctx, input.FullName(), from, run) {
			if err != nil {
				return nil, err
			}
			s[i], last = append(s[i], holding), holding
		}
		if last == nil || last.Run != run || last.Grid.ID() != s.own().Grid.ID() || !slices.Equal(last.Members, s.own().Members) {
			return nil, nil
		}
	}
	return s, nil
}

// plane is one level and step of a holding, with all its members.
type plane struct {
	*store.Holding
	level, step int
}

func (p plane) start() field.Time { return p.Run.Add(p.Steps[p.step].Start()) }
func (p plane) end() field.Time   { return p.Run.Add(p.Steps[p.step].Lead) }

// isWhole reports whether the plane has all its members. A file needs them all, because clients number members by position.
func (p plane) isWhole() bool {
	for member := range p.Members {
		if p.Field(member, p.level, p.step) == nil {
			return false
		}
	}
	return true
}

// endingWithin appends the complete planes of a level whose valid time lies in [from, to].
func endingWithin(planes []plane, holdings []*store.Holding, level field.Level, from, to field.Time) []plane {
	for _, h := range holdings {
		index, ok := slices.BinarySearchFunc(h.Levels, level, field.Level.Compare)
		step, _ := slices.BinarySearchFunc(h.Steps, field.Step{Lead: field.Seconds(from - h.Run)}, field.Step.Compare)
		for ; ok && step < len(h.Steps) && h.Run.Add(h.Steps[step].Lead) <= to; step++ {
			if p := (plane{h, index, step}); p.isWhole() {
				planes = append(planes, p)
			}
		}
	}
	return planes
}

// connects reports whether adding and subtracting the planes' periods leads from one time to another.
func connects(planes []plane, from, to field.Time) bool {
	reached := []field.Time{to}
	for i := 0; i < len(reached); i++ {
		for _, p := range planes {
			if p.end() != reached[i] && p.start() != reached[i] {
				continue
			}
			if other := p.start() + p.end() - reached[i]; other == from {
				return true
			} else if !slices.Contains(reached, other) {
				reached = append(reached, other)
			}
		}
	}
	return false
}

// recipe returns the step that the file for a lead covers, and the stored planes that it can be computed from. It returns
// no planes if the file cannot be made.
func (f *fields) recipe(s stock, level field.Level, lead field.Seconds) (step field.Step, planes []plane) {
	step = field.Step{Lead: lead, Period: f.period}
	if f.period == sinceStart {
		step.Period = lead
	}
	end := s.own().Run.Add(lead)
	start := end.Add(-step.Period)
	for _, holdings := range s {
		before := len(planes)
		if planes = endingWithin(planes, holdings, level, start, end); len(planes) == before {
			return step, nil
		}
	}
	if f.period == 0 {
		step = planes[len(planes)-1].Steps[planes[len(planes)-1].step] // the longest period
	} else if i := slices.IndexFunc(planes, func(p plane) bool { return p.start() == start && p.end() == end }); i >= 0 {
		planes = planes[i : i+1]
	} else if start == end || !connects(planes, start, end) {
		return step, nil
	}
	return step, planes
}

// leads yields the run's leads that a file name can express, which are whole hours from 0 up, the longest first.
func (s stock) leads() iter.Seq[field.Seconds] {
	return func(yield func(field.Seconds) bool) {
		last := field.Seconds(-1)
		for _, step := range slices.Backward(s.own().Steps) {
			if step.Lead != last && step.Lead >= 0 && step.Lead%field.Hour == 0 && !yield(step.Lead) {
				return
			}
			last = step.Lead
		}
	}
}

func levelName(v field.Variable, level field.Level) string {
	if v.SingleLevel {
		return ""
	}
	return level.String()
}

func (f *fields) levels(ctx context.Context, within Span) (names []string, err error) {
	var found []field.Level
	for holding, err := range f.snapshot.Holdings(ctx, f.inputs[0].FullName(), within.From, within.To) {
		if err != nil {
			return nil, err
		}
		for _, level := range holding.Levels {
			if slices.Contains(found, level) {
				continue
			}
			if ok, err := f.hasFile(ctx, holding.Run, level); err != nil {
				return nil, err
			} else if ok {
				found, names = append(found, level), append(names, levelName(f.inputs[0], level))
			}
		}
		if f.inputs[0].SingleLevel && len(found) > 0 {
			break
		}
	}
	return names, nil
}

func (f *fields) hasFile(ctx context.Context, run field.Time, level field.Level) (bool, error) {
	s, err := f.stockOf(ctx, run)
	if s == nil {
		return false, err
	}
	for lead := range s.leads() {
		if _, planes := f.recipe(s, level, lead); planes != nil {
			return true, nil
		}
	}
	return false, nil
}

func (f *fields) files(ctx context.Context, folder string, within Span) iter.Seq2[File, error] {
	level, _ := field.ParseLevel(folder)
	if levelName(f.inputs[0], level) != folder {
		return func(func(File, error) bool) {}
	}
	return filesByRun(ctx, f.snapshot, within, func(run store.Run) (files []File, err error) {
		s, err := f.stockOf(ctx, run.Time)
		if s == nil {
			return nil, err
		}
		for lead := range s.leads() {
			step, planes := f.recipe(s, level, lead)
			if planes == nil {
				continue
			}
			content := &gridFile{fields: f, key: field.Key{Run: run.Time, Level: level, Step: step}, members: s.own().Members}
			if content.regular, err = f.view.regularOf(ctx, s.own().Grid, content); err != nil {
				return nil, err
			}
			files = append(files, File{
				Entry: Entry{Name: formats.GridName(run.Time, lead), Size: content.size()}, Time: run.Time,
				Memory:  2 * content.size() / int64(len(content.members)),
				Version: func() uint64 { return versionOf(planes) },
				Open:    content.open,
			})
		}
		return files, nil
	})
}

func (*fields) spansOf(name string) []Span { return spansOfStamps(name) }

func spansOfStamps(name string) (spans []Span) {
	for _, stamp := range formats.Stamps(name) {
		spans = append(spans, Span{stamp.Time, stamp.Time})
	}
	return spans
}

func versionOf(planes []plane) uint64 {
	var data []byte
	for _, p := range planes {
		for member := range p.Members {
			f := p.Field(member, p.level, p.step)
			data, _ = f.Coding.AppendBinary(data)
			for _, word := range []uint64{uint64(f.Member), uint64(f.Available.UnixNano()), f.Map.Object.Write, f.Map.Object.Serial, uint64(f.Map.First)} {
				data = binary.LittleEndian.AppendUint64(data, word)
			}
		}
	}
	return xxh3.Hash(data)
}

// PathOf returns where a field from a MICAPS file is shown, from its dataset's root.
func PathOf(h field.Header) string {
	origin, _ := formats.OriginOf(h.Variable)
	return path.Join(origin.Folder, levelName(h.Variable, h.Level), formats.GridName(h.Run, h.Lead))
}
