// Package netcdf reads NetCDF, classic and 4, by the CF conventions and by the habits of common writers.
//
// A Decoder works through netCDF-C, and belongs in a worker process.
package netcdf

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"os"
	"reflect"
	"slices"

	"isotach/fault"
	"isotach/field"
	"isotach/grid"
	nc "isotach/ingest/netcdf/libnetcdf"
	"isotach/ingest/source"
)

// Recognise reports whether a file starts as classic NetCDF or as HDF5 does.
func Recognise(head []byte) bool {
	return slices.ContainsFunc([]string{"CDF\x01", "CDF\x02", "CDF\x05", "\x89HDF\r\n\x1a\n"}, func(signature string) bool {
		return bytes.HasPrefix(head, []byte(signature))
	})
}

// Decoder is a source.Surveyor. It keeps the latest file open.
type Decoder struct {
	limits
	dataset *dataset
	grids   *gridCache

	buffers
	packed                *nc.Variable
	packing               *packing
	values, spare, second []float32
}

// NewDecoder returns a decoder that has not loaded the library yet.
func NewDecoder() *Decoder { return &Decoder{limits: usualLimits, grids: &gridCache{}} }

// Release implements source.Decoder.
func (d *Decoder) Release() {
	if d.inflater.Close(); d.dataset != nil {
		d.dataset.Close()
	}
	*d = Decoder{limits: d.limits, grids: d.grids}
}

func (d *Decoder) open(file source.File) (err error) {
	if held := d.dataset; held != nil {
		if info, err := os.Stat(file.Path); err == nil && held.path == file.Path && os.SameFile(info, held.info) &&
			info.ModTime().Equal(held.info.ModTime()) && reflect.DeepEqual(held.settings, file.Settings) {
			return nil
		}
		d.inflater.Close()
		held.Close()
	}
	d.dataset, err = openDataset(file)
	return err
}

// piece says which box of which variable a source.Part stands for. It travels as JSON in the part's Data.
type piece struct {
	Variable int
	// Restart, unless 0, is the cycle with which the values show that the variable's totals restart.
	Restart field.Seconds
	box
}

// Survey implements source.Surveyor.
func (d *Decoder) Survey(file source.File) iter.Seq2[source.Part, error] {
	return func(yield func(source.Part, error) bool) {
		picked, offer, err := d.pick(file)
		if (err != nil || len(file.Variables) > 0) && !yield(offer, err) {
			return
		}
		for _, i := range picked {
			if !d.survey(i, yield) {
				return
			}
		}
	}
}

// pick opens a file and returns the indexes of the variables to read. It leaves out those that have no values yet.
func (d *Decoder) pick(file source.File) (picked []int, offer source.Part, err error) {
	if err = d.open(file); err == nil {
		picked, offer, err = d.dataset.data()
	}
	if len(picked) == 0 {
		return nil, offer, err
	}
	if picked = slices.DeleteFunc(picked, func(i int) bool { return slices.Contains(d.dataset.Variables[i].Shape(), 0) }); len(picked) == 0 {
		err = fault.Invalid.Errorf("its variables have no values yet")
	}
	return picked, offer, err
}

func (d *Decoder) plan(variable int) (*plan, error) {
	p, err := d.dataset.plan(d.dataset.Variables[variable])
	if err != nil {
		return nil, err
	}
	return p, p.placeStatic()
}

func (d *Decoder) survey(variable int, yield func(source.Part, error) bool) bool {
	v := d.dataset.Variables[variable]
	place := "variable " + v.Group + v.Name
	var slabs iter.Seq[box]
	p, err := d.plan(variable)
	if err == nil {
		slabs, err = p.slabs()
	}
	if err == nil { // Placing the grid here reports a bad one once, and not for each slab.
		_, err = p.geometry(make([]int, len(p.Dimensions)), d.grids)
	}
	if err != nil {
		return yield(source.Part{}, fmt.Errorf("%s: %w", place, err))
	}
	// netCDF-C holds a chunk three times: as it is stored, inflated and unshuffled.
	memory := 3*p.bytesOf(p.unit()) + 16*p.Dimensions[p.first].Length*p.Dimensions[p.second].Length
	if p.isUnstructured() {
		memory += source.MeshBytesPerCell * p.Dimensions[p.first].Length
	}
	restart := p.shownRestart()
	notes := p.notes(restart)
	for slab := range slabs {
		data, err := json.Marshal(piece{variable, restart, slab})
		if !yield(source.Part{Place: place, Data: data, Notes: notes, Memory: int64(memory + min(p.bytesOf(slab.Count), d.slabMemory))}, err) {
			return false
		}
		notes = nil
	}
	return true
}

// Decode implements source.Decoder.
func (d *Decoder) Decode(file source.File, part []byte) iter.Seq2[*source.Field, error] {
	return func(yield func(*source.Field, error) bool) {
		s, err := d.slab(file, part)
		if err != nil {
			yield(nil, err)
			return
		}
		// If flags choose only some fields, the slab is read in the smallest pieces that its chunks allow, so that most can be skipped.
		shape := s.Count
		if file.Given()&(source.ChoiceFlags&^source.VariablesFlag) != 0 {
			shape = s.leastSlab()
		}
		for piece := range s.tiles(shape) {
			least := *s
			if least.box = piece; !d.decode(&least, yield) {
				return
			}
		}
	}
}

// decode yields the fields of a slab, and reports whether to go on. It loads the values only when it meets a field that
// is wanted.
func (d *Decoder) decode(s *slab, yield func(*source.Field, error) bool) bool {
	defer s.close()
	settings, isLoaded := &s.dataset.settings, false
	count := s.outer(s.box)
	if s.version >= 0 {
		count[s.version] = 1
	}
	for index := range indexes(s.Start, count, nil) {
		f, err := s.field(index, s.restart)
		if errors.Is(err, errNoTime) && s.said.IsOwn {
			continue // An array that Isotach wrote has a place for each run and lead, also for those that do not exist.
		}
		isWanted := err == nil && settings.WantsPlace(&f.Header)
		if isWanted && !isLoaded && !settings.ListOnly {
			goesOn := true
			if err := s.load(func() bool { goesOn = yield(nil, nil); return goesOn }); err != nil {
				return goesOn && yield(nil, err)
			}
			isLoaded = true
		}
		if isWanted {
			err = d.fill(f, s, index)
		}
		if err != nil {
			if place := s.place(index); place != "" {
				err = fmt.Errorf("%s: %w", place, err)
			}
			f = nil
		}
		if !yield(f, err) || err == nil && f.Values != nil && s.isStaggeredWind() && !yield(d.destagger(s.plan, f, index)) {
			return false
		}
	}
	return true
}

func (d *Decoder) slab(file source.File, part []byte) (*slab, error) {
	var asked piece
	if err := json.Unmarshal(part, &asked); err != nil {
		return nil, err
	}
	if err := d.open(file); err != nil {
		return nil, err
	}
	if asked.Variable >= len(d.dataset.Variables) || !mayHoldFields(d.dataset.Variables[asked.Variable]) ||
		len(asked.Count) != len(d.dataset.Variables[asked.Variable].Dimensions) {
		return nil, fault.Invalid.Errorf("it changed while it was being read")
	}
	p, err := d.plan(asked.Variable)
	if err != nil {
		return nil, err
	}
	if d.packed != p.Variable {
		d.packed, d.packing = p.Variable, newPacking(p.Variable)
	}
	return &slab{plan: p, box: asked.box, restart: asked.Restart, buffers: &d.buffers, limits: d.limits}, nil
}

// fill gives a field its grid and its values.
func (d *Decoder) fill(f *source.Field, s *slab, index []int) error {
	g, err := s.geometry(index, d.grids)
	if err != nil {
		return err
	}
	if f.Grid, f.AlongGrid = g.Grid, s.said.AlongGrid && !g.IsRectilinear() && g.order == nil; s.dataset.settings.ListOnly {
		return nil
	}
	f.Values = sized(&d.values, s.Dimensions[s.first].Length*s.Dimensions[s.second].Length)
	if err := d.unpack(f.Values, s, index); err != nil {
		return err
	}
	if s.counter == nil {
		f.Hint = d.packing.hint()
	} else if err := s.addBuckets(f.Values, index); err != nil {
		return err
	}
	if g.order != nil {
		f.Values = source.Pick(sized(&d.spare, len(g.order)), f.Values, g.order)
		return nil
	}
	if g.Transpose {
		sized(&d.spare, len(f.Values))
	}
	grid.Arrange(g.Orientation, g.Rows(), g.Cols(), f.Values, d.spare)
	return nil
}

// unpack fills values with one field. If the file has several versions (ERA5's expver), each cell takes the first that
// is not missing.
func (d *Decoder) unpack(values []float32, s *slab, index []int) error {
	stored, err := s.plane(index)
	if err != nil {
		return err
	}
	if d.packing.unpack(values, stored); s.version < 0 {
		return nil
	}
	index = slices.Clone(index)
	for index[s.version]++; index[s.version] < s.Count[s.version]; index[s.version]++ {
		if stored, err = s.plane(index); err != nil {
			return err
		}
		d.packing.unpack(sized(&d.second, len(values)), stored)
		for i, value := range values {
			if value != value {
				values[i] = d.second[i]
			}
		}
	}
	return nil
}
