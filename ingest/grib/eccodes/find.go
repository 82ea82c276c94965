package eccodes

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/ebitengine/purego"

	"isotach/fault"
	"isotach/ingest/native"
)

// oldestVersion is 2.48.0. Older releases misread real files.
const oldestVersion = 24800

const howToGetIt = "Get ecCodes 2.48 or newer with `pip install eccodeslib` in an active virtual environment, " +
	"or `conda install -c conda-forge eccodes`, or set ISOTACH_ECCODES to the path of the library"

var whereabouts = native.Library{
	Name: "libeccodes", Variable: "ISOTACH_ECCODES", Versions: []string{"0"},
	Wheels: []string{"eccodeslib/lib*/" + native.FileName("libeccodes")},
}

// open returns the first usable library.
func open() (uintptr, error) {
	library, err := whereabouts.Open(openVersion)
	if err != nil {
		return 0, fault.Unavailable.Errorf("reading GRIB needs ecCodes, and none is usable (%w). %s", err, howToGetIt)
	}
	return library, nil
}

func openVersion(path string) (uintptr, error) {
	if filepath.Base(path) != path {
		openWheelDependencies(path)
	}
	library, err := purego.Dlopen(path, purego.RTLD_LAZY|purego.RTLD_LOCAL)
	if err != nil {
		return 0, err
	}
	symbol, err := purego.Dlsym(library, "codes_get_api_version")
	if err != nil {
		return 0, fmt.Errorf("%s is not ecCodes", path)
	}
	if version, _, _ := purego.SyscallN(symbol); version < oldestVersion {
		// Closed, so that the loader does not answer a later candidate with this one.
		return 0, errors.Join(fmt.Errorf("%s is version %d.%d, which is too old", path, version/10000, version/100%100), purego.Dlclose(library))
	}
	return library, nil
}

// openWheelDependencies loads eckit from the wheel beside eccodeslib's, which the loader cannot find
// by itself. What fails here shows when ecCodes is opened.
func openWheelDependencies(path string) {
	packages := filepath.Dir(filepath.Dir(filepath.Dir(path)))
	for _, name := range []string{"libeckit", "libeckit_geo"} {
		for _, dependency := range native.Glob(packages, "eckitlib/lib*/"+native.FileName(name)) {
			_, _ = purego.Dlopen(dependency, purego.RTLD_LAZY|purego.RTLD_GLOBAL)
		}
	}
}
