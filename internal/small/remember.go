package small

// Remember returns what compute has made for a key, and keeps up to limit such results. A full cache starts afresh.
func Remember[K comparable, V any](cache *map[K]V, limit int, key K, compute func() (V, error)) (V, error) {
	value, ok := (*cache)[key]
	if ok {
		return value, nil
	}
	value, err := compute()
	if err == nil {
		if *cache == nil || len(*cache) >= limit {
			*cache = map[K]V{}
		}
		(*cache)[key] = value
	}
	return value, err
}
