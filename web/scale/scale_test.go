package scale

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestCodesAboutZeroHaveColoursOfTheirOwn(t *testing.T) {
	s, seen := &Scale{Discrete: true}, map[uint8]bool{}
	for code := float32(-4); code <= 8; code++ {
		seen[s.Index(code)] = true
	}
	assert.Len(t, seen, 13)
	assert.NotContains(t, seen, uint8(0), "that one is transparent")
}
