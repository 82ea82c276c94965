package netcdf

import (
	"encoding/binary"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	nc "isotach/ingest/netcdf/libnetcdf"
	"isotach/ingest/source"
)

// attrs holds texts, numbers and slices of numbers. The Go type of a number decides its NetCDF type.
type attrs map[string]any

// variable describes a variable of a test file.
type variable struct {
	name string
	// dimensions is a list such as "time bound=2". One without a length takes that of its first variable of one dimension.
	dimensions string
	// values is a number or a slice. Nil stands for float32s that count from 0.
	values any
	attrs  attrs
}

func axis(name string, about attrs, values ...float64) variable {
	return variable{name, name, values, about}
}

var (
	lats = axis("lat", attrs{"units": "degrees_north"}, 51, 50)
	lons = axis("lon", attrs{"units": "degrees_east"}, 0, 1, 2)
	noon = variable{"time", "", 12.0, attrs{"standard_name": "time", "units": "hours since 2024-01-01"}}
)

// onGrid returns some coordinates, followed by lats, lons and the variable v, which has the outer dimensions before those two.
func onGrid(outer string, about attrs, coordinates ...variable) []variable {
	return append(slices.Clone(coordinates), lats, lons, variable{"v", outer + " lat lon", nil, about})
}

// typeOf returns the NetCDF type of a text, a number or a slice, and how many values it has.
func typeOf(values any) (nc.Type, int) {
	v := reflect.ValueOf(values)
	kind, count := v.Kind(), 1
	switch kind {
	case reflect.String:
		return nc.Char, v.Len()
	case reflect.Slice:
		kind, count = v.Type().Elem().Kind(), v.Len()
	}
	return map[reflect.Kind]nc.Type{
		reflect.Int8: nc.Int8, reflect.Int16: nc.Int16, reflect.Int32: nc.Int32, reflect.Float32: nc.Float32, reflect.Float64: nc.Float64,
	}[kind], count
}

// encoder writes the parts of a classic NetCDF file: big-endian, and padded to four bytes.
type encoder struct {
	*testing.T
	bytes []byte
}

func (e *encoder) values(values any) {
	if text, ok := values.(string); ok {
		values = []byte(text)
	}
	var err error
	e.bytes, err = binary.Append(e.bytes, binary.BigEndian, values)
	require.NoError(e, err)
	e.bytes = append(e.bytes, make([]byte, -len(e.bytes)&3)...)
}

func (e *encoder) numbers(numbers ...int) {
	for _, n := range numbers {
		e.values(int32(n))
	}
}

func (e *encoder) name(text string) {
	e.numbers(len(text))
	e.values(text)
}

const dimensionTag, variableTag, attributeTag = 10, 11, 12

func (e *encoder) attributes(all attrs) {
	e.numbers(attributeTag, len(all))
	for _, name := range slices.Sorted(maps.Keys(all)) {
		kind, count := typeOf(all[name])
		e.name(name)
		e.numbers(int(kind), count)
		e.values(all[name])
	}
}

// dimensionsOf returns the dimensions of a file, and for each variable the indexes of its own.
func dimensionsOf(variables []variable) (all []nc.Dimension, indexes [][]int) {
	indexes = make([][]int, len(variables))
	for i, v := range variables {
		for word := range strings.FieldsSeq(v.dimensions) {
			name, stated, _ := strings.Cut(word, "=")
			index := slices.IndexFunc(all, func(d nc.Dimension) bool { return d.Name == name })
			if index < 0 {
				length, err := strconv.Atoi(stated)
				if err != nil {
					_, length = typeOf(v.values)
				}
				index, all = len(all), append(all, nc.Dimension{Name: name, Length: length})
			}
			indexes[i] = append(indexes[i], index)
		}
	}
	return all, indexes
}

// writeFile writes a classic file without records, and returns its path.
func writeFile(t *testing.T, variables []variable) string {
	dimensions, indexes := dimensionsOf(variables)
	header, data := &encoder{t, []byte("CDF\x01")}, &encoder{T: t}
	header.numbers(0, dimensionTag, len(dimensions))
	for _, d := range dimensions {
		header.name(d.Name)
		header.numbers(d.Length)
	}
	header.attributes(attrs{"Conventions": "CF-1.11"})
	header.numbers(variableTag, len(variables))
	const dataStart = 8192 // The format allows a gap after the header.
	for i, v := range variables {
		size := 1
		for _, index := range indexes[i] {
			size *= dimensions[index].Length
		}
		if v.values == nil {
			counting := make([]float32, size)
			for k := range counting {
				counting[k] = float32(k)
			}
			v.values = counting
		}
		kind, count := typeOf(v.values)
		require.Equal(t, size, count, "the values of %s", v.name)
		begin := len(data.bytes)
		data.values(v.values)
		header.name(v.name)
		header.numbers(len(indexes[i]))
		header.numbers(indexes[i]...)
		header.attributes(v.attrs)
		header.numbers(int(kind), len(data.bytes)-begin, dataStart+begin)
	}
	path := filepath.Join(t.TempDir(), "test.nc")
	require.NoError(t, os.WriteFile(path, slices.Concat(header.bytes, make([]byte, dataStart-len(header.bytes)), data.bytes), 0o600))
	return path
}

// decode writes a file and reads the fields of its variable v, as ingest does.
func decode(t *testing.T, variables []variable, settings source.Settings) (fields []source.Field, _ error) {
	err := nc.Load()
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	require.NoError(t, err)
	settings.Variables = []string{"v"}
	d, file := NewDecoder(), source.File{Path: writeFile(t, variables), Settings: settings}
	defer d.Release()
	for part, err := range d.Survey(file) {
		if err != nil {
			return nil, err
		} else if part.Data == nil {
			continue
		}
		for f, err := range d.Decode(file, part.Data) {
			if err != nil {
				return nil, err
			}
			f.Values = slices.Clone(f.Values)
			fields = append(fields, *f)
		}
	}
	return fields, nil
}

func mustDecode(t *testing.T, variables []variable) []source.Field {
	t.Helper()
	fields, err := decode(t, variables, source.Settings{})
	require.NoError(t, err)
	require.NotEmpty(t, fields)
	return fields
}
