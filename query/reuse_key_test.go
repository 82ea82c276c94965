package query

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEveryKeyOfARequestTellsPlansApart(t *testing.T) {
	const base = `"dataset": "a", "variables": "t", "points": [[1, 2]]`
	others := map[string][]string{
		"dataset": {`"b"`, `["a", "b"]`}, "variables": {`"u"`, `{"t": "u"}`, `["t", "u"]`}, "units": {`"degC"`, `{"t": "degC"}`, `{"t": "K"}`},
		"run": {`"all"`, `["all"]`}, "as_of": {`"2027-01-01"`}, "period": {`6`}, "time": {`"2027-01-01"`},
		"member": {`1`, `[1]`, `[1, 2]`, `[12]`, `[]`}, "level": {`1`}, "lead": {`1`, `{"from": 1}`, `{"to": 1}`},
		"points": {`[[1, 2], [3, 4]]`}, "interpolation": {`"nearest"`}, "winds": {`"grid"`}, "reduce": {`"sum"`},
		"over": {`"6h:max"`}, "timezone": {`"UTC"`}, "offset": {`6`}, "rolling": {`true`},
		"ensemble": {`"mean"`, `[]`}, "min_members": {`2`}, "verify": {`{"against": "b"}`},
		"shape": {`"array"`}, "layout": {`"map"`}, "part": {`{"index": 0, "of": 2}`}, "only": {`"a"`},
		// These are refused beside points, and the snapshots are compared on every reuse.
		"box": nil, "stride": nil, "window": nil, "grid": nil, "areas": nil, "weights": nil, "snapshot": nil,
	}
	keyOf := func(keys string) string {
		r, err := ParseRequest([]byte("{" + keys + "}"))
		require.NoError(t, err, keys)
		return string(r.appendReuseKey(nil))
	}
	seen := map[string]string{keyOf(base): base}
	require.Contains(t, seen, keyOf(`"dataset": "a", "variables": "t", "points": [[5, 6]]`))
	for name := range keysOf(reflect.TypeFor[Request]()) {
		require.Contains(t, others, name, "say how the key bears on reuse")
		for _, value := range others[name] {
			r, err := ParseRequest([]byte("{" + base + "}"))
			require.NoError(t, err)
			other, err := ParseRequest([]byte(`{"` + name + `": ` + value + "}"))
			require.NoError(t, err, value)
			reflect.ValueOf(r).Elem().Field(requestKeys[name]).Set(reflect.ValueOf(other).Elem().Field(requestKeys[name]))
			if key := string(r.appendReuseKey(nil)); key != "" {
				require.Empty(t, seen[key], "%s: %s", name, value)
				seen[key] = name + ": " + value
			}
		}
	}
}
