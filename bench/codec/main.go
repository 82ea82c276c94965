// Command codec times package tiling for bench/codec.py. It reads fields from standard input, each
// a line of JSON and then the values as little-endian float32, and answers each with a line of JSON.
package main

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"math"
	"os"
	"slices"
	"time"

	"isotach/internal/simd"
	"isotach/tiling"
)

type request struct {
	Rows, Cols, Repeats int
	Hint                tiling.Hint
}

type answer struct {
	Bytes         int                     `json:"bytes"`
	UnhintedBytes int                     `json:"unhinted_bytes"`
	Encode        map[simd.Kernel]float64 `json:"encode"` // seconds
	Decode        map[simd.Kernel]float64 `json:"decode"`
}

func main() {
	if err := serve(bufio.NewReader(os.Stdin), json.NewEncoder(os.Stdout)); err != nil {
		log.Fatal(err)
	}
}

func serve(in *bufio.Reader, out *json.Encoder) error {
	for {
		line, err := in.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil
		}
		var r request
		if err := errors.Join(err, json.Unmarshal(line, &r)); err != nil {
			return err
		}
		values := make([]float32, r.Rows*r.Cols)
		if err := binary.Read(in, binary.LittleEndian, values); err != nil {
			return err
		}
		a, err := measure(r, values)
		if err != nil {
			return err
		}
		if err := out.Encode(a); err != nil {
			return err
		}
	}
}

func measure(r request, values []float32) (answer, error) {
	m, decoded := tiling.NewMap(r.Rows, r.Cols), make([]float32, len(values))
	a := answer{Encode: map[simd.Kernel]float64{}, Decode: map[simd.Kernel]float64{}}
	encoded, err := tiling.Encode(m, values, tiling.Hint{})
	if err != nil {
		return a, err
	}
	a.UnhintedBytes = storedBytes(encoded)

	fastest := func(f func() error) float64 {
		least := math.Inf(1)
		for i := 0; i < r.Repeats && err == nil; i++ {
			start := time.Now()
			err = f()
			least = min(least, time.Since(start).Seconds())
		}
		return least
	}
	simd.Each(func(k simd.Kernel) {
		a.Encode[k] = fastest(func() (err error) {
			encoded, err = tiling.Encode(m, values, r.Hint)
			return err
		})
		clear(decoded)
		a.Decode[k] = fastest(func() error { return tiling.Decode(m, encoded, decoded) })
		if err == nil && !slices.EqualFunc(values, decoded, same) {
			err = fmt.Errorf("kernel %s decoded other values than were encoded", k)
		}
	})
	if err == nil {
		a.Bytes = storedBytes(encoded)
	}
	return a, err
}

func same(a, b float32) bool {
	return math.Float32bits(a) == math.Float32bits(b) || math.IsNaN(float64(a)) && math.IsNaN(float64(b))
}

// storedBytes counts the tiles, the coding and the digest.
func storedBytes(e *tiling.Encoded) int {
	data, _ := e.MarshalBinary()
	return len(data)
}
