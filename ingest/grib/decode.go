package grib

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"isotach/fault"
	"isotach/field"
	"isotach/grid"
	"isotach/ingest/grib/eccodes"
	"isotach/ingest/source"
	"isotach/internal/small"
	"isotach/tiling"
)

// Decoder turns the parts that Split yields into fields. Its zero value works.
type Decoder struct {
	// Wanted, unless nil, chooses the fields to decode. Any other has a header and nothing else.
	Wanted func(*field.Header) bool
	// ListOnly leaves out the values of all fields.
	ListOnly bool
	// Meshes are what unstructured fields may lie on, and Box, unless nil, the part of those to keep.
	Meshes source.Meshes
	Box    *grid.Box

	layouts   map[string]*layout        // by the bytes of the grid's section
	variables map[string]field.Variable // by centre and codes; ecCodes takes milliseconds to find a name
	scratch   []float64
	table     []float32 // the value of each code
}

// message is a parsed message with what every reader of its keys needs to know.
type message struct {
	*eccodes.Message
	data    []byte
	edition int
	centre  int
}

// Decode reads one field.
func (d *Decoder) Decode(data []byte) (*source.Field, error) {
	if err := eccodes.Load(); err != nil {
		return nil, err
	}
	parsed, err := eccodes.Open(data)
	if err != nil {
		return nil, damaged("%w", err)
	}
	defer parsed.Close()
	m := message{parsed, data, parsed.Int("edition"), parsed.Int("centre")}
	f, err := d.decode(m)
	if m.Err() != nil { // whatever else went wrong followed from this
		return nil, damaged("%w", m.Err())
	}
	return f, err
}

func (d *Decoder) decode(m message) (*source.Field, error) {
	p := readParameter(m)
	f, headerErr := d.header(m, p)
	if headerErr == nil && d.Wanted != nil && !d.Wanted(&f.Header) {
		return &source.Field{Header: f.Header}, nil
	}
	if m.Has("directionNumber") || m.Has("waveDirectionNumber") || m.Has("waveFrequencyNumber") {
		return nil, fault.Unsupported.Errorf("it is a wave spectrum, with directions and frequencies as further dimensions, which is not supported")
	}
	shape, err := d.layout(m)
	if d.ListOnly && errors.Is(err, errNoMesh) {
		return f, headerErr
	}
	if err = cmp.Or(err, headerErr); err != nil {
		return nil, err
	}
	f.Producer, f.Grid, f.Hint = "centre "+strconv.Itoa(m.centre), shape.grid, readHint(m)
	f.AlongGrid = f.Variable.Component != "" && shape.isAskew && (shape.vectorsFollow || p.vector.followsGrid)
	f.Notes = append(f.Notes, shape.notes...)
	if shape.order != nil {
		f.Used |= source.GridFlag
	}
	if d.ListOnly {
		return f, nil
	}
	f.Values, err = d.values(m, shape, f.Hint)
	markMissing(f.Values, p.missing)
	return f, err
}

func readHint(m message) tiling.Hint {
	packing := m.Text("packingType")
	if strings.Contains(packing, "ieee") || strings.Contains(packing, "log_preprocessing") || !m.Has("binaryScaleFactor") {
		return tiling.Hint{}
	}
	return tiling.Hint{
		Known:        true,
		Reference:    m.Float("referenceValue"),
		BinaryScale:  m.Int("binaryScaleFactor"),
		DecimalScale: m.Int("decimalScaleFactor"),
	}
}

// Release lets go of the memory that the last field took.
func (d *Decoder) Release() { d.scratch = nil }

// header returns a field that has no grid and no values yet.
func (d *Decoder) header(m message, p parameter) (*source.Field, error) {
	reference, err := readRun(m)
	if err != nil {
		return nil, err
	}
	when, err := readTiming(m, p, reference)
	if err != nil {
		return nil, err
	}
	id := identity{parameter: p, vertical: readVertical(m, p), timing: when, product: readProduct(m)}
	subCentre, _ := m.Lookup("subCentre")
	variable, err := small.Remember(&d.variables, 10_000, fmt.Sprint(m.centre, subCentre, id.codes(m)), func() (field.Variable, error) { return id.variable(m) })

	h := field.Header{Variable: variable, Key: field.Key{Run: reference.Add(when.shift), Member: field.NoMember, Step: when.step}}
	if !variable.SingleLevel {
		h.Level, h.Hybrid = id.vertical.level, readHybrid(m, id.vertical)
	}
	if !id.product.isDerived {
		h.Member, h.EnsembleSize = readMember(m)
	}
	return &source.Field{Header: h, Notes: when.notes, PeriodIsAssumed: when.isAssumed}, cmp.Or(m.Err(), err)
}
