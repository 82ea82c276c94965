package query

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"isotach/fault"
	"isotach/field"
	"isotach/field/units"
	"isotach/internal/small"
	"isotach/query/internal/space"
	"isotach/query/internal/stage"
	"isotach/query/internal/timeline"
	"isotach/query/request"
	"isotach/query/stats"
)

// This file plans the other requests whose variables a request uses, as in before.t2m or gfs.t2m.

// scope is a chain of the steps that declare inputs, innermost first. An input's name is looked up along it.
type scope struct {
	step   *step
	around *scope
}

// find returns an input, and the scope that declares it.
func (s *scope) find(name string) (*request.Request, *scope) {
	for ; s != nil; s = s.around {
		if input := s.step.r.Inputs[name]; input != nil {
			return (*request.Request)(input), s
		}
	}
	return nil, nil
}

// inputUse is what a step asks of an input.
type inputUse struct {
	request *request.Request
	// around is set if that step itself belongs to an input. The chain of them shows a cycle.
	around *inputUse
	asOf   timeline.AsOf
	needs  timeline.Needs
	// repeats is set for an input of a then that names no dataset. Such an input repeats the requests before the then
	// for other runs: see repeatSteps. Like those requests, it makes maps before it takes points.
	repeats bool
}

// pairedInput is an input as one step sees it.
type pairedInput struct {
	name   string
	view   *timeline.View
	result *stage.Cube // nil if its variables are read as they are stored
}

// pairInputs gives a source to each variable of another request or dataset.
func (s *step) pairInputs(ctx context.Context) error {
	for _, f := range s.formulas {
		for i := range f.Inputs {
			if in := &f.Inputs[i]; in.Source == nil {
				name, variable := request.SplitReference(in.Name)
				var err error
				if in.Source, err = s.pairVariable(ctx, name, variable); err != nil {
					return s.inputError(name, err)
				}
			}
		}
	}
	return nil
}

func (s *step) pairVariable(ctx context.Context, name, variable string) (*timeline.Source, error) {
	if s.paired[name] == nil {
		input, err := s.planInput(ctx, name)
		if err != nil {
			return nil, err
		}
		if input.name = name; s.paired == nil {
			s.paired = map[string]*pairedInput{}
		}
		s.paired[name] = input
	}
	in, err := s.paired[name].view.Source(variable)
	if err != nil || in.Noted != nil {
		return in, err
	}
	if err = s.times.Survey(ctx, in); in.Static && len(in.Members) == 1 {
		in.Members = nil
	}
	return in, err
}

func (s *step) planInput(ctx context.Context, name string) (*pairedInput, error) {
	r, declared := s.scope.find(name)
	if r == nil {
		if s.snapshots[name] == nil {
			return nil, fault.TooLarge.Errorf("the request uses more than %d variables of other datasets", request.MaxReferences)
		}
		r, declared = &request.Request{Dataset: []string{name}}, &scope{step: s}
	}
	for use := s.input; use != nil; use = use.around {
		if use.request == r {
			return nil, fault.Invalid.Errorf("it needs its own result, through a cycle of inputs")
		}
	}
	use := &inputUse{request: r, around: s.input, asOf: s.asOf, needs: timeline.Needs{Disjoint: s.times.Rule.Disjoint, Period: s.times.Rule.Asked, Paired: true}}
	use.repeats = r.Dataset == nil && declared.step.before != nil
	r, around := s.spellOut(name, r, declared)
	known := s.asOf
	if r.AsOf != "" {
		zone, err := timeline.ParseZone(cmp.Or(r.Timezone, s.r.Timezone))
		if err != nil {
			return nil, err
		}
		if known, err = timeline.ParseAsOf(r.AsOf, zone, s.times.Over); err != nil {
			return nil, err
		}
	}
	stored := timeline.StoredView(s.snapshots[r.Dataset[0]], known)
	follows, err := timeline.NewPairing(stored, r.Run)
	if err != nil {
		return nil, err
	}
	if !isPlain(r) || follows == nil && stored.Analysis() {
		return s.planResult(ctx, name, r, around, use, follows)
	}
	if stored.Pairing, stored.Step = follows, s.view.Step; follows == nil {
		err = stored.PairNamed(ctx, r.Run)
	}
	return &pairedInput{view: stored}, err
}

// isPlain reports whether a request says no more than which runs of which dataset to read.
func isPlain(r *request.Request) bool {
	rest := *r
	rest.Dataset, rest.Run, rest.AsOf = nil, request.Selector{}, ""
	return reflect.ValueOf(rest).IsZero() && !r.Run.Is(timeline.BestRun)
}

// spellOut returns a copy of an input with its defaults filled in, such as its dataset and variables, and the scope in
// which to plan it.
func (s *step) spellOut(name string, given *request.Request, declared *scope) (*request.Request, *scope) {
	own, owner := given.Chain(), declared.step
	switch {
	case own.Dataset != nil:
	case owner.before == nil:
		own.Dataset = []string{owner.stored().Name()}
	default:
		return s.repeatSteps(name, own, owner.before), owner.head().scope
	}
	if s.from != nil && s.from.Space != nil && !own.HasPlacesAnywhere() {
		if _, reduced := s.from.Space.(*space.PlaceList); reduced {
			at := s.placed()
			own.Points, own.Interpolation, own.Mask, own.Weight, own.Areas, own.MinCoverage, own.Reduce = at.Points, at.Interpolation, at.Mask.Of(s.stored().Name()), at.Weight, at.Areas, at.MinCoverage, at.Reduce
			own.Weights = at.Weights.Of(s.stored().Name())
		}
	}
	if own.Variables == nil && !isPlain(own) {
		own.Variables = s.variablesUsed(name, own)
	}
	return own, declared
}

// repeatSteps builds the request for an input of a then that names no dataset. It repeats the steps up to last with the
// input's own runs, and applies the input's other keys to their result.
func (s *step) repeatSteps(name string, own *request.Request, last *step) *request.Request {
	var first *request.Request
	if rest := (request.Request{Run: own.Run, AsOf: own.AsOf}); !isPlain(own) {
		first = own.Chain()
		if first.Run, first.AsOf = (request.Selector{}), ""; first.Variables == nil {
			first.Variables = s.variablesUsed(name, first)
		}
		own = &rest
	}
	for at := last; at != nil; at = at.before {
		r := *at.r
		r.Then, r.Run, r.Lead, r.Time = (*request.Nested)(first), request.Selector{}, request.Selector{}, request.Selector{}
		if at.times.Over != nil && at.times.Over.Single {
			r.Rolling, r.Offset = true, ""
		}
		first = &r
	}
	if !slices.Contains(first.Pool, request.PoolDatasets) {
		first.Dataset = []string{last.stored().Name()}
	}
	first.Run, first.AsOf, first.Only, first.Verify = own.Run, own.AsOf, "", nil
	return first
}

// variablesUsed returns what an input must read to give the variables that the step uses of it.
func (s *step) variablesUsed(input string, r *request.Request) request.Variables {
	var names []string
	for _, reference := range s.r.References() {
		if of, name := request.SplitReference(reference); of == input {
			name, _, _ = strings.Cut(name, "[")
			for _, text := range r.Ensemble {
				if statistic, err := stats.Parse(text); err == nil {
					name = strings.TrimSuffix(name, "_"+statistic.Suffix())
				}
			}
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return request.Names(slices.Compact(names)...)
}

// planResult plans an input that does more than read, for the runs and times that the step needs.
func (s *step) planResult(ctx context.Context, name string, r *request.Request, around *scope, use *inputUse, follows *timeline.Pairing) (*pairedInput, error) {
	if r.Variables == nil {
		r.Variables = s.variablesUsed(name, r)
	}
	// A climatology is made from its own range of times and answers for any valid time, so it is not narrowed to the
	// step's times.
	isClimate := r.TakesClimatology() || r.Time.IsZero() && timeline.StoredView(s.snapshots[r.Dataset[0]], s.asOf).Climate != nil
	if isClimate {
		follows, use.needs.Period = nil, 0
	} else if !use.repeats {
		r.Step = cmp.Or(r.Step, s.r.Step)
	}
	if follows != nil && !follows.Stored.Analysis() && follows.Stored.Totals().Runs > 0 {
		runs, err := follows.RunsFor(ctx, s.times.StoredTimes)
		if err != nil {
			return nil, err
		}
		if len(runs) == 0 {
			return nil, fault.NotFound.Errorf("%s has no run to take %s", follows.Stored.Title(), follows)
		}
		r.Run = request.List(small.Collect(runs, field.Time.String)...)
	}
	if !isClimate {
		if err := s.narrowTimes(r, use.repeats && s.view.Step != 0); err != nil {
			return nil, err
		}
	}
	cubes, _, err := s.plan(ctx, r, around, use)
	if err != nil {
		return nil, err
	}
	input := &pairedInput{view: cubes[0].View(true), result: cubes[0]}
	if use.repeats {
		input.view.Step = s.view.Step
	}
	if input.view.Pairing = follows; follows == nil {
		err = input.view.PairNamed(ctx, request.Selector{})
	}
	return input, err
}

// narrowTimes limits an input to the times that the step needs, and makes the input's spans end at those times. If the
// input will be interpolated in time, it keeps all its times.
func (s *step) narrowTimes(input *request.Request, interpolated bool) error {
	first, last := s.times.ValidRange()
	reach := s.times.LongestPeriod()
	var spans *request.Request // the last request in the chain that has spans of some length
	for r := input; r != nil; r = r.Next() {
		o, err := timeline.ParseOver(r, time.UTC)
		if err != nil {
			return err
		}
		if o != nil && !o.All {
			spans, reach = r, max(reach, o.Length)
		}
	}
	if spans != nil && spans.Timezone == "" && spans.Offset == "" && !spans.Rolling {
		if aligned := s.alignedSpans(); aligned != nil {
			spans.Timezone, spans.Offset = aligned.Timezone, aligned.Offset
		} else {
			spans.Rolling = true
		}
	}
	if s.times.Timeless || interpolated {
		return nil
	}
	needed := request.Range(first.Add(-reach).String(), last.String())
	for _, r := range []*request.Request{input, spans} {
		if r != nil && r.Time.IsZero() && r.Lead.Form != request.OneValue {
			r.Time = needed
		}
	}
	return nil
}

// alignedSpans returns the request before this step whose spans follow a calendar, if the step's times are their ends.
func (s *step) alignedSpans() *request.Request {
	for s = s.before; s != nil; s = s.before {
		if o := s.times.Over; o != nil && !o.Single && !o.Rolling {
			return s.r
		} else if o != nil {
			break
		}
	}
	return nil
}

// unitsFor returns the units that the request asks for, and makes those of a formula's inputs agree. In t2m + gfs.t2m,
// the second comes in the units of the first, and so does a statistic such as gfs.t2m_mean.
func (s *step) unitsFor(f *stage.Formula) request.Units {
	if s.paired == nil {
		return s.r.Units
	}
	wanted := request.Units{}
	maps.Copy(wanted, s.r.Units)
	var leaders []stage.Input
	for _, own := range []bool{true, false} {
		for _, in := range f.Inputs {
			if (in.View == s.view) != own {
				continue
			}
			i := slices.IndexFunc(leaders, func(leader stage.Input) bool {
				a, b := leader.Source.Name+"_", in.Source.Name+"_"
				_, _, err := units.Conversion(in.Units, leader.Units)
				return err == nil && (strings.HasPrefix(a, b) || strings.HasPrefix(b, a))
			})
			if own || i < 0 {
				leaders = append(leaders, in)
			} else if wanted[in.Name] == "" {
				wanted[in.Name] = cmp.Or(wanted[leaders[i].Name], leaders[i].Units)
			}
		}
	}
	return wanted
}

// pairedSources lists the variables of all inputs.
func (s *step) pairedSources() (sources []*timeline.Source) {
	if s.paired == nil {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(s.paired)) {
		sources = append(sources, s.paired[name].view.Sources...)
	}
	return sources
}

// inputOf returns the input that a variable belongs to, or nil for one of the step's own.
func (s *step) inputOf(in *timeline.Source) *pairedInput {
	for _, input := range s.paired {
		if input.view == in.View {
			return input
		}
	}
	return nil
}

// blameInput names the input, if it is one's variable that has caused an error.
func (s *step) blameInput(in *timeline.Source, err error) error {
	if input := s.inputOf(in); input != nil && err != nil {
		return s.inputError(input.name, err)
	}
	return err
}

func (s *step) inputError(name string, err error) error {
	key := "inputs"
	if declared, _ := s.scope.find(name); declared == nil {
		key = "variables"
	}
	return within(key, true, fmt.Errorf("%s: %w", name, err))
}
