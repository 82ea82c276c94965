package request

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"isotach/fault"
	"isotach/query/expr"
)

// MaxDepth bounds how deeply then and inputs may be nested, and MaxRequests their number, counting the outermost.
const MaxDepth, MaxRequests = 8, 64

// Nested is a request within another.
type Nested Request

// UnmarshalJSON reads a request, or the name of a dataset.
func (n *Nested) UnmarshalJSON(text []byte) error {
	if text[0] == '"' {
		return n.Dataset.UnmarshalJSON(text)
	}
	r, err := ParseRequest(text)
	if err != nil {
		return fault.KindOf(err).Errorf("%v", err) // without its key, which is not one of the outer request
	}
	*n = Nested(*r)
	return nil
}

// nestsTooDeeply cheaply spots a text that is far past the limits. Parsing it would be slow, as each level scans the rest again.
func nestsTooDeeply(text []byte) bool {
	return bytes.Count(text, []byte(`"then"`))+bytes.Count(text, []byte(`"inputs"`)) > 4*MaxRequests
}

// TooDeep refuses a request that is past those limits.
func TooDeep(key string) error {
	return fault.TooLarge.Keyf(key, "requests may be nested %d deep, and one may hold %d in all", MaxDepth, MaxRequests)
}

// Next returns the request that follows, or nil.
func (r *Request) Next() *Request { return (*Request)(r.Then) }

// visit calls f for the request and all those within it, in a fixed order.
func (r *Request) visit(depth int, f func(r *Request, depth int)) {
	if f(r, depth); depth > MaxDepth {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(r.Inputs)) {
		if input := (*Request)(r.Inputs[name]); input != nil {
			input.visit(depth+1, f)
		}
	}
	if r.Then != nil {
		r.Next().visit(depth+1, f)
	}
}

// IsExpression reports whether the text of a variable is more than a name.
func IsExpression(text string) bool {
	name, _, _ := strings.Cut(text, "[")
	return strings.ContainsAny(name, "+-*/^%()<>=!&|~` ") || name != text && strings.Index(text, "]") != len(text)-1
}

// PointPrefix starts the name of one of the points' own columns, as in point.hub_height.
const PointPrefix = "point."

// SplitReference cuts a name such as gfs.t[850] into its input or dataset, which may be empty, and the rest.
func SplitReference(name string) (input, variable string) {
	bare, _, _ := strings.Cut(name, "[")
	if dot := strings.LastIndexByte(bare, '.'); dot > 0 && strings.Trim(bare[dot+1:], "0123456789") != "" {
		return name[:dot], name[dot+1:]
	}
	return "", name
}

// References returns the names like gfs.t2m in the request's own variables.
func (r *Request) References() (names []string) {
	for _, variable := range r.Variables {
		if !strings.Contains(variable.Expression, ".") {
			continue
		}
		used := []string{variable.Expression}
		if IsExpression(variable.Expression) {
			used = expr.Names(variable.Expression)
		}
		for _, name := range used {
			if input, _ := SplitReference(name); input != "" && !strings.HasPrefix(name, PointPrefix) && !slices.Contains(names, name) && len(names) < MaxReferences {
				names = append(names, name)
			}
		}
	}
	return names
}

// MaxReferences bounds the different names like gfs.t2m that one request may use.
const MaxReferences = 4096

// mention is a dataset, and the key of a request that names it.
type mention struct{ Key, Dataset string }

// Mentions lists the datasets that a request names, also within then and inputs. A dataset may come several times. The
// order of their first mentions is that of Request.Snapshot.
func (r *Request) Mentions() (all []mention) {
	r.mention(&all, "dataset", nil, 0)
	return all
}

// mention adds the datasets that one request names. inputs has the names of inputs that the requests around it have declared.
func (r *Request) mention(all *[]mention, key string, inputs []string, depth int) {
	add := func(key, dataset string) {
		if dataset != "" {
			*all = append(*all, mention{key, dataset})
		}
	}
	for _, name := range r.Dataset {
		add(key, name)
	}
	if r.Verify != nil {
		add("verify", r.Verify.Against.Dataset)
		add("verify", r.Verify.Normal.Dataset)
	}
	weights, _ := r.Weights.Split()
	add("weights", weights)
	mask, _ := r.Mask.Split()
	add("mask", mask)
	if r.Grid != nil {
		add("grid", r.Grid.Dataset)
	}
	add("points", r.Points.Dataset())
	var own []string
	if len(r.Inputs) > 0 {
		own = slices.Sorted(maps.Keys(r.Inputs))
		inputs = slices.Concat(inputs, own)
	}
	for _, name := range r.References() {
		if dataset, _ := SplitReference(name); !slices.Contains(inputs, dataset) {
			add("variables", dataset)
		}
	}
	for i := 0; i < len(own) && depth <= MaxDepth; i++ {
		if input := (*Request)(r.Inputs[own[i]]); input != nil {
			input.mention(all, "inputs", inputs, depth+1)
		}
	}
	if r.Then != nil && depth <= MaxDepth {
		r.Next().mention(all, "then", inputs, depth+1)
	}
}

// Reads lists each dataset that the request reads, in the order of Snapshot.
func (r *Request) Reads() (names []string) {
	for _, u := range r.Mentions() {
		if !slices.Contains(names, u.Dataset) {
			names = append(names, u.Dataset)
		}
	}
	return names
}

// Chain returns a copy of the request and of those that follow it, whose keys may then be changed.
func (r *Request) Chain() *Request {
	own := *r
	if r.Then != nil {
		own.Then = (*Nested)(r.Next().Chain())
	}
	return &own
}

// HasPlacesAnywhere reports whether the request, or one that follows it, says where to read.
func (r *Request) HasPlacesAnywhere() bool {
	return r.HasPlaces() || r.Then != nil && r.Next().HasPlacesAnywhere()
}
