package libnetcdf

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Type is that of a variable's or an attribute's values.
type Type int32

// The atomic types, as the format numbers them.
const (
	Int8 Type = 1 + iota
	Char
	Int16
	Int32
	Float32
	Float64
	Uint8
	Uint16
	Uint32
	Int64
	Uint64
	String
)

// IsNumber reports whether t is neither text nor a type that the file defines.
func (t Type) IsNumber() bool { return t >= Int8 && t <= Uint64 && t != Char }

// IsFloat reports whether t is a floating-point type.
func (t Type) IsFloat() bool { return t == Float32 || t == Float64 }

// Size returns the bytes of one value of a number or of Char.
func (t Type) Size() int { return [...]int{0, 1, 1, 2, 4, 4, 8, 1, 2, 4, 8, 8}[t] }

const (
	global  = -1
	maxName = 256 + 1
	maxRank = 1024
	// maxValues bounds an attribute, and a variable that is read whole.
	maxValues = 1 << 24
)

// Attribute holds text or numbers.
type Attribute struct {
	Type    Type
	Text    string
	Numbers []float64
}

// Attributes are those of a variable or a file, by name.
type Attributes map[string]Attribute

// Text returns an attribute without the space around it, or "".
func (a Attributes) Text(name string) string { return strings.TrimSpace(a[name].Text) }

// Number returns an attribute's first number, or otherwise.
func (a Attributes) Number(name string, otherwise float64) float64 {
	if numbers := a[name].Numbers; len(numbers) > 0 {
		return numbers[0]
	}
	return otherwise
}

// Dimension is an axis of variables.
type Dimension struct {
	ID     int32
	Name   string
	Length int
}

// Variable is an array in a file.
type Variable struct {
	// Group is empty in the root, and otherwise such as "outer/inner/".
	Group, Name string
	Type        Type
	Dimensions  []Dimension
	Attributes
	// Chunk is the shape of its chunks, or nil if it has none.
	Chunk []int

	group, id int32
}

// File is an open file with all of its metadata.
type File struct {
	// Attributes are those of the root.
	Attributes
	// Variables are those of all groups.
	Variables []*Variable

	id int32
}

// Open takes an absolute path, so that the library cannot take it for a URL. Load must have succeeded.
func Open(path string) (*File, error) {
	onOneThread()
	f, bufferSize := &File{}, 256<<10
	err := check(c.open(path, 0, &bufferSize, &f.id))
	if err != nil {
		return nil, err
	}
	if f.Attributes, err = readAttributes(f.id, global); err == nil {
		err = f.readGroup(f.id, "")
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// Close ends the use of the file and of its variables.
func (f *File) Close() { c.close(f.id) }

func (f *File) readGroup(group int32, path string) error {
	var variables, groups int32
	if err := check(cmp.Or(c.variableCount(group, &variables), c.groups(group, &groups, nil))); err != nil {
		return err
	}
	for id := range variables {
		v := &Variable{Group: path, group: group, id: id}
		if err := v.describe(); err != nil {
			return err
		}
		f.Variables = append(f.Variables, v)
	}
	ids, name := make([]int32, groups), make([]byte, maxName)
	err := check(c.groups(group, &groups, ids))
	for i := 0; err == nil && i < len(ids); i++ {
		if err = check(c.groupName(ids[i], name)); err == nil {
			err = f.readGroup(ids[i], path+unix.ByteSliceToString(name)+"/")
		}
	}
	return err
}

func (v *Variable) describe() (err error) {
	var rank, storage int32
	name, ids := make([]byte, maxName), make([]int32, maxRank)
	if err := check(c.variable(v.group, v.id, name, &v.Type, &rank, ids, nil)); err != nil {
		return err
	}
	v.Name = unix.ByteSliceToString(name)
	for _, id := range ids[:rank] {
		d := Dimension{ID: id}
		if err := check(c.dimension(v.group, id, name, &d.Length)); err != nil {
			return err
		}
		if d.Name = unix.ByteSliceToString(name); d.Length < 0 {
			return fmt.Errorf("dimension %s has no possible length", d.Name)
		}
		v.Dimensions = append(v.Dimensions, d)
	}
	const chunked = 0
	if chunk := make([]int, rank); rank > 0 && c.chunking(v.group, v.id, &storage, chunk) == 0 && storage == chunked && slices.Min(chunk) > 0 {
		v.Chunk = chunk
	}
	v.Attributes, err = readAttributes(v.group, v.id)
	return err
}

// numericAttributes decide what values mean, and some writers give them as text.
var numericAttributes = []string{"missing_value", "scale_factor", "add_offset", "valid_min", "valid_max"}

func readAttributes(group, id int32) (Attributes, error) {
	var count int32
	if err := check(c.countOf(group, id, &count)); err != nil {
		return nil, err
	}
	all, buffer := Attributes{}, make([]byte, maxName)
	for number := range count {
		code := c.attributeName(group, id, number, buffer)
		name, a, length := unix.ByteSliceToString(buffer), Attribute{}, 0
		switch code = cmp.Or(code, c.attribute(group, id, name, &a.Type, &length)); {
		case code != 0 || length <= 0 || length > maxValues:
		case a.Type == Char:
			text := make([]byte, length)
			code = c.textOf(group, id, name, text)
			a.Text = toText(text)
		case a.Type == String:
			texts := make([]*byte, length)
			code = c.stringsOf(group, id, name, texts)
			a.Text = strings.Join(takeStrings(texts), " ")
		case a.Type.IsNumber():
			a.Numbers = make([]float64, length)
			code = c.numbersOf(group, id, name, a.Numbers)
		}
		if err := check(code); err != nil {
			return nil, err
		}
		if number, err := strconv.ParseFloat(strings.TrimSpace(a.Text), 64); err == nil && slices.Contains(numericAttributes, name) {
			a = Attribute{Type: Float64, Numbers: []float64{number}}
		}
		all[name] = a
	}
	return all, nil
}

func toText(text []byte) string {
	text, _, _ = bytes.Cut(text, []byte{0})
	return strings.ToValidUTF8(string(text), "\uFFFD")
}

func takeStrings(pointers []*byte) []string {
	texts := make([]string, len(pointers))
	for i, pointer := range pointers {
		texts[i] = toText([]byte(unix.BytePtrToString(pointer)))
	}
	c.freeStrings(len(pointers), pointers)
	return texts
}

// Shape returns the length of each dimension.
func (v *Variable) Shape() []int {
	shape := make([]int, len(v.Dimensions))
	for i, d := range v.Dimensions {
		shape[i] = d.Length
	}
	return shape
}

// Product multiplies lengths. It stops at 2^50, so that nothing made from it overflows.
func Product(lengths ...int) int {
	product := 1.0
	for _, length := range lengths {
		product = min(product*float64(length), 1<<50)
	}
	return int(product)
}

// ReadNumbers returns a box of values as they are stored.
func (v *Variable) ReadNumbers(start, count []int) ([]float64, error) {
	numbers := make([]float64, Product(count...))
	if len(numbers) == 0 {
		return nil, nil
	}
	return numbers, check(c.readNumbers(v.group, v.id, start, count, numbers))
}

// ReadTexts returns all texts of a variable of String, or of Char with their letters along its last dimension.
func (v *Variable) ReadTexts() ([]string, error) {
	shape := v.Shape()
	count := Product(shape...)
	switch {
	case count > maxValues:
		return nil, fmt.Errorf("it has more than %d values", maxValues)
	case count == 0:
		return nil, nil
	case v.Type == String:
		pointers := make([]*byte, count)
		err := check(c.readStrings(v.group, v.id, pointers))
		return takeStrings(pointers), err
	}
	letters, width := make([]byte, count), 1
	if len(shape) > 0 {
		width = shape[len(shape)-1]
	}
	err := v.Read(make([]int, len(shape)), shape, letters)
	var texts []string
	for text := range slices.Chunk(letters, width) {
		texts = append(texts, strings.TrimSpace(toText(text)))
	}
	return texts, err
}
