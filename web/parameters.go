package web

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/gofiber/fiber/v2"

	"isotach/fault"
	"isotach/query"
	"isotach/query/request"
)

// parameters holds the parameters of a URL. A handler removes each one that it knows, so those that are left are unknown.
type parameters struct {
	dataset string
	values  map[string][]string
	taken   []string
	err     error
}

// parametersOf reads a request's parameters. It ignores empty ones, because HTML forms send those for blank fields.
func parametersOf(c *fiber.Ctx) *parameters {
	p := &parameters{values: map[string][]string{}}
	var err error
	if p.dataset, err = url.PathUnescape(strings.Clone(c.Params("dataset"))); err != nil {
		p.err = fault.Invalid.Keyf("dataset", "%w", err)
	}
	for key, value := range c.Context().QueryArgs().All() {
		if len(value) > 0 {
			p.values[string(key)] = append(p.values[string(key)], string(value))
		}
	}
	return p
}

// take removes a parameter and returns its value, or "". If it has several values, end or request reports that later.
func (p *parameters) take(key string) string {
	values := p.values[key]
	delete(p.values, key)
	if p.taken = append(p.taken, key); len(values) > 1 {
		p.err = fault.Invalid.Keyf(key, "takes one value, and was given %d", len(values))
	}
	if len(values) == 0 {
		return ""
	}
	return values[0]
}

// end returns any error from reading the parameters, or else refuses a parameter that no handler took.
func (p *parameters) end() error {
	if p.err != nil || len(p.values) == 0 {
		return p.err
	}
	known := "none"
	if len(p.taken) > 0 {
		known = strings.Join(p.taken, ", ")
	}
	return fault.Invalid.Keyf(slices.Min(slices.Collect(maps.Keys(p.values))), "not a parameter of this URL, which takes %s", known)
}

// request parses the body of a POST, or else the parameters that are left. It puts the dataset of the path first, unless
// the request lists it.
func (p *parameters) request(c *fiber.Ctx) (asked *query.Request, err error) {
	if c.Method() != fiber.MethodPost {
		if p.err != nil {
			return nil, p.err
		}
		asked, err = request.RequestFromText(p.values)
	} else if err = p.end(); err == nil {
		asked, err = query.ParseRequest(bodyOf(c))
	}
	if err == nil && !slices.Contains(asked.Dataset, p.dataset) {
		asked.Dataset = slices.Insert(asked.Dataset, 0, p.dataset)
	}
	return asked, err
}
