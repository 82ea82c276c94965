package query

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow/memory"
)

// This file serves packages that build results of their own on requests, as SQL does.

// NewBuffer returns a buffer with undefined contents, which its last Release recycles.
func NewBuffer(size int) *memory.Buffer { return newBuffer(size) }

// Reads lists each dataset that the request reads, in the order of Snapshot.
func (r *Request) Reads() []string {
	names := slices.Clone(r.Dataset)
	add := func(name string) {
		if name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	if r.Verify != nil {
		add(r.Verify.Against.Dataset)
	}
	weights, _ := splitWeights(r.Weights)
	add(weights)
	if r.Grid != nil {
		add(r.Grid.Dataset)
	}
	return names
}
