//go:build !amd64 || purego

package expr

var vectorTwins map[string]twins

func (twins) run(_, _, _, _ []float32) int { return 0 }

func (*curve) runVector(_, _ []float32) int { return 0 }
