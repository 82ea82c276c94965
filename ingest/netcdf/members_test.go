package netcdf

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"isotach/field"
)

func TestMembers(t *testing.T) {
	realization := attrs{"standard_name": "realization"}
	for name, c := range map[string]struct {
		file []variable
		want []field.Member
	}{
		"none":                 {onGrid("", nil, noon), []field.Member{field.NoMember}},
		"numbered":             {onGrid("c", nil, noon, axis("c", realization, 3, 7)), []field.Member{3, 7}},
		"without a coordinate": {onGrid("member=2", nil, noon), []field.Member{0, 1}},
		"numbers that repeat":  {onGrid("c", nil, noon, axis("c", realization, 0, 1, 0)), []field.Member{0, 1, 2}},
	} {
		var got []field.Member
		for _, f := range mustDecode(t, c.file) {
			got = append(got, f.Member)
		}
		assert.Equal(t, c.want, got, name)
	}
}
