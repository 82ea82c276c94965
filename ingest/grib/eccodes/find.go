package eccodes

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/ebitengine/purego"

	"isotach/fault"
)

// oldestVersion is 2.48.0. Older releases misread real files.
const oldestVersion = 24800

const howToGetIt = "Get ecCodes 2.48 or newer with `pip install eccodeslib` in an active virtual environment, " +
	"or `conda install -c conda-forge eccodes`, or set ISOTACH_ECCODES to the path of the library"

// open returns the first usable library among the candidates.
func open() (uintptr, error) {
	var reasons []string
	for _, path := range candidates() {
		library, err := openVersion(path)
		if err == nil {
			return library, nil
		}
		reasons = append(reasons, err.Error())
	}
	return 0, fault.Unavailable.Errorf("reading GRIB needs ecCodes, and none is usable (%s). %s", strings.Join(reasons, "; "), howToGetIt)
}

func libraryName(name string) string {
	if runtime.GOOS == "darwin" {
		return name + ".dylib"
	}
	return name + ".so"
}

// candidates lists the libraries to try, in order. A library that the user names is the only one.
func candidates() []string {
	if named := os.Getenv("ISOTACH_ECCODES"); named != "" {
		return []string{named}
	}
	var prefixes []string
	if executable, err := os.Executable(); err == nil {
		bin := filepath.Dir(executable)
		// Only a checkout's bin folder counts: for /tmp/x/isotach, anyone could have made /tmp/.venv.
		if filepath.Base(bin) == "bin" {
			prefixes = append(prefixes, filepath.Join(filepath.Dir(bin), ".venv"))
		}
	}
	prefixes = append(prefixes, os.Getenv("VIRTUAL_ENV"), os.Getenv("CONDA_PREFIX"))

	name := libraryName("libeccodes")
	var paths []string
	for _, prefix := range prefixes {
		if prefix != "" {
			paths = append(paths, glob(prefix, "lib/python3*/site-packages/eccodeslib/lib*/"+name)...)
			paths = append(paths, glob(prefix, "lib/"+name)...)
		}
	}
	return append(paths, name, name+".0") // the loader's own search
}

var globSyntax = strings.NewReplacer(`\`, `\\`, `[`, `\[`, `*`, `\*`, `?`, `\?`)

func glob(folder, pattern string) []string {
	paths, _ := filepath.Glob(filepath.Join(globSyntax.Replace(folder), pattern))
	return paths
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
		for _, dependency := range glob(packages, "eckitlib/lib*/"+libraryName(name)) {
			_, _ = purego.Dlopen(dependency, purego.RTLD_LAZY|purego.RTLD_GLOBAL)
		}
	}
}
