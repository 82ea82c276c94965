package small

import "crypto/sha256"

// Key stands for some bytes in a cache. Up to a size it is the bytes themselves, which take a tenth as long to
// compare as to digest.
func Key(data []byte) string {
	if len(data) > 1<<20 {
		digest := sha256.Sum256(data)
		return string(digest[:])
	}
	return string(data)
}
