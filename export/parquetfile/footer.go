package parquetfile

import (
	"encoding/binary"
	"errors"
	"maps"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// Magic starts and ends every file.
const Magic = "PAR1"

// MaxRowGroups is the most that one file may have.
const MaxRowGroups = 1<<15 - 1

// trailerBytes is the length of the metadata, and then Magic.
const trailerBytes = 8

// Footer returns the end of a file that has these row groups: its page indexes and its metadata.
func (s *Schema) Footer(groups []*RowGroup, metadata map[string]string) ([]byte, error) {
	root := format.SchemaElement{Name: "schema", NumChildren: thrift.New(int32(len(s.elements)))}
	file := format.FileMetaData{
		Version: 2, Schema: append([]format.SchemaElement{root}, s.elements...),
		RowGroups: make([]format.RowGroup, len(groups)), KeyValueMetadata: slices.Clone(s.metadata),
		// Spark trusts the statistics of text only if this has the form "NAME version NUMBER".
		CreatedBy:    "isotach version 1",
		ColumnOrders: slices.Repeat([]format.ColumnOrder{{Value: new(format.TypeDefinedOrder)}}, len(s.elements)),
	}
	for _, key := range slices.Sorted(maps.Keys(metadata)) {
		file.KeyValueMetadata = append(file.KeyValueMetadata, format.KeyValue{Key: key, Value: metadata[key]})
	}
	end := int64(len(Magic))
	for i, group := range groups {
		file.RowGroups[i] = s.describe(group, end)
		file.RowGroups[i].Ordinal = int16(i)
		file.NumRows, end = file.NumRows+group.Rows, end+group.Bytes
	}

	var footer []byte
	for i, group := range groups {
		for k, c := range group.chunks {
			described := &file.RowGroups[i].Columns[k]
			described.ColumnIndexOffset, described.ColumnIndexLength = end+int64(len(footer)), int32(len(c.columnIndex))
			footer = append(footer, c.columnIndex...)
		}
	}
	for i, group := range groups {
		for k, c := range group.chunks {
			index := format.OffsetIndex{PageLocations: slices.Clone(c.pages)}
			for page := range index.PageLocations {
				index.PageLocations[page].Offset += file.RowGroups[i].FileOffset
			}
			encoded, err := thrift.Marshal(protocol, &index)
			if err != nil {
				return nil, err
			}
			described := &file.RowGroups[i].Columns[k]
			described.OffsetIndexOffset, described.OffsetIndexLength = end+int64(len(footer)), int32(len(encoded))
			footer = append(footer, encoded...)
		}
	}
	encoded, err := thrift.Marshal(protocol, &file)
	return append(binary.LittleEndian.AppendUint32(append(footer, encoded...), uint32(len(encoded))), Magic...), err
}

// FooterBytes is a generous guess at the size of a footer.
func (s *Schema) FooterBytes(groups int, rows int64) int64 {
	const perFile, perChunk, perPage = 256, 200, 48
	size := perFile + len(s.elements)*(perChunk*groups+perPage*(groups+int(rows/pageRows)))
	for _, pair := range s.metadata {
		size += len(pair.Key) + len(pair.Value)
	}
	return int64(size)
}

// describe gives the metadata of a row group that starts at an offset in its file.
func (s *Schema) describe(group *RowGroup, offset int64) format.RowGroup {
	described := format.RowGroup{NumRows: group.Rows, FileOffset: offset, TotalCompressedSize: group.Bytes}
	for i, c := range group.chunks {
		column := format.ColumnMetaData{
			Type: s.elements[i].Type.V, PathInSchema: []string{s.elements[i].Name}, Codec: format.Zstd,
			NumValues: group.Rows, TotalUncompressedSize: c.rawBytes, TotalCompressedSize: c.bytes,
			DataPageOffset: offset + c.pages[0].Offset,
			Statistics:     format.Statistics{NullCount: c.nulls, MinValue: c.least, MaxValue: c.greatest},
			Encoding:       []format.Encoding{format.Plain, format.RLE},
			EncodingStats:  []format.PageEncodingStats{{PageType: format.DataPage, Encoding: format.Plain, Count: int32(len(c.pages))}},
		}
		if c.indexed {
			column.DictionaryPageOffset = offset + c.offset
			column.Encoding = append(column.Encoding, format.RLEDictionary)
			column.EncodingStats = []format.PageEncodingStats{
				{PageType: format.DictionaryPage, Encoding: format.Plain, Count: 1},
				{PageType: format.DataPage, Encoding: format.RLEDictionary, Count: int32(len(c.pages))},
			}
		}
		described.Columns = append(described.Columns, format.ColumnChunk{MetaData: column})
		described.TotalByteSize += c.rawBytes
	}
	return described
}

// ErrNoFooter says that a file does not end as a Parquet file does.
var ErrNoFooter = errors.New("it is not a whole Parquet file")

// ReadFooter returns the number of rows and the metadata of a file of some size.
func ReadFooter(size int64, read func(offset, length int64) ([]byte, error)) (rows int64, metadata map[string]string, err error) {
	const maxFooterBytes = 64 << 20
	if size < trailerBytes {
		return 0, nil, ErrNoFooter
	}
	trailer, err := read(size-trailerBytes, trailerBytes)
	if err != nil {
		return 0, nil, err
	}
	if len(trailer) != trailerBytes || string(trailer[4:]) != Magic {
		return 0, nil, ErrNoFooter
	}
	length := int64(binary.LittleEndian.Uint32(trailer))
	if length == 0 || length > min(size-trailerBytes, maxFooterBytes) {
		return 0, nil, ErrNoFooter
	}
	encoded, err := read(size-trailerBytes-length, length)
	if err != nil {
		return 0, nil, err
	}
	var file format.FileMetaData
	if thrift.Unmarshal(protocol, encoded, &file) != nil {
		return 0, nil, ErrNoFooter
	}
	metadata = map[string]string{}
	for _, pair := range file.KeyValueMetadata {
		metadata[pair.Key] = pair.Value
	}
	return file.NumRows, metadata, nil
}
