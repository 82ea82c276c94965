package keyspace

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"path"
	"strings"

	"github.com/klauspost/compress/gzip"

	"isotach/fault"
	"isotach/field"
	"isotach/grid"
	formats "isotach/ingest/micaps"
	"isotach/ingest/source"
	"isotach/micaps"
	"isotach/station"
	"isotach/store"
	"isotach/tiling"
)

// maxFileBytes bounds a file once it is unpacked.
const maxFileBytes = 1 << 30

// parcel is a row of the keyspace on its way into the store. It is stored whole or not at all.
type parcel struct {
	row
	// written is when the row was written to Cassandra.
	written field.Time
	packed  []byte

	dataset string
	// At most one of fields and reports is set. With neither, the row is stored as a plain file, and reason says why if it
	// is a MICAPS file.
	fields  []encodedField
	reports *station.Table
	reason  error
}

type encodedField struct {
	field.Header
	grid    *grid.Grid
	encoded *tiling.Encoded
}

func (p *parcel) path() string { return p.folder() + "/" + p.name }

// content returns the unpacked file. A value that is not gzip is returned as it is.
func (p *parcel) content() (io.Reader, error) {
	if !bytes.HasPrefix(p.packed, []byte("\x1f\x8b")) {
		return bytes.NewReader(p.packed), nil
	}
	return gzip.NewReader(bytes.NewReader(p.packed))
}

func (p *parcel) keepAsFile(reason error) {
	p.dataset, p.fields, p.reports, p.reason = p.table+micaps.FilesSuffix, nil, nil, reason
}

// parse decodes the row as grids or stations, or else marks it to be kept as a file. It fails only if the row cannot be
// unpacked.
func (p *parcel) parse(timezone source.Zone) error {
	content, err := p.content()
	var data []byte
	if err == nil {
		data, err = io.ReadAll(io.LimitReader(content, maxFileBytes+1))
	}
	if err != nil {
		return fault.Corrupt.Errorf("its gzip is damaged: %w", err)
	} else if len(data) > maxFileBytes {
		return fault.TooLarge.Errorf("it unpacks to more than 1 GiB")
	}
	file := source.File{Name: "/" + p.path(), Settings: source.Settings{Dataset: p.table, Timezone: timezone}}
	switch {
	case formats.RecogniseBinaryGrid(data), formats.RecogniseTextGrid(data):
		err = p.parseGrids(file, data)
	case formats.RecogniseReports(data):
		err = p.parseReports(file, data)
	default:
		p.keepAsFile(nil)
	}
	if err != nil {
		p.keepAsFile(err)
	}
	return nil
}

// checkPath refuses a file that would be served under another path than it has in the keyspace, since clients would not
// find it.
func (p *parcel) checkPath(served string) error {
	if served != p.path() {
		return fault.Unsupported.Errorf("its header would put it at %s", served)
	}
	return nil
}

func (p *parcel) parseGrids(file source.File, data []byte) error {
	p.dataset = p.table
	members := map[field.Member]bool{}
	for f, err := range new(formats.Decoder).Decode(file, data) {
		if err != nil {
			return err
		}
		if err := p.checkPath(path.Join(p.table, micaps.PathOf(f.Header))); err != nil {
			return err
		}
		encoded, err := tiling.Encode(tiling.NewMap(f.Grid.Rows(), f.Grid.Cols()), f.Values, f.Hint)
		if err != nil {
			return err
		}
		f.Origin, members[f.Member] = p.path(), true
		p.fields = append(p.fields, encodedField{f.Header, f.Grid, encoded})
	}
	if announced := p.fields[0].EnsembleSize; len(members) != max(1, announced) {
		return fault.Invalid.Errorf("it has %d of the %d members that it announces", len(members), announced)
	}
	return nil
}

func (p *parcel) parseReports(file source.File, data []byte) error {
	reports, err := formats.DecodeReports(file, data)
	if err != nil {
		return err
	}
	if p.reports = reports.Table; p.reports.Len() == 0 {
		return fault.Invalid.Errorf("it has no stations")
	}
	folder, level := p.folder(), field.Level{Value: p.reports.LevelAt(0)}.String()
	if path.Base(folder) == level {
		folder = path.Dir(folder)
	} else {
		p.reports.Level, level = nil, ""
	}
	p.dataset, p.reports.Origin = strings.ReplaceAll(folder, "/", "."), p.path()
	return cmp.Or(store.CheckName(p.dataset), p.checkPath(path.Join(micaps.Root(p.dataset), level, formats.StationsName(p.reports.Time[0]))))
}

func (p *parcel) addTo(ctx context.Context, piece *store.Piece) error {
	if p.reports != nil {
		return piece.AddReports(ctx, p.reports)
	}
	if p.fields == nil {
		content, err := p.content()
		if err != nil {
			return err
		}
		return piece.AddFile(ctx, micaps.AsStored(strings.TrimPrefix(p.folder()[len(p.table):], "/"), p.name, p.written), content)
	}
	for _, f := range p.fields {
		if err := piece.Add(ctx, f.Header, f.grid, f.encoded); err != nil {
			return err
		}
	}
	return nil
}
