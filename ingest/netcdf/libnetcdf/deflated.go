package libnetcdf

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/ebitengine/purego"
	"github.com/klauspost/compress/zlib"
)

// hdf5 is the library under netCDF-C, which can give chunks as they are stored.
var hdf5 struct {
	openFile      func(path string, flags uint32, access int64) int64
	openData      func(file int64, name string, access int64) int64
	space, layout func(data int64) int64
	extent        func(space int64, lengths, most []int) int32
	filters       func(layout int64) int32
	filter        func(layout int64, number uint32, flags, count, values, nameLength, name, config uintptr) int32
	chunkSize     func(data int64, start []int, size *int) int32
	readChunk     func(data, transfer int64, start []int, skipped *uint32, into []byte) int32
	release       func(id int64) int32
	endian        func(group, id int32, order *int32) int32
}

// hasHDF5 binds the functions of HDF5, and reports whether it could. Call it only after Load, whose library it opens again.
var hasHDF5 = sync.OnceValue(func() bool {
	handle, err := library.Open(open)
	if err != nil {
		return false
	}
	readChunk := "H5Dread_chunk1" // The function has this name from HDF5 2 on.
	if _, err := purego.Dlsym(handle, readChunk); err != nil {
		readChunk = "H5Dread_chunk"
	}
	for name, function := range map[string]any{
		"H5Fopen": &hdf5.openFile, "H5Dopen2": &hdf5.openData, "H5Dget_space": &hdf5.space, "H5Dget_create_plist": &hdf5.layout,
		"H5Sget_simple_extent_dims": &hdf5.extent, "H5Pget_nfilters": &hdf5.filters, "H5Pget_filter2": &hdf5.filter,
		"H5Dget_chunk_storage_size": &hdf5.chunkSize, readChunk: &hdf5.readChunk, "H5Idec_ref": &hdf5.release, "nc_inq_var_endian": &hdf5.endian,
	} {
		symbol, err := purego.Dlsym(handle, name)
		if err != nil {
			return false
		}
		purego.RegisterFunc(function, symbol)
	}
	return true
})

// Inflater reads deflated chunks in Go, which takes a third less time than the system's zlib. Its zero value works.
type Inflater struct {
	variable   *Variable
	file, data int64 // not positive unless open
	isUsable   bool
	isShuffled bool

	stored, inflated, chunk []byte
}

// Close must be called before the variable's file is closed.
func (f *Inflater) Close() {
	for _, id := range []int64{f.data, f.file} {
		if id > 0 {
			hdf5.release(id)
		}
	}
	f.variable, f.file, f.data, f.isUsable = nil, 0, 0, false
}

// Use reports whether ReadChunk can be tried on a variable of the file at path.
func (f *Inflater) Use(path string, v *Variable) bool {
	if f.variable != v {
		f.Close()
		f.variable, f.isUsable = v, f.open(path, v)
	}
	return f.isUsable
}

func (f *Inflater) open(path string, v *Variable) bool {
	const leastBytes, mostBytes, littleEndian, deflate, shuffle = 32 << 10, 64 << 20, 1, 1, 2
	var order int32
	if size := Product(v.Chunk...) * v.Type.Size(); size < leastBytes || size > mostBytes || !hasHDF5() ||
		hdf5.endian(v.group, v.id, &order) != 0 || order != littleEndian {
		return false
	}
	if f.file = hdf5.openFile(path, 0, 0); f.file <= 0 {
		return false
	}
	if f.data = hdf5.openData(f.file, "/"+v.Group+v.Name, 0); f.data <= 0 {
		return false
	}
	space, layout := hdf5.space(f.data), hdf5.layout(f.data)
	defer hdf5.release(space)
	defer hdf5.release(layout)
	var filters []int32
	for number := range max(0, hdf5.filters(layout)) {
		filters = append(filters, hdf5.filter(layout, uint32(number), 0, 0, 0, 0, 0, 0))
	}
	f.isShuffled = slices.Equal(filters, []int32{shuffle, deflate})
	// The extent differs for a variable that was not written to its end, and for a dimension of the same name.
	lengths := make([]int, maxRank)
	lengths = lengths[:max(0, hdf5.extent(space, lengths, nil))]
	return (f.isShuffled || slices.Equal(filters, []int32{deflate})) && slices.Equal(lengths, v.Shape())
}

// ReadChunk returns the whole chunk that begins at start, until the next call. It returns nil for a
// chunk that is absent, unusual or damaged, which is for the library to deal with.
func (f *Inflater) ReadChunk(start []int) []byte {
	size, width := 0, f.variable.Type.Size()
	whole := Product(f.variable.Chunk...) * width
	if hdf5.chunkSize(f.data, start, &size) < 0 || size <= 0 || size > 2*whole {
		return nil
	}
	f.stored, f.inflated = slices.Grow(f.stored[:0], size)[:size], slices.Grow(f.inflated[:0], whole)[:whole]
	var skipped uint32
	if hdf5.readChunk(f.data, 0, start, &skipped, f.stored) < 0 || skipped != 0 || !inflate(f.inflated, f.stored) {
		return nil
	}
	if !f.isShuffled || width == 1 {
		return f.inflated
	}
	f.chunk = slices.Grow(f.chunk[:0], whole)[:whole]
	unshuffle(f.chunk, f.inflated, width)
	return f.chunk
}

// inflate decompresses a chunk, and reports whether it is sound. It reads to the end of the stream, so that the checksum
// is verified.
func inflate(into, stored []byte) bool {
	reader, err := zlib.NewReader(bytes.NewReader(stored))
	if err == nil {
		_, err = io.ReadFull(reader, into)
	}
	if err != nil {
		return false
	}
	n, err := reader.Read(make([]byte, 1))
	return n == 0 && errors.Is(err, io.EOF)
}

// unshuffle joins values that are stored as all their first bytes, then all their second, and so on.
func unshuffle(into, from []byte, width int) {
	n := len(from) / width
	if width == 2 {
		for i, high := range from[n:] {
			binary.LittleEndian.PutUint16(into[2*i:], uint16(from[i])|uint16(high)<<8)
		}
		return
	}
	for half := 0; half < width; half += 4 {
		a, b, c, d := from[half*n:][:n], from[(half+1)*n:][:n], from[(half+2)*n:][:n], from[(half+3)*n:][:n]
		for i := range a {
			binary.LittleEndian.PutUint32(into[width*i+half:], uint32(a[i])|uint32(b[i])<<8|uint32(c[i])<<16|uint32(d[i])<<24)
		}
	}
}
