package parquetfile

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"hash/crc32"

	"github.com/parquet-go/parquet-go/compress/zstd"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// pageRows is the finest step by which a reader can skip rows.
const pageRows = 64 << 10

var (
	codec    = &zstd.Codec{Level: zstd.SpeedFastest}
	protocol = new(thrift.CompactProtocol)
)

// chunk describes an encoded column of a row group. Offsets count from the start of the row group.
type chunk struct {
	offset, bytes, rawBytes int64
	nulls                   int64
	least, greatest         []byte // nil if all are null
	indexed                 bool   // whether it starts with a dictionary, which all its pages use
	pages                   []format.PageLocation
	columnIndex             []byte
}

// page describes a data page.
type page struct {
	rows, nulls     int
	least, greatest []byte
}

// chunkWriter writes the pages of one column after another, and holds the scratch space for that.
type chunkWriter struct {
	out   *bytes.Buffer
	chunk *chunk
	index format.ColumnIndex
	rows  int64
	err   error
	// The page written last, and its size before compression.
	last    page
	lastRaw int

	levels, indexes  hybrid
	dictionary       floatDictionary
	body, compressed []byte
}

func (w *chunkWriter) start(out *bytes.Buffer, c *chunk) {
	w.out, w.chunk, w.index, w.rows, w.err = out, c, format.ColumnIndex{}, 0, nil
	c.offset = int64(out.Len())
}

func (w *chunkWriter) finish() (err error) {
	w.chunk.bytes = int64(w.out.Len()) - w.chunk.offset
	w.chunk.columnIndex, err = thrift.Marshal(protocol, &w.index)
	w.out, w.chunk = nil, nil
	return cmp.Or(w.err, err)
}

func (w *chunkWriter) setBounds(least, greatest []byte) {
	w.chunk.least, w.chunk.greatest = least, greatest
}

func (w *chunkWriter) compress(body []byte) []byte {
	var err error
	w.compressed, err = codec.Encode(w.compressed, body)
	w.err = cmp.Or(w.err, err)
	return w.compressed
}

func (w *chunkWriter) write(header format.PageHeader, body []byte) {
	compressed := w.compress(body)
	header.UncompressedPageSize, header.CompressedPageSize = int32(len(body)), int32(len(compressed))
	header.CRC = int32(crc32.ChecksumIEEE(compressed))
	head, err := thrift.Marshal(protocol, &header)
	w.out.Write(head)
	w.out.Write(compressed)
	w.lastRaw, w.err = len(head)+len(body), cmp.Or(w.err, err)
	w.chunk.rawBytes += int64(w.lastRaw)
}

func (w *chunkWriter) writeDictionary(entries int, plain []byte) {
	w.chunk.indexed = true
	w.write(format.PageHeader{
		Type:                 format.DictionaryPage,
		DictionaryPageHeader: thrift.New(format.DictionaryPageHeader{NumValues: int32(entries), Encoding: format.Plain}),
	}, plain)
}

// writeIndexPage writes what is in w.levels and w.indexes.
func (w *chunkWriter) writeIndexPage(p page) {
	if !w.chunk.indexed {
		w.writePlainPage(p, nil)
		return
	}
	w.writeDataPage(p, format.RLEDictionary, []byte{byte(w.indexes.width)}, w.indexes.bytes())
	w.err = cmp.Or(w.err, w.indexes.err)
}

// writePlainPage writes what is in w.levels, and the values that are not null.
func (w *chunkWriter) writePlainPage(p page, values []byte) {
	w.writeDataPage(p, format.Plain, nil, values)
}

func (w *chunkWriter) writeDataPage(p page, encoding format.Encoding, preamble, data []byte) {
	levels := w.levels.bytes()
	w.body = binary.LittleEndian.AppendUint32(w.body[:0], uint32(len(levels)))
	w.body = append(append(append(w.body, levels...), preamble...), data...)
	w.err = cmp.Or(w.err, w.levels.err)
	offset := w.out.Len()
	w.write(format.PageHeader{Type: format.DataPage, DataPageHeader: thrift.New(format.DataPageHeader{
		NumValues: int32(p.rows), Encoding: encoding, DefinitionLevelEncoding: format.RLE, RepetitionLevelEncoding: format.RLE,
		Statistics: format.Statistics{NullCount: int64(p.nulls)},
	})}, w.body)
	w.note(p, offset)
}

// repeatPage writes the last data page once more.
func (w *chunkWriter) repeatPage() {
	offset := w.out.Len()
	w.compressed = append(w.compressed[:0], w.out.Bytes()[w.chunk.pages[len(w.chunk.pages)-1].Offset:]...)
	w.out.Write(w.compressed)
	w.chunk.rawBytes += int64(w.lastRaw)
	w.note(w.last, offset)
}

// note enters the page that runs from offset to the end of the output into the chunk's indexes.
func (w *chunkWriter) note(p page, offset int) {
	w.chunk.pages = append(w.chunk.pages,
		format.PageLocation{Offset: int64(offset), CompressedPageSize: int32(w.out.Len() - offset), FirstRowIndex: w.rows})
	w.index.NullPages = append(w.index.NullPages, p.nulls == p.rows)
	w.index.MinValues = append(w.index.MinValues, p.least)
	w.index.MaxValues = append(w.index.MaxValues, p.greatest)
	w.index.NullCounts = append(w.index.NullCounts, int64(p.nulls))
	w.last, w.rows, w.chunk.nulls = p, w.rows+int64(p.rows), w.chunk.nulls+int64(p.nulls)
}
