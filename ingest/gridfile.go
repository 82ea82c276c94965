package ingest

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"isotach/fault"
	"isotach/ingest/grib"
	"isotach/ingest/netcdf"
	"isotach/ingest/source"
)

// readGridFiles reads the files of --grid, in a worker: one of NetCDF, or GRIB with ICON's centres.
func readGridFiles(paths []string) (meshes source.Meshes, _ error) {
	var centres grib.Centres
	for _, path := range paths {
		found, err := readGridFile(path, &centres)
		if err == nil && found != nil && len(paths) > 1 {
			err = fault.Invalid.Errorf("it describes a whole mesh, so name no other file")
		}
		if err != nil {
			return nil, fault.Blame("--grid", fmt.Errorf("%s: %w", path, readError(err)))
		}
		if found != nil {
			return found, nil
		}
	}
	mesh, err := centres.Mesh()
	return source.Meshes{mesh}, fault.Blame("--grid", err)
}

func readGridFile(path string, centres *grib.Centres) (source.Meshes, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	head, content, err := peek(file)
	compressed := compressionOf(head)
	if err == nil && compressed != nil {
		if content, err = compressed.newReader(content); err == nil {
			head, content, err = peek(io.LimitReader(content, DefaultMaxUnpacked))
		}
		err = explainUnpacking(compressed.name, err)
	}
	switch {
	case err != nil:
		return nil, err
	case !netcdf.Recognise(head) && grib.Recognise(head):
		return nil, centres.Read(content)
	case !netcdf.Recognise(head):
		return nil, fault.Invalid.Errorf("it is neither NetCDF nor GRIB")
	case compressed == nil:
		absolute, _ := filepath.Abs(path) // a library may take a path that looks like a URL for one
		return netcdf.OpenMeshes(cmp.Or(absolute, path))
	}
	var unpacked spool
	defer unpacked.close() // the library keeps it open
	if path, err = unpacked.write(content); err != nil {
		return nil, explainUnpacking(compressed.name, err)
	}
	return netcdf.OpenMeshes(path)
}
