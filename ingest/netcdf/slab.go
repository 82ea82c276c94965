package netcdf

import (
	"errors"
	"iter"
	"os"
	"slices"

	"isotach/fault"
	"isotach/field"
	nc "isotach/ingest/netcdf/libnetcdf"
)

const (
	// A slab is the part of a variable that is read at once. It is made of whole chunks, up to about these limits.
	usualSlabBytes  = 8 << 20
	usualSlabFields = 256
	// maxChunkBytes bounds what the library must hold to give any one value.
	maxChunkBytes = 1 << 30
)

// limits bounds memory. A slab larger than slabMemory is copied to a temporary file, in blocks of about blockBytes.
type limits struct{ slabMemory, blockBytes int }

var usualLimits = limits{slabMemory: 128 << 20, blockBytes: 32 << 20}

func (p *plan) bytesOf(count []int) int { return nc.Product(count...) * p.Type.Size() }

// unit returns the shape that is best read at once, which is a chunk. Without chunks, it is one cell along the whole of
// any other dimension that comes after the first horizontal one.
func (p *plan) unit() []int {
	unit := p.Shape()
	for i := range unit {
		if p.Chunk != nil {
			unit[i] = min(unit[i], p.Chunk[i])
		} else if i <= p.first || i == p.second {
			unit[i] = 1
		}
	}
	return unit
}

// grow enlarges a shape by multiples of itself along some dimensions, the last first, within a number of bytes.
func (p *plan) grow(shape []int, bytes int, along func(dimension int) bool) {
	for i, dimension := range slices.Backward(p.Dimensions) {
		if along(i) {
			shape[i] = min(dimension.Length, shape[i]*max(1, bytes/p.bytesOf(shape)))
		}
	}
}

func (p *plan) isHorizontal(dimension int) bool { return dimension == p.first || dimension == p.second }

// leastSlab returns the smallest shape that has whole fields and whole chunks.
func (p *plan) leastSlab() []int {
	shape := p.unit()
	for i, dimension := range p.Dimensions {
		if p.isHorizontal(i) || i == p.version {
			shape[i] = dimension.Length
		}
	}
	return shape
}

// slabs cuts a variable into boxes of whole fields and whole chunks, so that each chunk is read once.
func (p *plan) slabs() (iter.Seq[box], error) {
	if p.Chunk != nil && p.bytesOf(p.Chunk) > maxChunkBytes {
		return nil, fault.TooLarge.Errorf("its chunks of %v take more than the limit of %d bytes each: rechunk it with nccopy -c", p.Chunk, maxChunkBytes)
	}
	whole, shape := p.Shape(), p.leastSlab()
	plane := whole[p.first] * whole[p.second] * p.Type.Size()
	p.grow(shape, min(usualSlabBytes, usualSlabFields*plane), func(int) bool { return true })
	return box{make([]int, len(whole)), whole}.tiles(shape), nil
}

// slab holds the stored numbers of a box of whole fields.
type slab struct {
	*plan
	box
	restart field.Seconds
	buffers *buffers
	limits

	// A slab that is too large for memory is in spill, in blocks that each cover some cells of all its
	// planes, one plane after another. Then data holds the planes from loadedFrom to loadedTo.
	spill                *os.File
	blocks               []box
	loadedFrom, loadedTo int
}

// buffers holds memory that is reused from one slab to the next.
type buffers struct {
	data, scratch []byte
	inflater      nc.Inflater
}

// sized sets the length of a reusable slice, and returns it. The content is lost if it has to grow.
func sized[T any](s *[]T, length int) []T {
	if cap(*s) < length {
		*s = nil
		*s = make([]T, length, max(length, 16))
	}
	*s = (*s)[:length]
	return *s
}

// load reads the slab into memory, or into a temporary file if it is too large. It calls alive now and then, and stops
// if that returns false.
func (s *slab) load(alive func() bool) (err error) {
	if size := s.bytesOf(s.Count); size <= s.slabMemory {
		return s.read(s.box, sized(&s.buffers.data, size))
	}
	if s.spill, err = os.CreateTemp("", "isotach-"); err == nil {
		err = os.Remove(s.spill.Name())
	}
	if err != nil {
		return spillError(err)
	}
	shape, unit := slices.Clone(s.Count), s.unit()
	shape[s.first], shape[s.second] = unit[s.first], unit[s.second]
	s.grow(shape, s.blockBytes, s.isHorizontal)
	for block := range s.tiles(shape) {
		stored := sized(&s.buffers.data, s.bytesOf(block.Count))
		if err := s.read(block, stored); err != nil {
			return err
		}
		inOrder := sized(&s.buffers.scratch, len(stored))[:0]
		for index := range s.planesOf(block) {
			inOrder = s.appendPlane(inOrder, stored, block, index)
		}
		if _, err := s.spill.Write(inOrder); err != nil {
			return spillError(err)
		}
		if s.blocks = append(s.blocks, block); !alive() {
			return errors.New("stopped")
		}
	}
	return nil
}

// inflate reads a box of whole deflated chunks in Go, which is quicker than netCDF-C. It reports whether it could.
func (s *slab) inflate(b box, into []byte) bool {
	if !s.buffers.inflater.Use(s.dataset.path, s.Variable) {
		return false
	}
	size := s.Type.Size()
	for tile := range b.tiles(s.Chunk) {
		chunk := s.buffers.inflater.ReadChunk(tile.Start)
		if chunk == nil {
			return false
		}
		// run is the number of bytes that are contiguous both in the chunk and in the box.
		run, d := size, len(tile.Count)-1
		for isWhole := true; d >= 0 && isWhole; d-- {
			isWhole = tile.Count[d] == s.Chunk[d] && tile.Count[d] == b.Count[d]
			run, tile.Count[d] = run*tile.Count[d], 1
		}
		for index := range indexes(tile.Start, tile.Count, nil) {
			copy(into[offsetIn(b.Start, b.Count, index)*size:], chunk[offsetIn(tile.Start, s.Chunk, index)*size:][:run])
		}
	}
	return true
}

func (s *slab) read(b box, into []byte) error {
	if s.inflate(b, into) {
		return nil
	}
	if err := s.Read(b.Start, b.Count, into); err != nil {
		return unreadable(err)
	}
	return nil
}

func spillError(err error) error {
	return fault.NoSpace.Errorf("its chunks span more fields than fit in memory, and the temporary folder cannot take them (set TMPDIR to another): %w", err)
}

func (s *slab) close() {
	if s.spill != nil {
		_ = s.spill.Close() // The file is already unlinked, so a failure to close it loses nothing.
	}
}

// outer returns a box's count of planes along each dimension.
func (p *plan) outer(b box) []int {
	count := slices.Clone(b.Count)
	count[p.first], count[p.second] = 1, 1
	return count
}

func (p *plan) planesOf(b box) iter.Seq[[]int] { return indexes(b.Start, p.outer(b), nil) }

// appendPlane appends one plane from the stored numbers of a box. The slice to must have the capacity for it.
func (p *plan) appendPlane(to, stored []byte, b box, index []int) []byte {
	rows, cols, size := b.Count[p.first], b.Count[p.second], p.Type.Size()
	plane := to[len(to) : len(to)+rows*cols*size]
	gather := map[int]func(to, from []byte, cols, down, across int){1: gather[uint8], 2: gather[uint16], 4: gather[uint32], 8: gather[uint64]}[size]
	gather(plane, stored[offsetIn(b.Start, b.Count, index)*size:], cols, nc.Product(b.Count[p.first+1:]...), nc.Product(b.Count[p.second+1:]...))
	return to[:len(to)+len(plane)]
}

func gather[T any](to, from []byte, cols, down, across int) {
	numbers, at := view[T](from), 0
	for row := range slices.Chunk(view[T](to), cols) {
		if across == 1 {
			copy(row, numbers[at:])
		} else {
			for col := range row {
				row[col] = numbers[at+col*across]
			}
		}
		at += down
	}
}

// plane returns the stored numbers of one plane, which are valid until the next call.
func (s *slab) plane(index []int) ([]byte, error) {
	size := s.Count[s.first] * s.Count[s.second] * s.Type.Size()
	outer := s.outer(s.box)
	number := offsetIn(s.Start, outer, index)
	switch {
	case s.spill == nil && nc.Product(outer[s.first:]...) > 1:
		return s.appendPlane(sized(&s.buffers.scratch, size)[:0], s.buffers.data, s.box, index), nil
	case s.spill != nil && (number < s.loadedFrom || number >= s.loadedTo):
		if err := s.loadPlanes(number, nc.Product(outer...), size); err != nil {
			return nil, spillError(err)
		}
	}
	return s.buffers.data[(number-s.loadedFrom)*size:][:size], nil
}

// loadPlanes puts planes together from the spilled blocks, with one read of each.
func (s *slab) loadPlanes(from, planes, planeBytes int) error {
	count, size := min(planes-from, max(1, s.slabMemory/2/planeBytes)), s.Type.Size()
	data, blockAt := sized(&s.buffers.data, count*planeBytes), 0
	s.loadedFrom, s.loadedTo = 0, 0
	for _, block := range s.blocks {
		rows, width := block.Count[s.first], block.Count[s.second]*size
		pieces := sized(&s.buffers.scratch, count*rows*width)
		if _, err := s.spill.ReadAt(pieces, int64(blockAt+from*rows*width)); err != nil {
			return err
		}
		for i := range count * rows {
			cell := (block.Start[s.first]+i%rows)*s.Count[s.second] + block.Start[s.second]
			copy(data[i/rows*planeBytes+cell*size:], pieces[i*width:][:width])
		}
		blockAt += planes * rows * width
	}
	s.loadedFrom, s.loadedTo = from, from+count
	return nil
}
