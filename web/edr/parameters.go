package edr

import (
	"slices"
	"strings"

	"github.com/gofiber/fiber/v2"

	"isotach/fault"
)

// parameters holds the URL parameters of a query. Empty ones are left out.
type parameters map[string]string

func readParameters(c *fiber.Ctx, kind queryKind) (parameters, error) {
	p, keys := parameters{}, kind.keys()
	for name, text := range c.Context().QueryArgs().All() {
		key, value := string(name), strings.TrimSpace(string(text))
		if key == "parameter_names" { // The client OWSLib spells it this way.
			key = "parameter-name"
		}
		switch {
		case value == "":
		case !slices.Contains(keys, key):
			return nil, fault.Invalid.Keyf(key, "not a parameter of %s, which takes %s", kind.name, strings.Join(keys, ", "))
		case p[key] != "":
			return nil, fault.Invalid.Keyf(key, "given twice; separate several values with commas")
		default:
			p[key] = value
		}
	}
	for _, key := range kind.required {
		if p[key] == "" {
			return nil, fault.Invalid.Keyf(key, "%s needs it, as in %s", kind.name, kind.example)
		}
	}
	if err := checkWord("crs", p["crs"], crs84, "CRS84", "OGC:CRS84"); err != nil {
		return nil, err
	}
	// A plus that was not escaped arrives as a space.
	return p, checkWord("f", strings.ReplaceAll(p["f"], " ", "+"), coverageFormat, "covjson", "json", coverageType, "application/vnd.cov+json")
}

// checkWord refuses a value that is none of the words, in any letter case.
func checkWord(key, value string, words ...string) error {
	if value == "" || slices.ContainsFunc(words, func(word string) bool { return strings.EqualFold(word, value) }) {
		return nil
	}
	return fault.Invalid.Keyf(key, "%q is not offered; choose from %s", value, strings.Join(words, ", "))
}

func (vs variables) named(text string) (chosen variables, err error) {
	if text == "" {
		return vs, nil
	}
	for name := range strings.SplitSeq(text, ",") {
		name = strings.TrimSpace(name)
		i := slices.IndexFunc(vs, func(v *variable) bool { return v.Name == name })
		if i < 0 {
			return nil, fault.Invalid.Keyf("parameter-name", "there is no %q; there are %s", name, strings.Join(vs.names(), ", "))
		}
		if !slices.Contains(chosen, vs[i]) {
			chosen = append(chosen, vs[i])
		}
	}
	return chosen, nil
}

// blame attaches a parameter's name to an error that came of its value.
func blame(key string, err error) error {
	return &fault.Error{Kind: fault.KindOf(err), Key: key, Err: err}
}
