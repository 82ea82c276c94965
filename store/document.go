package store

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"hash/crc32"
	"math"
	"math/bits"

	"isotach/field"
	"isotach/tiling"
)

// A document is a byte for its kind, a body, and a CRC-32C of both.
type documentKind byte

const (
	recordDocument    documentKind = 'J'
	commitDocument    documentKind = 'C'
	eventsDocument    documentKind = 'E'
	catalogueDocument documentKind = 'D'
	gridDocument      documentKind = 'G'
	branchDocument    documentKind = 'B'
	fieldsDocument    documentKind = 'F'
	runsDocument      documentKind = 'R'
	segmentDocument   documentKind = 'S'
	manifestDocument  documentKind = 'M'
	stagedDocument    documentKind = 'P'
)

// catalogueKinds are those that a commit writes.
const catalogueKinds = "CEDGBFR"

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)

	errChecksum  = errors.New("its checksum does not match")
	errMalformed = errors.New("it is not the document that belongs there")
)

func wrap(kind documentKind, body []byte) []byte {
	doc := append(append(make([]byte, 0, len(body)+5), byte(kind)), body...)
	return binary.LittleEndian.AppendUint32(doc, crc32.Checksum(doc, castagnoli))
}

func unwrap(kind documentKind, doc []byte) (body []byte, err error) {
	end := len(doc) - crc32.Size
	if end < 1 || crc32.Checksum(doc[:end], castagnoli) != binary.LittleEndian.Uint32(doc[end:]) {
		return nil, errChecksum
	}
	if doc[0] != byte(kind) {
		return nil, errMalformed
	}
	return doc[1:end], nil
}

// coder walks a document's values, and either writes or reads each. So one function describes both
// directions of a format. Writing never stores through its arguments, which readers may share.
type coder struct {
	reading bool
	data    []byte // written so far, or still to be read
	err     error  // the first failure; later reads give zeros

	// Runs and moments are differences from the one before, and an object is spelt out only once.
	lastRun    field.Time
	lastMoment moment
	objects    []ObjectID
	numbers    map[ObjectID]int
}

func encode(walk func(*coder)) ([]byte, error) {
	var c coder
	walk(&c)
	return c.data, c.err
}

func decode(body []byte, walk func(*coder)) error {
	c := coder{reading: true, data: body}
	if walk(&c); len(c.data) > 0 {
		c.fail(errMalformed)
	}
	return c.err
}

func (c *coder) fail(err error) {
	if err != nil && c.err == nil {
		c.err, c.data = err, nil
	}
}

// uvarint writes value and returns it, or ignores it and returns what it reads.
func (c *coder) uvarint(value uint64) uint64 {
	if !c.reading {
		c.data = binary.AppendUvarint(c.data, value)
		return value
	}
	if len(c.data) > 0 && c.data[0] < 0x80 {
		value, c.data = uint64(c.data[0]), c.data[1:]
		return value
	}
	value, size := binary.Uvarint(c.data)
	if size <= 0 {
		c.fail(errMalformed)
		return 0
	}
	c.data = c.data[size:]
	return value
}

func set[T any](c *coder, to *T, value T) {
	if c.reading {
		*to = value
	}
}

type integer interface {
	~uint8 | ~int | ~int32 | ~int64
}

func number[T integer](c *coder, n *T) {
	var zero T
	difference(c, n, &zero)
}

// difference codes n by its distance from last, which it then moves to n.
func difference[T integer](c *coder, n, last *T) {
	distance := int64(*n) - int64(*last)
	zigzag := c.uvarint(uint64(distance<<1 ^ distance>>63))
	*last += T(int64(zigzag>>1) ^ -int64(zigzag&1))
	set(c, n, *last)
}

func (c *coder) run(t *field.Time) { difference(c, t, &c.lastRun) }
func (c *coder) moment(m *moment)  { difference(c, m, &c.lastMoment) }

// flags codes bit i of one number for each bits[i].
func (c *coder) flags(bits ...*bool) {
	var word uint64
	for i, b := range bits {
		if *b {
			word |= 1 << i
		}
	}
	if word = c.uvarint(word); word>>len(bits) != 0 {
		c.fail(errMalformed) // a flag may announce more values, which would be misread
	}
	for i, b := range bits {
		set(c, b, word>>i&1 != 0)
	}
}

// float reverses the bytes, which makes round numbers short.
func (c *coder) float(f *float64) {
	set(c, f, math.Float64frombits(bits.ReverseBytes64(c.uvarint(bits.ReverseBytes64(math.Float64bits(*f))))))
}

func (c *coder) take(size uint64) []byte {
	if size > uint64(len(c.data)) {
		c.fail(errMalformed)
		return nil
	}
	taken := c.data[:size:size]
	c.data = c.data[size:]
	return taken
}

func (c *coder) digest(d *[16]byte) {
	if c.reading {
		copy(d[:], c.take(uint64(len(d))))
	} else {
		c.data = append(c.data, d[:]...)
	}
}

// bytes codes a length and that many bytes. What it reads is part of the document, not a copy.
func (c *coder) bytes(b *[]byte) {
	if size := c.uvarint(uint64(len(*b))); c.reading {
		*b = c.take(size)
	} else {
		c.data = append(c.data, *b...)
	}
}

func (c *coder) text(s *string) {
	b := []byte(*s)
	c.bytes(&b)
	set(c, s, string(b))
}

// json is for what is rare and may gain attributes.
func (c *coder) json(pointer any) {
	var text []byte
	var err error
	if !c.reading {
		text, err = json.Marshal(pointer)
	}
	if c.bytes(&text); c.reading {
		err = json.Unmarshal(text, pointer)
	}
	c.fail(err)
}

// extra codes JSON at the end of a document, where format 1 has none.
func (c *coder) extra(pointer any) {
	if !c.reading || len(c.data) > 0 {
		c.json(pointer)
	}
}

func (c *coder) coding(coding *tiling.Coding) {
	var err error
	if c.reading {
		c.data, err = coding.Consume(c.data)
	} else {
		c.data, err = coding.AppendBinary(c.data)
	}
	c.fail(err)
}

func list[T any](c *coder, items *[]T, each func(*T, *coder)) {
	count := c.uvarint(uint64(len(*items)))
	if c.reading && count > uint64(len(c.data)) {
		c.fail(errMalformed)
		return
	}
	if c.reading && count > 0 {
		*items = make([]T, count)
	}
	for i := range *items {
		each(&(*items)[i], c)
	}
}

func numbers[T integer](c *coder, items *[]T) {
	var last T
	list(c, items, func(n *T, c *coder) { difference(c, n, &last) })
}

// blob codes 0 for the zero Blob. Otherwise it codes the object's number in this document, counted from
// 1, then its id if this is its first mention, then the first tile.
func (c *coder) blob(b *Blob) {
	var n int
	if !c.reading && !b.IsZero() {
		if n = c.numbers[b.Object]; n == 0 {
			n = len(c.objects) + 1
			if c.numbers == nil {
				c.numbers = map[ObjectID]int{}
			}
			c.numbers[b.Object] = n
		}
	}
	switch number(c, &n); {
	case n == 0:
		return
	case n < 0 || n > len(c.objects)+1:
		c.fail(errMalformed)
		return
	case n > len(c.objects):
		c.objects = append(c.objects, ObjectID{c.uvarint(b.Object.Write), c.uvarint(b.Object.Serial)})
	}
	set(c, &b.Object, c.objects[n-1])
	number(c, &b.First)
}

func (c *coder) key(k *field.Key) {
	c.run(&k.Run)
	number(c, &k.Lead)
	number(c, &k.Period)
	c.float(&k.Level.Value)
	if c.flags(&k.Level.Layer); k.Level.Layer {
		c.float(&k.Level.To)
	}
	number(c, &k.Member)
}
