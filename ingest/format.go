package ingest

import (
	"io"
	"iter"
	"slices"

	"isotach/fault"
	"isotach/ingest/grib"
	"isotach/ingest/micaps"
	"isotach/ingest/netcdf"
	"isotach/ingest/source"
	"isotach/ingest/stationcsv"
)

// format is a kind of file that can be ingested. It has either a decoder or a reader of reports.
type format struct {
	recognise func(head []byte) bool
	// split is nil if the decoder is a source.Surveyor.
	split      source.Splitter
	newDecoder func() source.Decoder
	reports    func(source.File, io.Reader) iter.Seq2[source.Reports, error]
	// namesFromTables is set for GRIB, whose files hold only parameter codes. Flags may override the names looked up for
	// them.
	namesFromTables bool
}

// formats are tried in order. GRIB may start anywhere, so those with a signature come before it.
var formats = []format{
	{recognise: netcdf.Recognise, newDecoder: func() source.Decoder { return netcdf.NewDecoder() }},
	{recognise: micaps.RecogniseBinaryGrid, split: micaps.Split, newDecoder: func() source.Decoder { return &micaps.Decoder{} }},
	{recognise: micaps.RecogniseTextGrid, split: whole, newDecoder: func() source.Decoder { return &micaps.Decoder{} }},
	{recognise: micaps.RecogniseReports, reports: micaps.ReadReports},
	{recognise: grib.Recognise, split: splitGRIB, newDecoder: func() source.Decoder { return &gribDecoder{} }, namesFromTables: true},
	{recognise: stationcsv.Recognise, reports: stationcsv.Read},
}

var gribFormat = slices.IndexFunc(formats, func(f format) bool { return f.namesFromTables })

// whole makes one part of a file.
func whole(_ source.File, r io.Reader) iter.Seq2[source.Part, error] {
	const limit = 1 << 30
	return func(yield func(source.Part, error) bool) {
		data, err := io.ReadAll(io.LimitReader(r, limit+1))
		if len(data) > limit {
			err = fault.TooLarge.Errorf("it is larger than the limit of 1 GiB for its format")
		}
		yield(source.Part{Data: data, End: int64(len(data)), Memory: 4 * int64(len(data))}, err)
	}
}

func (f format) isSurveyed() bool { return f.split == nil && f.reports == nil }

func splitGRIB(_ source.File, r io.Reader) iter.Seq2[source.Part, error] { return grib.Split(r) }

type gribDecoder struct{ grib.Decoder }

func (d *gribDecoder) Decode(file source.File, part []byte) iter.Seq2[*source.Field, error] {
	return func(yield func(*source.Field, error) bool) {
		d.Wanted, d.ListOnly, d.Meshes, d.Box = file.Wants, file.ListOnly, file.Meshes, file.Box
		f, err := d.Decoder.Decode(part)
		if err == nil {
			f.Used |= file.Timezone.Agreeing(f.Run.UTC())
		}
		yield(f, err)
	}
}

// headBytes is how much of a file is looked at to know its format.
const headBytes = 64 << 10

// otherKinds are unsupported formats that users are likely to try. They are checked first, since an archive with
// uncompressed GRIB inside would otherwise pass for a GRIB file.
var otherKinds = []struct{ signature, what string }{
	{"BUFR", "a BUFR file, which is not supported"},
	{"\x0e\x03\x13\x01", "an HDF4 file, which is not supported. " + keepAsFile},
	{"7z\xbc\xaf", "a 7z archive: unpack it first"},
	{"Rar!\x1a", "a RAR archive: unpack it first"},
	{"\x1f\x9d", "compressed with Unix compress: unpack it first"},
	{"\x04\x22\x4d\x18", "compressed with LZ4: unpack it first"},
	{"\xd0\xcf\x11\xe0", "a spreadsheet or another office document: save its table as CSV"},
	{"<", "a web page or XML: the download may have failed"},
}

const keepAsFile = "To keep it byte for byte, use --files"

// recognise returns the index of a file's format.
func recognise(head []byte) (int, error) {
	if len(head) == 0 {
		return 0, fault.Invalid.Errorf("it is empty")
	}
	for _, other := range otherKinds {
		if startsWithAny(head, other.signature) {
			return 0, fault.Unsupported.Errorf("it is %s", other.what)
		}
	}
	if i := slices.IndexFunc(formats, func(f format) bool { return f.recognise(head) }); i >= 0 {
		return i, nil
	}
	return 0, fault.Invalid.Errorf("it is not a GRIB file of edition 1 or 2, NetCDF, MICAPS or a table of stations, or its start is damaged (it begins %q). %s",
		head[:min(len(head), 16)], keepAsFile)
}
