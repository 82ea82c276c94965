package micaps

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"slices"
	"sync"

	"isotach/fault"
	"isotach/field"
	"isotach/grid"
	"isotach/ingest/micaps/diamond"
	"isotach/ingest/micaps/mdfs"
	"isotach/ingest/source"
	"isotach/internal/decimal"
	"isotach/tiling"
)

// RecogniseBinaryGrid reports whether a file is an mdfs grid, vector or ensemble.
func RecogniseBinaryGrid(head []byte) bool { return mdfs.Recognise(head) && mdfs.IsGrid(head) }

// RecogniseTextGrid reports whether a file is of type diamond 4 or 11.
func RecogniseTextGrid(head []byte) bool {
	number, _ := diamond.TypeOf(head)
	return number == diamond.Scalar || number == diamond.Vector
}

// Split cuts a binary grid file into its records, of which an ensemble has one for each member.
func Split(_ source.File, r io.Reader) iter.Seq2[source.Part, error] {
	return func(yield func(source.Part, error) bool) {
		for number, end := 1, int64(0); ; number++ {
			buffer, _ := records.Get().(*bytes.Buffer)
			record, h, err := readRecord(r, buffer)
			if errors.Is(err, io.EOF) {
				records.Put(buffer)
				return
			}
			end += int64(len(record))
			part := source.Part{Data: record, End: end, Memory: 3 * int64(len(record)), Recycle: func() { records.Put(buffer) }}
			if number > 1 || err == nil && h.Members > 0 {
				part.Place = fmt.Sprintf("record %d", number)
			}
			if !yield(part, err) || err != nil {
				return
			}
		}
	}
}

// records saves the page faults of new memory for each record.
var records = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func readRecord(r io.Reader, record *bytes.Buffer) ([]byte, *mdfs.Grid, error) {
	// A damaged header may announce any size, so no more than this is set aside before the bytes come.
	const mostAhead = 32 << 20
	record.Reset()
	if _, err := io.CopyN(record, r, mdfs.GridHeaderBytes); err != nil && (record.Len() == 0 || !errors.Is(err, io.EOF)) {
		return nil, nil, err
	}
	h, err := mdfs.ReadGrid(record.Bytes())
	if err == nil {
		err = source.CheckSize(int(h.Lats.Count), int(h.Lons.Count))
	}
	if err != nil {
		return nil, nil, err
	}
	record.Grow(min(h.RecordBytes(), mostAhead) + bytes.MinRead)
	if _, err = io.CopyN(record, r, int64(h.RecordBytes()-record.Len())); errors.Is(err, io.EOF) {
		err = cutOff(h, record.Len())
	}
	return record.Bytes(), h, err
}

func cutOff(h *mdfs.Grid, size int) error {
	return fault.Invalid.Errorf("it is cut off: %s %s on %d x %d points takes %d bytes, and there are only %d",
		h.Model, h.Element, h.Lons.Count, h.Lats.Count, h.RecordBytes(), size)
}

// Decoder is the source.Decoder of grids. A part is a text file, or records of a binary one.
type Decoder struct {
	geometry geometry
	values   []float32
}

// Release drops the memory kept for the next part.
func (d *Decoder) Release() { *d = Decoder{} }

// Decode yields a part's fields.
func (d *Decoder) Decode(file source.File, part []byte) iter.Seq2[*source.Field, error] {
	return func(yield func(*source.Field, error) bool) {
		decode := d.decodeText
		if mdfs.Recognise(part) {
			decode = d.decodeBinary
		}
		if err := decode(file, part, func(f *source.Field) bool { return yield(f, nil) }); err != nil {
			yield(nil, err)
		}
	}
}

// arranged puts values in the grid's order, in place.
func (d *Decoder) arranged(values []float32) []float32 {
	g := d.geometry.grid
	grid.Arrange(d.geometry.orientation, g.Rows(), g.Cols(), values, nil)
	return values
}

func (d *Decoder) decodeText(file source.File, data []byte, yield func(*source.Field) bool) error {
	g, err := diamond.ReadGrid(data, d.values)
	if err != nil {
		return err
	}
	d.values = g.Values
	if err := d.geometry.set(g.Lons, g.Lats); err != nil {
		return err
	}
	stated, timeErr := timing(file, g.Header, g.LeadHours)
	at, err := locate(file, "", "")
	parts := []string{""}
	if g.Type == diamond.Vector {
		if parts = []string{PartU, PartV}; err != nil {
			at, err = place{folders: []string{"WIND"}}, nil
		}
	}
	if err := errors.Join(timeErr, err); err != nil {
		return err
	}
	// The level that a text file gives to the surface follows no rule, so it is no part of the variable.
	if _, isSingle := at.level(file, g.Level); isSingle {
		g.Level = 0
	}
	size := len(g.Values) / len(parts)
	for i, part := range parts {
		values := d.arranged(g.Values[i*size : (i+1)*size])
		h, used := at.header(file, Origin{Part: part, Level: g.Level}, "", stated.run, stated.lead)
		if !yield(&source.Field{Header: h, Grid: d.geometry.grid, Values: values, Hint: decimalHint(values, g.Decimals), Used: used | stated.used}) {
			break
		}
	}
	return nil
}

// decimalHint tells the encoder that values are the least value plus whole multiples of 10^-decimals.
func decimalHint(values []float32, decimals int) tiling.Hint {
	least := float32(math.MaxFloat32)
	for _, value := range values {
		if value < least {
			least = value
		}
	}
	return tiling.Hint{Known: true, Reference: math.Round(float64(least) * math.Pow10(decimals)), DecimalScale: decimals}
}

func (d *Decoder) decodeBinary(file source.File, data []byte, yield func(*source.Field) bool) error {
	for len(data) > 0 {
		g, err := mdfs.ReadGrid(data)
		switch {
		case err != nil:
			return err
		case len(data) < g.RecordBytes():
			return cutOff(g, len(data))
		case g.LeadHours < 0 || g.LeadHours > maxLeadHours:
			return fault.Invalid.Errorf("its header is damaged: its lead is %d hours", g.LeadHours)
		}
		if err := d.geometry.set(widenAxis(g.Lons), widenAxis(g.Lats)); err != nil {
			return err
		}
		at, err := locate(file, g.Model, g.Element)
		if err != nil {
			return err
		}
		for part, values := range d.planes(file, g, data[mdfs.GridHeaderBytes:g.RecordBytes()]) {
			h, used := at.header(file, Origin{Part: part, Level: decimal.Widen(g.Level)}, g.Description, field.TimeOf(g.Run), field.Seconds(g.LeadHours)*field.Hour)
			if g.Members > 0 {
				h.Member, h.EnsembleSize = field.Member(g.Member), g.Members
			}
			used |= file.Timezone.Agreeing(g.Run)
			if !yield(&source.Field{Header: h, Producer: "model " + g.Model, Grid: d.geometry.grid, Values: values, Used: used}) {
				return nil
			}
		}
		data = data[g.RecordBytes():]
	}
	return nil
}

// planes yields the parts of a record in the grid's order.
func (d *Decoder) planes(file source.File, g *mdfs.Grid, data []byte) iter.Seq2[string, []float32] {
	return func(yield func(string, []float32) bool) {
		d.values = slices.Grow(d.values[:0], len(data)/4)[:len(data)/4]
		mdfs.ReadValues(d.values, data)
		if !g.IsVector {
			yield("", d.arranged(d.values))
			return
		}
		half := len(d.values) / 2
		first, second := d.arranged(d.values[:half]), d.arranged(d.values[half:])
		// Apply --missing now, since a missing-value code can no longer be recognised after conversion to u and v.
		file.MaskMissing(first, tiling.Hint{})
		file.MaskMissing(second, tiling.Hint{})
		if !yield(PartSpeed, first) || !yield(PartAngle, second) {
			return
		}
		toComponents(first, second)
		_ = yield(PartU, first) && yield(PartV, second)
	}
}
