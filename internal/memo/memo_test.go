package memo

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

type name string

func TestTheEntryLongestUnusedMakesRoom(t *testing.T) {
	c := New(2 * (1000 + entryBytes))
	has := func(keys ...any) (found []bool) {
		for _, key := range keys {
			_, ok := Get[int](c, key)
			found = append(found, ok)
		}
		return found
	}
	c.Put("a", 1, 1000)
	c.Put(name("a"), 2, 1000)
	assert.Equal(t, []bool{true, true}, has(name("a"), "a"), "keys of two types are two keys")
	c.Put("b", 3, 1000)
	assert.Equal(t, []bool{false, true, true}, has(name("a"), "a", "b"))
	c.Put("b", 4, 1000)
	c.Put("too large", 5, 3000)
	assert.Equal(t, []bool{true, true, false}, has("a", "b", "too large"))
	value, _ := Get[int](c, "b")
	assert.Equal(t, 4, value)
}
