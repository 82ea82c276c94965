package fault_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"isotach/fault"
)

func TestTheLikelyNameIsShownAmongMany(t *testing.T) {
	require.Equal(t, "a, b", fault.Alternatives("b2", []string{"a", "b"}))
	var names []string
	for i := range 80 {
		names = append(names, "archive"+strconv.Itoa(i))
	}
	require.Regexp(t, `^Sample, archive0, .*, and 31 more$`, fault.Alternatives("smaple", append(names, "Sample")))
}
