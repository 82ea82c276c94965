//go:build !amd64 || purego

package stats

// Without vector twins, plain Go does all the work.

func momentsVector(_, _ []float32, _ matrix, _, _ float64) int        { return 0 }
func tallyVector(tallies, matrix, []float32) int                      { return 0 }
func distancesVector(distances, matrix, []float32) int                { return 0 }
func combineVector([]float32, [][]float32, []float64, float64) int    { return 0 }
func minimumVector(_, _ []float32) int                                { return 0 }
func maximumVector(_, _ []float32) int                                { return 0 }
func weightedSumVector(_, _ []float32) (sum, weight float64, ok bool) { return 0, 0, false }
func extremeKeysVector(_, _ []float32) (low, high int32, ok bool)     { return 0, 0, false }
func (*Scratch) sortVector(_, _ matrix, _ []int32) bool               { return false }

func bilinearRowsVector([]float32, int, []float32, int, int, *[4]float64) (done int, missing bool) {
	return 0, false
}

func segmentSumsVector([]float64, []float32, int, []segment) (ok bool) { return false }

func addScaledVector([]float64, []float32, float64) int { return 0 }
func addPresentVector(_, _ []float64, _ matrix) int     { return 0 }

func sharesVector([]float32, matrix, float32, float32) int         { return 0 }
func flagVector([]uint32, []float32, float32, float32, uint32) int { return 0 }
func multiplyVector(_, _, _ []float32) int                         { return 0 }
func betweenVector(_, _, _, _, _, _ []float32, _ bool) int         { return 0 }
func anyMissingVector([]float32) (done int, found bool)            { return 0, false }
