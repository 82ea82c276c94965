package small

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestKeysDifferWithTheirBytes(t *testing.T) {
	for _, size := range []int{1, 2 << 20} {
		data := make([]byte, size)
		before := Key(data)
		data[size-1]++
		assert.NotEqual(t, before, Key(data))
		assert.Equal(t, before, Key(make([]byte, size)))
		assert.Less(t, len(before), 100)
	}
}
