package zarr

import (
	"context"
	"math"
	"regexp"
	"slices"

	"isotach/fault"
	"isotach/internal/small"
)

type object = map[string]any

// array is a variable or a coordinate.
type array struct {
	dims         []string
	shape, chunk []int
	dataType     string
	attributes   object
	// values holds a coordinate that the catalogue gives. It has one chunk.
	values []float64
	// fetch reads a chunk of any other array, given the position of its first value.
	fetch func(ctx context.Context, start []int) ([]byte, error)
}

// dialect holds the choices in the metadata that depend on the client and on its address.
type dialect struct {
	keys       keyEncoding
	plainCodec string
	compressed bool
}

// earlyGDAL is the user agent of the versions that know the codec "bytes" only by the name that it had in a draft.
var earlyGDAL = regexp.MustCompile(`^GDAL/3\.(8|9|10)\.`)

func (a *array) metadata(d dialect) object {
	codecs := []object{{"name": d.plainCodec, "configuration": object{"endian": "little"}}}
	if d.compressed {
		codecs = append(codecs, object{"name": "zstd", "configuration": object{"level": 1, "checksum": false}})
	}
	var fill any = "NaN"
	// A scalar is sent as its fill value, because its chunk key has only one spelling, and so cannot identify a commit.
	if len(a.shape) == 0 && !math.IsNaN(a.values[0]) {
		fill = a.values[0]
	} else if a.dataType == "int64" {
		fill = -1
	}
	keys := keyEncodings[d.keys]
	return object{
		"zarr_format": 3, "node_type": "array", "data_type": a.dataType, "fill_value": fill, "codecs": codecs, "attributes": a.attributes,
		"shape": append([]int{}, a.shape...), "dimension_names": append([]string{}, a.dims...),
		"chunk_grid":         object{"name": "regular", "configuration": object{"chunk_shape": append([]int{}, a.chunk...)}},
		"chunk_key_encoding": object{"name": keys.name, "configuration": object{"separator": keys.separator}},
	}
}

// startOf returns the position of a chunk's first value.
func (a *array) startOf(index []int) ([]int, error) {
	start := slices.Clone(index)
	for i := range start {
		if len(index) != len(a.shape) || index[i]*a.chunk[i] >= a.shape[i] {
			return nil, fault.NotFound.Errorf("an array of the shape %v in chunks of %v has no chunk %v", a.shape, a.chunk, index)
		}
		start[i] *= a.chunk[i]
	}
	return start, nil
}

func (a *array) chunkBytes() int64 {
	if a.dataType == "float32" {
		return 4 * int64(product(a.chunk))
	}
	return 8 * int64(product(a.chunk))
}

func (a *array) read(ctx context.Context, start []int) ([]byte, error) {
	switch {
	case a.fetch != nil:
		return a.fetch(ctx, start)
	case a.dataType == "int64":
		return small.Bytes(small.Collect(a.values, func(value float64) int64 { return int64(value) })), nil
	}
	return small.Bytes(a.values), nil
}

const (
	// A map of up to wholeMapCells is one chunk. A larger one is cut into squares of mapSide.
	wholeMapCells, mapSide = 1 << 21, 1024
	// A chunk of series has about seriesValues values. It covers a square of cells, whose side lies between the other two numbers.
	seriesValues, leastSeriesSide, greatestSeriesSide = 1 << 18, 4, 32
)

// seriesLengths has the greatest length of a chunk of series along each dimension. Along any other, apart from the
// grid's, the length is 1.
var seriesLengths = map[string]int{"member": 128, "lead": 512, "valid_time": 8784}

// chunkOf returns the shape of the chunks of an array whose last two dimensions are a grid's.
func chunkOf(dims []string, shape []int, series bool) []int {
	chunk, outer := slices.Repeat([]int{1}, len(shape)), len(shape)-2
	side := wholeMapCells
	if series {
		for i, dim := range dims[:outer] {
			chunk[i] = min(shape[i], max(1, seriesLengths[dim]))
		}
		for side = greatestSeriesSide; side > leastSeriesSide && side*side*product(chunk) > seriesValues; {
			side /= 2
		}
	} else if product(shape[outer:]) > wholeMapCells {
		side = mapSide
	}
	chunk[outer], chunk[outer+1] = min(side, shape[outer]), min(side, shape[outer+1])
	return chunk
}
