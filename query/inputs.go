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
	"isotach/query/stats"
)

// This file plans the other requests whose variables a request uses, as in before.t2m or gfs.t2m.

// scope is the inputs that a step has declared, and then those of the steps around it.
type scope struct {
	step   *step
	around *scope
}

// find returns an input, and the scope that declares it.
func (s *scope) find(name string) (*Request, *scope) {
	for ; s != nil; s = s.around {
		if input := s.step.r.Inputs[name]; input != nil {
			return (*Request)(input), s
		}
	}
	return nil, nil
}

// inputUse is what a step asks of an input.
type inputUse struct {
	request *Request
	// around is the use for which that step is planned, if it is part of an input itself.
	around *inputUse
	asOf   asOf
	needs  needs
}

// pairedInput is an input as one step sees it.
type pairedInput struct {
	name   string
	view   *view
	result *cube // nil if its variables are read as they are stored
}

// pairInputs gives a source to each variable of another request or dataset.
func (s *step) pairInputs(ctx context.Context) error {
	for _, f := range s.formulas {
		for i := range f.inputs {
			if in := &f.inputs[i]; in.source == nil {
				name, variable := splitReference(in.name)
				var err error
				if in.source, err = s.pairVariable(ctx, name, variable); err != nil {
					return s.inputError(name, err)
				}
			}
		}
	}
	return nil
}

func (s *step) pairVariable(ctx context.Context, name, variable string) (*source, error) {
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
	in, err := s.paired[name].view.source(variable)
	if err != nil || in.noted != nil {
		return in, err
	}
	if err = s.times.survey(ctx, in); in.Static && len(in.members) == 1 {
		in.members = nil
	}
	return in, err
}

func (s *step) planInput(ctx context.Context, name string) (*pairedInput, error) {
	r, declared := s.scope.find(name)
	if r == nil {
		r, declared = &Request{Dataset: []string{name}}, &scope{step: s}
	}
	for use := s.input; use != nil; use = use.around {
		if use.request == r {
			return nil, fault.Invalid.Errorf("it needs its own result, through a cycle of inputs")
		}
	}
	use := &inputUse{request: r, around: s.input, asOf: s.asOf, needs: needs{disjoint: s.times.rule.disjoint, period: s.times.rule.asked, paired: true}}
	r, around := s.spellOut(name, r, declared)
	known := s.asOf
	if r.AsOf != "" {
		zone, err := parseZone(cmp.Or(r.Timezone, s.r.Timezone))
		if err != nil {
			return nil, err
		}
		if known, err = parseAsOf(r.AsOf, zone, s.times.over); err != nil {
			return nil, err
		}
	}
	stored := storedView(s.snapshots[r.Dataset[0]], known)
	follows, err := newPairing(stored, r.Run)
	if err != nil {
		return nil, err
	}
	if !isPlain(r) || follows == nil && stored.Analysis() {
		return s.planResult(ctx, name, r, around, use, follows)
	}
	if stored.pairing = follows; follows == nil {
		err = stored.pairNamed(ctx, r.Run)
	}
	return &pairedInput{view: stored}, err
}

// isPlain reports whether a request says no more than which runs of which dataset to read.
func isPlain(r *Request) bool {
	rest := *r
	rest.Dataset, rest.Run, rest.AsOf = nil, Selector{}, ""
	return reflect.ValueOf(rest).IsZero() && !r.Run.is(bestRun)
}

// spellOut returns a copy of an input with all that it leaves unsaid, and the scope in which to plan that.
func (s *step) spellOut(name string, given *Request, declared *scope) (*Request, *scope) {
	own, owner := given.chain(), declared.step
	switch {
	case own.Dataset != nil:
	case owner.before == nil:
		own.Dataset = []string{owner.stored().Name()}
	default:
		return s.repeatSteps(name, own, owner.before), owner.head().scope
	}
	if s.from != nil && s.from.space != nil && !own.hasPlacesAnywhere() {
		if _, reduced := s.from.space.(*placeList); reduced {
			at := s.placed()
			own.Points, own.Interpolation, own.Weight, own.Areas, own.MinCoverage, own.Reduce = at.Points, at.Interpolation, at.Weight, at.Areas, at.MinCoverage, at.Reduce
			if dataset, variable := splitWeights(at.Weights); variable != "" {
				own.Weights = cmp.Or(dataset, s.stored().Name()) + "/" + variable
			}
		}
	}
	if own.Variables == nil && !isPlain(own) {
		own.Variables = s.variablesUsed(name, own)
	}
	return own, declared
}

// repeatSteps is for an input of a then that names no dataset. It reads the requests up to last again, for its own
// runs, and goes on from their result.
func (s *step) repeatSteps(name string, own *Request, last *step) *Request {
	var first *Request
	if rest := (Request{Run: own.Run, AsOf: own.AsOf}); !isPlain(own) {
		first = own.chain()
		if first.Run, first.AsOf = (Selector{}), ""; first.Variables == nil {
			first.Variables = s.variablesUsed(name, first)
		}
		own = &rest
	}
	for at := last; at != nil; at = at.before {
		r := *at.r
		r.Then, r.Run, r.Lead, r.Time = (*Nested)(first), Selector{}, Selector{}, Selector{}
		if at.times.over != nil && at.times.over.single {
			r.Rolling, r.Offset = true, ""
		}
		first = &r
	}
	if !slices.Contains(first.Pool, poolDatasets) {
		first.Dataset = []string{last.stored().Name()}
	}
	first.Run, first.AsOf, first.Only, first.Verify = own.Run, own.AsOf, "", nil
	return first
}

// variablesUsed returns what an input must read to give the variables that the step uses of it.
func (s *step) variablesUsed(input string, r *Request) Variables {
	var names []string
	for _, reference := range s.r.references() {
		if of, name := splitReference(reference); of == input {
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
	return Names(slices.Compact(names)...)
}

// planResult plans an input that does more than read, for the runs and times that the step needs.
func (s *step) planResult(ctx context.Context, name string, r *Request, around *scope, use *inputUse, follows *pairing) (*pairedInput, error) {
	if r.Variables == nil {
		r.Variables = s.variablesUsed(name, r)
	}
	if follows != nil && !follows.stored.Analysis() && follows.stored.Totals().Runs > 0 {
		runs, err := follows.runsFor(ctx, s.times.ticks)
		if err != nil {
			return nil, err
		}
		if len(runs) == 0 {
			return nil, fault.NotFound.Errorf("%s has no run to take %s", follows.stored.title(), follows)
		}
		r.Run = List(collect(runs, field.Time.String)...)
	}
	if err := s.narrowTimes(r); err != nil {
		return nil, err
	}
	cubes, _, err := s.plan(ctx, r, around, use)
	if err != nil {
		return nil, err
	}
	input := &pairedInput{view: cubes[0].view(true), result: cubes[0]}
	if input.view.pairing = follows; follows == nil {
		err = input.view.pairNamed(ctx, Selector{})
	}
	return input, err
}

// narrowTimes limits an input to the times that the step needs, and makes its spans end at those.
func (s *step) narrowTimes(input *Request) error {
	first, last := s.times.validRange()
	reach := s.times.longestPeriod()
	var spans *Request // the last that takes some
	for r := input; r != nil; r = r.next() {
		o, err := parseOver(r, time.UTC)
		if err != nil {
			return err
		}
		if o != nil {
			spans, reach = r, max(reach, o.length)
		}
	}
	if spans != nil && spans.Timezone == "" && spans.Offset == "" && !spans.Rolling {
		if aligned := s.alignedSpans(); aligned != nil {
			spans.Timezone, spans.Offset = aligned.Timezone, aligned.Offset
		} else {
			spans.Rolling = true
		}
	}
	if s.times.timeless {
		return nil
	}
	needed := Range(first.Add(-reach).String(), last.String())
	for _, r := range []*Request{input, spans} {
		if r != nil && r.Time.IsZero() && r.Lead.form != one {
			r.Time = needed
		}
	}
	return nil
}

// alignedSpans returns the request before this step whose spans follow a calendar, if the step's times are their ends.
func (s *step) alignedSpans() *Request {
	for s = s.before; s != nil; s = s.before {
		if o := s.times.over; o != nil && !o.single && !o.rolling {
			return s.r
		} else if o != nil {
			break
		}
	}
	return nil
}

// pairedSources lists the variables of all inputs.
func (s *step) pairedSources() (sources []*source) {
	if s.paired == nil {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(s.paired)) {
		sources = append(sources, s.paired[name].view.sources...)
	}
	return sources
}

// inputOf returns the input that a variable belongs to, or nil for one of the step's own.
func (s *step) inputOf(in *source) *pairedInput {
	for _, input := range s.paired {
		if input.view == in.view {
			return input
		}
	}
	return nil
}

// blameInput names the input, if it is one's variable that has caused an error.
func (s *step) blameInput(in *source, err error) error {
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
