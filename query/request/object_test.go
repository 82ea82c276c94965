package request

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestMembersAreThoseOfTheStandardLibrary(t *testing.T) {
	for _, text := range []string{
		`{}`, ` {"a":1}`, "{ \"a\" :\t-1.5e3 ,\n\"b\":true , \"c\":null,\"d\":false\r\n} ", `{"a":1,"a":[2, {"b":"]}\\"}]}`, `{"\u0061\"":"x\"y","z":0}`,
		``, `null`, `[1]`, `{"a":1,}`, `{"a":01}`, `{"a":1}{}`, `{"a":"` + "\n" + `"}`, `{"a":` + strings.Repeat("[", 1<<20),
	} {
		var want map[string]json.RawMessage
		wantErr := json.Unmarshal([]byte(text), &want)
		got, err := membersOf([]byte(text))
		assert.Equal(t, wantErr, err)
		assert.Equal(t, want, got)
	}
}
