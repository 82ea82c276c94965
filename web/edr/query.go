package edr

import (
	"context"
	"errors"
	"io"
	"net/url"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/gofiber/fiber/v2"

	"isotach/fault"
	"isotach/field"
	"isotach/grid"
	"isotach/internal/admission"
	"isotach/internal/buffer"
	"isotach/query"
	"isotach/query/request"
)

const (
	// maxValues bounds what one query reads. It is about 70 MB of text.
	maxValues = 8_000_000
	// smallValues is the most values that an answer may have to be sent in one piece. A larger one is streamed.
	smallValues = 10_000
)

// selection is a parsed query, with the request for the engine that answers it.
type selection struct {
	*collection
	variables              variables
	times, levels, members choice
	request                query.Request
	// region is nil except for a radius or an area.
	region grid.Region
	// path is nil except for a trajectory.
	path *vertices
}

func (s *service) answer(c *fiber.Ctx) error {
	found, err := s.find(c)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(queryKinds, func(kind queryKind) bool { return kind.name == c.Params("query") })
	if i < 0 {
		return fault.NotFound.Errorf("there is no query %q; there are %s", c.Params("query"),
			strings.Join(each(queryKinds, func(kind queryKind) string { return kind.name }), ", "))
	}
	p, err := readParameters(c, queryKinds[i])
	if err != nil {
		return err
	}
	selected := &selection{collection: found}
	if err := selected.read(p, queryKinds[i]); err != nil {
		return err
	}
	plan, err := s.engine.Plan(c.UserContext(), &selected.request)
	if err != nil {
		return reword(err, queryKinds[i])
	}
	if !selected.touchesGrid() {
		return errNoData
	}
	if values := plan.Rows() * int64(len(selected.variables)); values > maxValues {
		return selected.tooLarge(c.BaseURL(), values)
	}
	return s.send(c, selected, plan)
}

func (s *selection) read(p parameters, kind queryKind) error {
	var errs [4]error
	s.variables, errs[0] = s.collection.variables.named(p["parameter-name"])
	s.times, errs[1] = p.choice("datetime", parseTimes)
	s.levels, errs[2] = p.choice("z", parseLevels)
	s.members, errs[3] = p.choice("member", parseLevels)
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	s.request = query.Request{
		Dataset: []string{s.dataset}, Snapshot: request.Commits(s.commit), Shape: request.Values,
		Variables: each(s.variables, func(v *variable) request.Variable { return request.Variable{Name: v.Variable, Expression: v.Variable} }),
		Period:    request.Text(p["period"]), Interpolation: p["interpolation"],
	}
	if !s.analysis {
		s.request.Run = request.One(s.run.String())
	}
	if err := kind.locate(s, p); err != nil {
		return err
	}
	// A CoverageJSON grid needs axes of latitude and longitude, so any other grid is regridded.
	isWarped := func(g *grid.Grid) bool { return !g.IsRectilinear() }
	if s.request.Box != nil && slices.ContainsFunc(s.variables, func(v *variable) bool { return slices.ContainsFunc(v.Grids, isWarped) }) {
		s.request.Grid = request.Regular()
	}
	return s.selectAxes()
}

func (s *selection) selectAxes() error {
	var errs [3]error
	r := &s.request
	if s.times != nil {
		r.Time, errs[0] = s.selectTimes()
	}
	// Some clients send z with every cube, so it is passed over where there are no levels.
	if s.levels != nil && s.variables[0].Levels != nil {
		r.Level, errs[1] = selector(s.levels, s.variables.levels(), firstSurface, levelTolerance, field.Level.String)
	}
	if s.members != nil {
		members := s.variables.members()
		if len(members) == 0 {
			return fault.Invalid.Keyf("member", "%s is not an ensemble, so it has no members", s.variables[0].Name)
		}
		r.Member, errs[2] = selector(s.members, members, asNumber, 0, memberText)
	}
	return errors.Join(errs[:]...)
}

// timeAxis returns the times that the query can choose from. If it asks only for static variables, those are all the
// times of the collection.
func (s *selection) timeAxis() []field.Time {
	if len(s.variables.changing()) == 0 {
		return s.collection.variables.times()
	}
	return s.variables.times()
}

func (s *selection) selectTimes() (request.Selector, error) {
	axis := s.timeAxis()
	if len(s.variables.changing()) > 0 {
		return selector(s.times, axis, asNumber, 0, field.Time.String)
	}
	// A range would find a static variable only at the times where it is stored.
	picked := s.times.indexes(len(axis), func(i int) float64 { return asNumber(axis[i]) }, 0)
	if len(picked) == 0 {
		return request.Selector{}, errNoData
	}
	return request.List(each(picked, func(i int) string { return axis[i].String() })...), nil
}

// touchesGrid reports whether any point lies on a grid. The engine itself refuses a box that does not.
func (s *selection) touchesGrid() bool {
	points := s.request.Points
	if s.path != nil {
		points = &s.path.Points
	}
	if points == nil {
		return true
	}
	for _, v := range s.variables {
		for _, g := range v.Grids {
			for i, lat := range points.Lat {
				if g.Nearest(lat, points.Lon[i]).N > 0 {
					return true
				}
			}
		}
	}
	return false
}

// reword gives an error of the engine the status and the parameter name that an EDR client expects.
func reword(err error, kind queryKind) error {
	known, ok := errors.AsType[*fault.Error](err)
	if !ok {
		return err
	}
	switch {
	case known.Kind == fault.NotFound && known.Key != "period":
		return errNoData
	case known.Key == "period":
		return fault.Invalid.Keyf("period", "%w", known.Err)
	case known.Key == "variables":
		return known.Kind.Keyf("parameter-name", "%w", known.Err)
	case known.Key == "box" || known.Key == "points" || known.Key == "trajectory":
		return known.Kind.Keyf(kind.required[0], "%w", known.Err)
	}
	return err
}

func (s *selection) tooLarge(base string, values int64) error {
	whole := s.request
	whole.Dataset, whole.Snapshot, whole.Shape = nil, nil, ""
	return fault.TooLarge.Errorf("this reads %d values, and CoverageJSON is limited to %d. Narrow it with parameter-name, datetime, z or member; "+
		"or get all of it by POST to %s/v1/datasets/%s/read?format=parquet with the body %s",
		values, maxValues, base, url.PathEscape(s.dataset), encode(whole))
}

// send reads all values before it answers, so that a failure gets an error status and never half a document.
func (s *service) send(c *fiber.Ctx, selected *selection, plan *query.Plan) error {
	a := &answer{selection: selected, Labels: plan.Labels()}
	if a.region != nil {
		if a.mask = a.region.Mask(a.Lats, a.Lons); !slices.Contains(a.mask, true) {
			return errNoData
		}
	}
	rows := int(plan.Rows())
	values := rows * len(a.variables)
	unreserve, err := admission.Reserve(c.UserContext(), int64(values*arrow.Float32SizeBytes))
	if err != nil {
		return err
	}
	held := buffer.New(values * arrow.Float32SizeBytes)
	release := func() {
		held.Release()
		unreserve()
	}
	defer func() { release() }()
	all := arrow.Float32Traits.CastFromBytes(held.Bytes())[:values]
	a.columns = slices.Collect(slices.Chunk(all, rows))
	if err := plan.Fill(c.UserContext(), all); err != nil {
		return err
	}
	c.Set(fiber.HeaderContentType, coverageType)
	if values > smallValues {
		later := release
		release = func() {}
		return s.stream(c, func(_ context.Context, out io.Writer) error {
			defer later()
			w := writer{out: out}
			a.write(&w)
			w.flush()
			return w.err
		})
	}
	// fasthttp reuses the buffers of responses, so writing into this one saves an allocation.
	w := writer{bytes: c.Response().SwapBody(nil)[:0]}
	a.write(&w)
	c.Response().SwapBody(w.bytes)
	return nil
}
