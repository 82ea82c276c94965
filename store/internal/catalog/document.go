// Package catalog has what a dataset's catalogue is made of: checksummed documents, and copy-on-write trees of them.
// It does not know what their items mean. docs/format.md describes the bytes.
package catalog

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

// Kind is a document's first byte. A body follows it, and then a CRC-32C of both.
type Kind byte

const (
	RecordDocument    Kind = 'J'
	CommitDocument    Kind = 'C'
	EventsDocument    Kind = 'E'
	CatalogueDocument Kind = 'D'
	GridDocument      Kind = 'G'
	BranchDocument    Kind = 'B'
	FieldsDocument    Kind = 'F'
	RunsDocument      Kind = 'R'
	SegmentDocument   Kind = 'S'
	ManifestDocument  Kind = 'M'
	StagedDocument    Kind = 'P'
	PrimerDocument    Kind = 'I'
)

// CommittedKinds are those that a commit writes.
const CommittedKinds = "CEDGBFR"

var (
	Castagnoli = crc32.MakeTable(crc32.Castagnoli)

	errChecksum  = errors.New("its checksum does not match")
	ErrMalformed = errors.New("it is not the document that belongs there")
)

func Wrap(kind Kind, body []byte) []byte {
	doc := append(append(make([]byte, 0, len(body)+5), byte(kind)), body...)
	return binary.LittleEndian.AppendUint32(doc, crc32.Checksum(doc, Castagnoli))
}

func Unwrap(kind Kind, doc []byte) (body []byte, err error) {
	end := len(doc) - crc32.Size
	if end < 1 || crc32.Checksum(doc[:end], Castagnoli) != binary.LittleEndian.Uint32(doc[end:]) {
		return nil, errChecksum
	}
	if doc[0] != byte(kind) {
		return nil, ErrMalformed
	}
	return doc[1:end], nil
}

// Coder walks a document's values, and either writes or reads each. So one function describes both
// directions of a format. Writing never stores through its arguments, which readers may share.
type Coder struct {
	Reading bool
	Data    []byte // written so far, or still to be read
	Err     error  // the first failure; later reads give zeros
	Named   []Blob // the blobs that the document refers to, collected while writing

	// Runs and moments are differences from the one before, and an object is spelt out only once.
	lastRun    field.Time
	lastMoment Moment
	objects    []ObjectID
	numbers    map[ObjectID]int
}

func Encode(walk func(*Coder)) ([]byte, error) {
	var c Coder
	walk(&c)
	return c.Data, c.Err
}

func Decode(body []byte, walk func(*Coder)) error {
	c := Coder{Reading: true, Data: body}
	if walk(&c); len(c.Data) > 0 {
		c.Fail(ErrMalformed)
	}
	return c.Err
}

func (c *Coder) Fail(err error) {
	if err != nil && c.Err == nil {
		c.Err, c.Data = err, nil
	}
}

// uvarint writes value and returns it, or ignores it and returns what it reads.
func (c *Coder) uvarint(value uint64) uint64 {
	if !c.Reading {
		c.Data = binary.AppendUvarint(c.Data, value)
		return value
	}
	if len(c.Data) > 0 && c.Data[0] < 0x80 {
		value, c.Data = uint64(c.Data[0]), c.Data[1:]
		return value
	}
	value, size := binary.Uvarint(c.Data)
	if size <= 0 {
		c.Fail(ErrMalformed)
		return 0
	}
	c.Data = c.Data[size:]
	return value
}

func Set[T any](c *Coder, to *T, value T) {
	if c.Reading {
		*to = value
	}
}

type integer interface {
	~uint8 | ~int | ~int32 | ~int64
}

func Number[T integer](c *Coder, n *T) {
	var zero T
	Difference(c, n, &zero)
}

// Difference codes n by its distance from last, which it then moves to n.
func Difference[T integer](c *Coder, n, last *T) {
	distance := int64(*n) - int64(*last)
	zigzag := c.uvarint(uint64(distance<<1 ^ distance>>63))
	*last += T(int64(zigzag>>1) ^ -int64(zigzag&1))
	Set(c, n, *last)
}

func (c *Coder) Run(t *field.Time) { Difference(c, t, &c.lastRun) }
func (c *Coder) Moment(m *Moment)  { Difference(c, m, &c.lastMoment) }

// Flags codes bit i of one number for each bits[i].
func (c *Coder) Flags(bits ...*bool) {
	var word uint64
	for i, b := range bits {
		if *b {
			word |= 1 << i
		}
	}
	if word = c.uvarint(word); word>>len(bits) != 0 {
		c.Fail(ErrMalformed) // a flag may announce more values, which would be misread
	}
	for i, b := range bits {
		Set(c, b, word>>i&1 != 0)
	}
}

// Float reverses the bytes, which makes round numbers short.
func (c *Coder) Float(f *float64) {
	Set(c, f, math.Float64frombits(bits.ReverseBytes64(c.uvarint(bits.ReverseBytes64(math.Float64bits(*f))))))
}

func (c *Coder) take(size uint64) []byte {
	if size > uint64(len(c.Data)) {
		c.Fail(ErrMalformed)
		return nil
	}
	taken := c.Data[:size:size]
	c.Data = c.Data[size:]
	return taken
}

func (c *Coder) Digest(d *[16]byte) {
	if c.Reading {
		copy(d[:], c.take(uint64(len(d))))
	} else {
		c.Data = append(c.Data, d[:]...)
	}
}

// Bytes codes a length and that many bytes. What it reads is part of the document, not a copy.
func (c *Coder) Bytes(b *[]byte) {
	if size := c.uvarint(uint64(len(*b))); c.Reading {
		*b = c.take(size)
	} else {
		c.Data = append(c.Data, *b...)
	}
}

func (c *Coder) Text(s *string) {
	b := []byte(*s)
	c.Bytes(&b)
	Set(c, s, string(b))
}

// Json codes a value as JSON. It is for values that are rare and may gain keys.
func (c *Coder) Json(pointer any) {
	var text []byte
	var err error
	if !c.Reading {
		text, err = json.Marshal(pointer)
	}
	if c.Bytes(&text); c.Reading {
		err = json.Unmarshal(text, pointer)
	}
	c.Fail(err)
}

// Extra codes JSON at the end of a document, where format 1 has none.
func (c *Coder) Extra(pointer any) {
	if !c.Reading || len(c.Data) > 0 {
		c.Json(pointer)
	}
}

func (c *Coder) Coding(coding *tiling.Coding) {
	var err error
	if c.Reading {
		c.Data, err = coding.Consume(c.Data)
	} else {
		c.Data, err = coding.AppendBinary(c.Data)
	}
	c.Fail(err)
}

func List[T any](c *Coder, items *[]T, each func(*T, *Coder)) {
	count := c.uvarint(uint64(len(*items)))
	if c.Reading && count > uint64(len(c.Data)) {
		c.Fail(ErrMalformed)
		return
	}
	if c.Reading && count > 0 {
		*items = make([]T, count)
	}
	for i := range *items {
		each(&(*items)[i], c)
	}
}

func Numbers[T integer](c *Coder, items *[]T) {
	var last T
	List(c, items, func(n *T, c *Coder) { Difference(c, n, &last) })
}

// Blob codes 0 for the zero Blob. Otherwise it codes the object's number in this document, counted from
// 1, then its id if this is its first mention, then the first tile.
func (c *Coder) Blob(b *Blob) {
	var n int
	if !c.Reading && !b.IsZero() {
		c.Named = append(c.Named, *b)
		if n = c.numbers[b.Object]; n == 0 {
			n = len(c.objects) + 1
			if c.numbers == nil {
				c.numbers = map[ObjectID]int{}
			}
			c.numbers[b.Object] = n
		}
	}
	switch Number(c, &n); {
	case n == 0:
		return
	case n < 0 || n > len(c.objects)+1:
		c.Fail(ErrMalformed)
		return
	case n > len(c.objects):
		c.objects = append(c.objects, ObjectID{c.uvarint(b.Object.Write), c.uvarint(b.Object.Serial)})
	}
	Set(c, &b.Object, c.objects[n-1])
	Number(c, &b.First)
}

func (c *Coder) Key(k *field.Key) {
	c.Run(&k.Run)
	Number(c, &k.Lead)
	Number(c, &k.Period)
	c.Float(&k.Level.Value)
	if c.Flags(&k.Level.Layer); k.Level.Layer {
		c.Float(&k.Level.To)
	}
	Number(c, &k.Member)
}
