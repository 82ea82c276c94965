package station

import (
	"encoding/binary"
	"math"
	"slices"
	"sort"

	"isotach/fault"
	"isotach/field"
	"isotach/internal/small"
)

// A block is small, so that one station is read without the others of its time.
const (
	blockRows      = 256
	blockTextBytes = 256 << 10
	usualElements  = 8
)

var errBlock = fault.Corrupt.Errorf("a block of station reports is malformed")

// Index lists the first station id of each block but the first. Each id is preceded by one byte with its length.
type Index string

// Encode cuts a tidy table of one time into blocks.
func Encode(t *Table) (blocks [][]byte, _ Index) {
	var index []byte
	for from, to := 0, 0; from < t.Len(); from = to {
		for size := 0; to < t.Len() && to-from < blockRows && size < blockTextBytes; to++ {
			for i := range t.Columns {
				if texts := t.Columns[i].Texts; texts != nil {
					size += len(texts[to])
				}
			}
		}
		if from > 0 {
			index = append(append(index, byte(len(t.ID[from]))), t.ID[from]...)
		}
		blocks = append(blocks, encodeBlock(t.Slice(from, to)))
	}
	return blocks, Index(index)
}

func appendSized(dst, data []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(data))), data...)
}

// cutSized returns nothing at all if data is malformed.
func cutSized(data []byte) (first, rest []byte) {
	size, n := binary.Uvarint(data)
	if n <= 0 || size > uint64(len(data)-n) {
		return nil, nil
	}
	return data[n : n+int(size)], data[n+int(size):]
}

func encodeBlock(t *Table) []byte {
	column := appendTexts(nil, t.ID)
	block := appendSized(binary.AppendUvarint(nil, uint64(t.Len())), column)
	for _, values := range [][]float64{t.Lat, t.Lon, t.Level} {
		column = appendNumbers(column[:0], values)
		block = appendSized(block, column)
	}
	for _, c := range t.Columns {
		if c.Texts != nil {
			column = appendTexts(column[:0], c.Texts)
		} else {
			column = appendNumbers(column[:0], c.Numbers)
		}
		block = appendSized(appendSized(block, []byte(c.Name)), column)
	}
	return block
}

// Blocks returns the numbers of the blocks that may have some ids, given in ascending order. Nil means all ids.
func (x Index) Blocks(ids []string) (numbers []int32) {
	all := ids == nil
	for number, rest := int32(0), string(x); all || len(ids) > 0; number++ {
		if len(rest) == 0 {
			return append(numbers, number)
		}
		size := min(int(rest[0]), len(rest)-1)
		next := rest[1 : 1+size]
		// A station's levels may run on from this block into the next.
		if rest = rest[1+size:]; all || ids[0] <= next {
			numbers = append(numbers, number)
		}
		for len(ids) > 0 && ids[0] < next {
			ids = ids[1:]
		}
	}
	return numbers
}

// Selection says what to decode. Nil means all.
type Selection struct {
	// IDs ascend, without repeats.
	IDs      []string
	Elements []string
}

// stretch is consecutive rows of a block.
type stretch struct {
	rows, from, to int
	ids            coded
	columns        []byte // those after the ids
}

// Decode reads blocks of one Encode, given in their order. A column is only Text if it has some text.
func Decode(blocks [][]byte, time field.Time, wanted Selection) (*Table, error) {
	stretches := make([]stretch, 0, 2)
	total := 0
	for _, block := range blocks {
		rows, n := binary.Uvarint(block)
		if n <= 0 || rows == 0 || rows > blockRows {
			return nil, errBlock
		}
		s := stretch{rows: int(rows), to: int(rows)}
		var ids []byte
		var ok bool
		ids, s.columns = cutSized(block[n:])
		if s.ids, ok = parseColumn(ids, s.rows); !ok || s.ids.form != formText {
			return nil, errBlock
		}
		stretches = s.choose(stretches, wanted.IDs)
	}
	for _, s := range stretches {
		total += s.to - s.from
	}
	t := &Table{Time: slices.Repeat([]field.Time{time}, total), ID: make([]string, total), Columns: make([]Column, 0, usualElements)}
	at := 0
	for _, s := range stretches {
		if !s.decode(t, at, wanted.Elements) {
			return nil, errBlock
		}
		at += s.to - s.from
	}
	return t, nil
}

// choose appends the parts of a whole block that have some ids.
func (s stretch) choose(to []stretch, ids []string) []stretch {
	if ids == nil {
		return append(to, s)
	}
	id := func(row int) []byte { return s.ids.bytes(row, row+1) }
	for _, wanted := range ids[sort.SearchStrings(ids, string(id(0))):] {
		if s.from = sort.Search(s.rows, func(row int) bool { return string(id(row)) >= wanted }); s.from == s.rows {
			break
		}
		for s.to = s.from; s.to < s.rows && string(id(s.to)) == wanted; {
			s.to++
		}
		if s.to > s.from {
			to = append(to, s)
		}
	}
	return to
}

// decode writes the stretch into the table, starting at row at. It reports false if the block is malformed.
func (s *stretch) decode(t *Table, at int, elements []string) bool {
	end, rest := at+s.to-s.from, s.columns
	s.ids.texts(t.ID[at:end], s.from)
	var name, data []byte
	for _, values := range []*[]float64{&t.Lat, &t.Lon, &t.Level} {
		data, rest = cutSized(rest)
		c, ok := parseColumn(data, s.rows)
		if !ok || c.form == formText || c.form == formBlank && values != &t.Level {
			return false
		}
		c.numbersInto(values, t.Len(), at, end, s.from)
	}
	for i := 0; len(rest) > 0; {
		name, rest = cutSized(rest)
		data, rest = cutSized(rest)
		if elements != nil && !slices.ContainsFunc(elements, func(e string) bool { return e == string(name) }) {
			continue
		}
		if i == len(t.Columns) {
			t.Columns = append(t.Columns, Column{Element: Element{Name: string(name)}})
		}
		column := &t.Columns[i]
		c, ok := parseColumn(data, s.rows)
		if i++; c.form == formText {
			if !column.Text {
				column.Text, column.Texts = true, make([]string, t.Len())
			}
			c.texts(column.Texts[at:end], s.from)
		} else {
			c.numbersInto(&column.Numbers, t.Len(), at, end, s.from)
		}
		if !ok || column.Name != string(name) || column.Text && column.Numbers != nil {
			return false
		}
	}
	return true
}

// numbersInto fills rows at to end of a column. It allocates the column only when a block has values for it.
func (c *coded) numbersInto(column *[]float64, length, at, end, from int) {
	if *column == nil {
		if c.form == formBlank {
			return
		}
		*column = make([]float64, length)
		small.Fill((*column)[:at], math.NaN())
	}
	c.numbers((*column)[at:end], from)
}
