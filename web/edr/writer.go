package edr

import (
	"encoding/json"
	"io"
	"math"
	"strconv"
	"time"

	"isotach/field"
	"isotach/internal/decimal"
)

// writer appends JSON to a buffer. Each item of a list is written with a comma after it, and end removes the last comma.
type writer struct {
	bytes []byte
	// out, unless nil, gets the text whenever there is enough of it.
	out io.Writer
	// err is the first error that out returned.
	err error
}

const (
	null       = "null,"
	flushBytes = 64 << 10
)

// encode returns a value as JSON. It ignores errors, so use it only for types that always marshal.
func encode(value any) []byte {
	text, _ := json.Marshal(value)
	return text
}

func (w *writer) text(texts ...string) {
	for _, text := range texts {
		w.bytes = append(w.bytes, text...)
	}
}

func (w *writer) raw(texts ...[]byte) {
	for _, text := range texts {
		w.bytes = append(w.bytes, text...)
	}
}

// end writes text in place of the comma after the last item.
func (w *writer) end(text string) { w.bytes = append(w.bytes[:len(w.bytes)-1], text...) }

func (w *writer) time(t field.Time) {
	w.bytes = append(t.UTC().AppendFormat(append(w.bytes, '"'), time.RFC3339), '"', ',')
}

func (w *writer) numbers(numbers ...float64) {
	for _, number := range numbers {
		w.bytes = append(strconv.AppendFloat(w.bytes, number, 'f', -1, 64), ',')
	}
}

func (w *writer) axis(name string, values []float64) {
	w.text(`"`, name, `":{"values":[`)
	w.numbers(values...)
	w.end("]},")
}

// values writes a list of numbers. NaN, infinities and the cells that a mask leaves out become null.
func (w *writer) values(values []float32, mask []bool) {
	text := w.bytes
	for i, value := range values {
		if w.out != nil && len(text) >= flushBytes {
			w.bytes = text
			w.flush()
			if text = w.bytes; w.err != nil {
				text = append(text, null...) // The method end needs a comma to replace.
				break
			}
		}
		if mask != nil && !mask[i] || !(math.Abs(float64(value)) <= math.MaxFloat32) {
			text = append(text, null...)
		} else {
			text = append(decimal.AppendFloat32(text, value), ',')
		}
	}
	w.bytes = text
}

func (w *writer) flush() {
	if w.err == nil {
		_, w.err = w.out.Write(w.bytes)
	}
	w.bytes = w.bytes[:0]
}
