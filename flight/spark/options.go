package spark

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"isotach/fault"
	"isotach/query/request"
)

// options are those of a reader or a writer, which Spark has as text.
type options map[string]string

func (o *options) UnmarshalJSON(text []byte) error {
	var given map[string]string
	err := json.Unmarshal(text, &given)
	*o = options{}
	for name, value := range given {
		(*o)[strings.ToLower(name)] = withoutPython(strings.TrimSpace(value))
	}
	if path, given := (*o)["path"]; given && (*o)["dataset"] == "" { // from load("ens") or save("ens")
		(*o)["dataset"] = path
	}
	delete(*o, "path")
	return err
}

var (
	pythonToken = regexp.MustCompile(`'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|,\s*\)|[()]|\b(?:True|False|None)\b`)
	pythonWords = map[string]string{"(": "[", "True": "true", "False": "false", "None": "null"}
	pythonText  = strings.NewReplacer(`\\`, `\\`, `\'`, `'`, `"`, `\"`)
)

// withoutPython turns a list, tuple or dict into JSON. PySpark sends one as Python prints it.
func withoutPython(text string) string {
	if text == "" || !strings.Contains("[({", text[:1]) || json.Valid([]byte(text)) {
		return text
	}
	translated := pythonToken.ReplaceAllStringFunc(text, func(token string) string {
		switch token[0] {
		case '"':
			return token
		case '\'':
			return `"` + pythonText.Replace(token[1:len(token)-1]) + `"`
		case ',', ')':
			return "]"
		}
		return pythonWords[token]
	})
	if json.Valid([]byte(translated)) {
		return translated
	}
	return text
}

func (o options) allow(names ...string) error {
	for _, name := range slices.Sorted(maps.Keys(o)) {
		if !slices.Contains(names, name) {
			return fault.Invalid.Keyf(name, "there is no such option; there are %s", strings.Join(slices.Sorted(slices.Values(names)), ", "))
		}
	}
	return nil
}

// items reads a list, as JSON or with commas.
func (o options) items(name string) ([]string, error) {
	var parsed struct {
		Items request.OneOrMany[string] `json:"items"`
	}
	if err := request.SetKeysFromText(&parsed, map[string][]string{"items": {o[name]}}); err != nil {
		return nil, fault.Invalid.Keyf(name, "%.80q is not a list of names", o[name])
	}
	return parsed.Items, nil
}

// byColumn reads a=x,b=y or its JSON. A value without a name is for request.AllColumns.
func (o options) byColumn(name string) (map[string]string, error) {
	var parsed struct {
		Values request.Units `json:"values"`
	}
	if err := request.SetKeysFromText(&parsed, map[string][]string{"values": {o[name]}}); err != nil {
		return nil, fault.Invalid.Keyf(name, "%.80q is neither one value nor one for each column, as in a=x,b=y", o[name])
	}
	return parsed.Values, nil
}

func (o options) flag(name string, otherwise bool) (bool, error) {
	if o[name] == "" {
		return otherwise, nil
	}
	word, err := request.OneOf(name, strings.ToLower(o[name]), "true", "false")
	return word == "true", err
}

const mostPartitions = 1 << 16

// partitions is 0 unless the user has chosen.
func (o options) partitions() (int64, error) {
	text, given := o["partitions"]
	count, err := strconv.ParseInt(text, 10, 64)
	if given && (err != nil || count < 1 || count > mostPartitions) {
		return 0, fault.Invalid.Keyf("partitions", "%.40q is not a whole number from 1 to %d", text, mostPartitions)
	}
	return count, nil
}

// request returns the keys of the JSON in the option "request". A key that is also given as an option of
// its own takes that option's value.
func (o options) request() (keys map[string]json.RawMessage, _ error) {
	if text, given := o["request"]; !given {
		keys = map[string]json.RawMessage{}
	} else if json.Unmarshal([]byte(text), &keys) != nil || keys == nil {
		return nil, fault.Invalid.Keyf("request", "%.80q is not a JSON object", text)
	}
	texts := map[string][]string{}
	for name, text := range o {
		if name != "request" && name != "partitions" && name != "columns" {
			texts[name] = []string{text}
			delete(keys, name)
		}
	}
	own, err := request.RequestFromText(texts)
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(own)
	if err != nil {
		return nil, err
	}
	return keys, json.Unmarshal(text, &keys)
}
