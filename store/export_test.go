package store

// UseSmallNodes makes trees deep with few items.
func (s *Store) UseSmallNodes() { s.shape = shape{leafWeight: 4, fanout: 3} }
