package eccodes

import (
	"fmt"
	"math"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// missing is what ecCodes returns for a number whose bits are all set.
const missing = math.MaxInt32

// Message is a parsed GRIB message. A method that fails returns zero and leaves its error for Err.
type Message struct {
	handle  uintptr
	release func()
	err     error
}

// Err returns the first failure.
func (m *Message) Err() error { return m.err }

func (m *Message) check(verb, key string, code int32) {
	if m.err == nil && code != 0 {
		m.err = failure(verb+" "+key, code)
	}
}

// Close frees the message.
func (m *Message) Close() {
	c.delete(m.handle)
	if m.release != nil {
		m.release()
	}
}

// Clone returns a copy that can be changed.
func (m *Message) Clone() (*Message, error) { return wrap(c.clone(m.handle)) }

// Bytes returns a copy of the encoded message.
func (m *Message) Bytes() []byte {
	var data *byte
	var size int
	m.check("encode", "the message", c.getMessage(m.handle, &data, &size))
	return slices.Clone(unsafe.Slice(data, size))
}

// Lookup returns a key that may be absent or missing.
func (m *Message) Lookup(key string) (value int, ok bool) {
	if c.getLong(m.handle, key, &value) != 0 || value == missing {
		return 0, false
	}
	return value, true
}

// Has reports whether an integer key has a value.
func (m *Message) Has(key string) bool {
	_, ok := m.Lookup(key)
	return ok
}

// Int returns a key that must have a value.
func (m *Message) Int(key string) (value int) {
	m.check("read", key, c.getLong(m.handle, key, &value))
	if value != missing {
		return value
	}
	if m.err == nil {
		m.err = fmt.Errorf("it gives no %s", key)
	}
	return 0
}

// Ints returns every value of a key that can occur several times. It is empty if the key is absent.
func (m *Message) Ints(key string) []int {
	size := m.Size(key)
	if size == 0 {
		return nil
	}
	values := make([]int, size)
	m.check("read", key, c.getLongs(m.handle, key, values, &size))
	return values[:min(size, len(values))]
}

// Floats is Ints for any numbers.
func (m *Message) Floats(key string) []float64 {
	size := m.Size(key)
	if size == 0 {
		return nil
	}
	values := make([]float64, size)
	m.check("read", key, c.getDoubles(m.handle, key, values, &size))
	return values[:min(size, len(values))]
}

// Size returns how many values a key has, which is 0 if it is absent.
func (m *Message) Size(key string) (size int) {
	if c.getSize(m.handle, key, &size) != 0 {
		return 0
	}
	return size
}

// Float returns a key that must have a value.
func (m *Message) Float(key string) (value float64) {
	m.check("read", key, c.getDouble(m.handle, key, &value))
	return value
}

// Text returns a key as text, or "" if it is absent.
func (m *Message) Text(key string) string {
	buffer := make([]byte, 1024)
	size := len(buffer)
	if c.getString(m.handle, key, buffer, &size) != 0 {
		return ""
	}
	return unix.ByteSliceToString(buffer)
}

// Values decodes the field in the order of the file, with NaN for missing. It must fill values exactly.
func (m *Message) Values(values []float64) {
	m.Set("missingValue", math.NaN()) // the default, 9999, also occurs as a value
	size := len(values)
	m.check("decode", "the values", c.getDoubles(m.handle, "values", values, &size))
	if m.err == nil && size != len(values) {
		m.err = fmt.Errorf("it decodes to %d values where %d are expected", size, len(values))
	}
}

// Set changes a key to an int, a float64, a string or a []float64.
func (m *Message) Set(key string, value any) {
	var code int32
	switch value := value.(type) {
	case int:
		code = c.setLong(m.handle, key, value)
	case float64:
		code = c.setDouble(m.handle, key, value)
	case string:
		code = c.setString(m.handle, key, value, new(len(value)))
	case []float64:
		code = c.setDoubles(m.handle, key, value, len(value))
	default:
		panic(fmt.Sprintf("eccodes: %s cannot be set to a %T", key, value))
	}
	m.check("set", key, code)
}
