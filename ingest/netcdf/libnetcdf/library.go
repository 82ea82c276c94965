// Package libnetcdf reads files through Unidata's netCDF-C, which it loads at run time.
//
// netCDF-C is not thread-safe and can crash on damaged input, so only worker processes use this
// package, and from one goroutine at a time.
package libnetcdf

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"

	"github.com/ebitengine/purego"

	"isotach/fault"
	"isotach/ingest/native"
)

var library = native.Library{
	Name: "libnetcdf", Variable: "ISOTACH_NETCDF", Versions: []string{"22", "19", "18"},
	Wheels: []string{"net[cC][dD][fF]4.libs/libnetcdf*", "netCDF4/.dylibs/libnetcdf*"},
}

const howToGetIt = "Get it with `pip install netCDF4` in an active virtual environment, or `conda install -c conda-forge libnetcdf`, " +
	"or set ISOTACH_NETCDF to the path of the library"

var c struct {
	errorText     func(code int32) string
	setChunkCache func(size, slots int, preemption float32) int32
	open          func(path string, mode int32, bufferSize *int, file *int32) int32
	close         func(file int32) int32
	groups        func(group int32, count *int32, ids []int32) int32
	groupName     func(group int32, name []byte) int32
	variableCount func(group int32, count *int32) int32
	variable      func(group, id int32, name []byte, kind *Type, rank *int32, dimensions []int32, attributes *int32) int32
	dimension     func(group, id int32, name []byte, length *int) int32
	chunking      func(group, id int32, storage *int32, sizes []int) int32
	countOf       func(group, id int32, attributes *int32) int32
	attributeName func(group, id, number int32, name []byte) int32
	attribute     func(group, id int32, name string, kind *Type, length *int) int32
	textOf        func(group, id int32, name string, text []byte) int32
	stringsOf     func(group, id int32, name string, texts []*byte) int32
	numbersOf     func(group, id int32, name string, numbers []float64) int32
	freeStrings   func(count int, texts []*byte) int32
	read          func(group, id int32, start, count []int, into []byte) int32
	readNumbers   func(group, id int32, start, count []int, into []float64) int32
	filling       func(group, id int32, noFill *int32, value []byte) int32
	bytesOf       func(group, id int32, name string, into []byte) int32
	unlimited     func(group int32, count *int32, dimensions []int32) int32
	parent        func(group int32, parent *int32) int32
	readStrings   func(group, id int32, into []*byte) int32
}

// Load finds and loads the library, once.
var Load = sync.OnceValue(func() error {
	handle, err := library.Open(open)
	if err != nil {
		return fault.Unavailable.Errorf("reading NetCDF needs netCDF-C, and none is usable (%w). %s", err, howToGetIt)
	}
	for name, function := range map[string]any{
		"nc_strerror": &c.errorText, "nc_set_chunk_cache": &c.setChunkCache, "nc__open": &c.open, "nc_close": &c.close,
		"nc_inq_grps": &c.groups, "nc_inq_grpname": &c.groupName, "nc_inq_nvars": &c.variableCount, "nc_inq_var": &c.variable,
		"nc_inq_dim": &c.dimension, "nc_inq_var_chunking": &c.chunking, "nc_inq_varnatts": &c.countOf,
		"nc_inq_attname": &c.attributeName, "nc_inq_att": &c.attribute, "nc_get_att_text": &c.textOf,
		"nc_get_att_string": &c.stringsOf, "nc_get_att_double": &c.numbersOf, "nc_free_string": &c.freeStrings,
		"nc_get_vara": &c.read, "nc_get_vara_double": &c.readNumbers, "nc_get_var_string": &c.readStrings,
		"nc_inq_var_fill": &c.filling, "nc_get_att": &c.bytesOf, "nc_inq_unlimdims": &c.unlimited, "nc_inq_grp_parent": &c.parent,
	} {
		purego.RegisterLibFunc(function, handle, name)
	}
	// Each variable has a cache of its own, and chunks of data are read only once.
	return check(c.setChunkCache(256<<10, 101, 1))
})

func open(path string) (uintptr, error) {
	// The wheel keeps its filters, such as zstd, where only its Python module would look.
	if plugins := native.Glob(filepath.Dir(filepath.Dir(path)), "netCDF4/plugins"); filepath.IsAbs(path) && plugins != nil && os.Getenv("HDF5_PLUGIN_PATH") == "" {
		if err := os.Setenv("HDF5_PLUGIN_PATH", plugins[0]); err != nil {
			return 0, err
		}
	}
	handle, err := purego.Dlopen(path, purego.RTLD_LAZY|purego.RTLD_LOCAL)
	if err != nil {
		return 0, err
	}
	if _, err := purego.Dlsym(handle, "nc_get_var_string"); err != nil {
		return 0, fmt.Errorf("%s is not netCDF-C 4", path)
	}
	return handle, nil
}

// onOneThread keeps the goroutine on its thread for good, since HDF5 may keep its state by thread.
var onOneThread = sync.OnceFunc(runtime.LockOSThread)

func check(code int32) error {
	if code == 0 {
		return nil
	}
	return errors.New(c.errorText(code))
}
