package store

import "isotach/store/internal/catalog"

// UseSmallNodes makes trees deep with few items.
func (s *Store) UseSmallNodes() { s.shape = catalog.Shape{LeafWeight: 4, Fanout: 3} }
