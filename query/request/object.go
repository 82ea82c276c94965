package request

import (
	"bytes"
	"encoding/json"

	"github.com/tidwall/gjson"
)

// membersOf splits a JSON object. It passes over long text, such as that of areas, ten times as quickly as
// encoding/json does, which is left to word the errors.
func membersOf(text []byte) (members map[string]json.RawMessage, err error) {
	const mostLists = 10_000 // gjson's check recurses without a limit
	isShallow := bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) <= mostLists
	if !isShallow || !bytes.HasPrefix(text, []byte("{")) || !gjson.ValidBytes(text) {
		err = json.Unmarshal(text, &members)
		return members, err
	}
	members = map[string]json.RawMessage{}
	for key, value := range gjson.ParseBytes(text).ForEach {
		members[key.Str] = text[value.Index:][:len(value.Raw):len(value.Raw)]
	}
	return members, nil
}
