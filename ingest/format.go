package ingest

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"

	"isotach/fault"
	"isotach/ingest/grib"
	"isotach/ingest/source"
)

// format is a kind of file that can be ingested.
type format struct {
	recognise func(head []byte) bool
	// split runs in this process, so it calls no foreign library. After an error it may go on.
	split      func(io.Reader) iter.Seq2[source.Part, error]
	newDecoder func() decoder
}

// decoder runs in a worker process.
type decoder interface {
	Decode(part []byte) (*source.Field, error)
	// Release drops the memory kept for the next field.
	Release()
}

var formats = []format{
	{grib.Recognise, grib.Split, func() decoder { return &grib.Decoder{} }},
}

// otherKinds are files that people may well try. They are ruled out first, since an archive can hold plain GRIB.
var otherKinds = []struct {
	at              int
	signature, what string
}{
	{0, "CDF", "a NetCDF file, and only GRIB is supported"},
	{0, "\x89HDF", "a NetCDF-4 or HDF5 file, and only GRIB is supported"},
	{0, "BUFR", "a BUFR file, and only GRIB is supported"},
	{0, "mdfs", "a MICAPS file, and only GRIB is supported"},
	{0, "diamond", "a MICAPS file, and only GRIB is supported"},
	{0, "\x1f\x8b", "compressed with gzip: unpack it, or pipe it in with `gzip -dc FILE | isotach ingest ... -`"},
	{0, "BZh", "compressed with bzip2: unpack it, or pipe it in with `bzip2 -dc FILE | isotach ingest ... -`"},
	{0, "\xfd7zXZ", "compressed with xz: unpack it first"},
	{0, "\x28\xb5\x2f\xfd", "compressed with zstd: unpack it first"},
	{0, "PK\x03\x04", "a zip archive: unpack it first"},
	{257, "ustar", "a tar archive: unpack it first"},
	{0, "<", "a web page or XML, not GRIB: the download may have failed"},
}

// recognise returns the index of a file's format, and a reader of all its content.
func recognise(file io.Reader) (int, io.Reader, error) {
	const headBytes = 64 << 10
	content := bufio.NewReaderSize(file, headBytes)
	head, err := content.Peek(headBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return 0, nil, err
	}
	if len(head) == 0 {
		return 0, nil, fault.Invalid.Errorf("it is empty")
	}
	for _, other := range otherKinds {
		if !bytes.HasPrefix(head, []byte("GRIB")) && bytes.HasPrefix(head[min(other.at, len(head)):], []byte(other.signature)) {
			return 0, nil, fault.Unsupported.Errorf("it is %s", other.what)
		}
	}
	for i, f := range formats {
		if f.recognise(head) {
			return i, content, nil
		}
	}
	return 0, nil, fault.Invalid.Errorf("it is not a GRIB file of edition 1 or 2, or its start is damaged (it begins %q)", head[:min(len(head), 16)])
}
