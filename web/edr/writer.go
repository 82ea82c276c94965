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

// writer appends JSON to a buffer. Every item of a list brings its comma, and end takes the last away.
type writer struct {
	bytes []byte
	// out, unless nil, gets the text whenever there is enough of it.
	out io.Writer
	err error // the first of out
}

const (
	null       = "null,"
	flushBytes = 64 << 10
)

// encode is for values that always have a JSON form.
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

// values writes null for those that JSON cannot hold, and for those that a mask leaves out.
func (w *writer) values(values []float32, mask []bool) {
	text := w.bytes
	for i, value := range values {
		if w.out != nil && len(text) >= flushBytes {
			w.bytes = text
			w.flush()
			if text = w.bytes; w.err != nil {
				text = append(text, null...) // for end to work on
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
