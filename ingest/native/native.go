// Package native finds the C libraries that ingest loads at run time.
package native

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// packageFolders are where pip installs, below a prefix. Debian's own Python has "dist-packages".
const packageFolders = "lib/python3*/*-packages"

// Library says where a library may be.
type Library struct {
	// Name is such as "libnetcdf".
	Name string
	// Variable is the environment variable that names its path. If that is set, no other is tried.
	Variable string
	// Wheels are patterns for its path within a Python's site-packages.
	Wheels []string
	// Versions are the numbers of the ABI under which a system may have it.
	Versions []string
}

// Open calls open on each candidate until one is usable. Its error gives the reason for each.
func (l Library) Open(open func(path string) (uintptr, error)) (uintptr, error) {
	var reasons []string
	for _, path := range l.candidates() {
		handle, err := open(path)
		if err == nil {
			return handle, nil
		}
		// Leave out "no such file" for names like libnetcdf.so.19, since the error for the plain name says the same.
		if !strings.HasPrefix(path, FileName(l.Name)+".") || !strings.Contains(err.Error(), "No such file") {
			reasons = append(reasons, err.Error())
		}
	}
	return 0, errors.New(strings.Join(reasons, "; "))
}

func (l Library) candidates() []string {
	if named := os.Getenv(l.Variable); named != "" {
		return []string{named}
	}
	var prefixes []string
	if executable, err := os.Executable(); err == nil {
		// Only a checkout's bin folder counts: for /tmp/x/isotach, anyone could have made /tmp/.venv.
		if bin := filepath.Dir(executable); filepath.Base(bin) == "bin" {
			prefixes = append(prefixes, filepath.Join(filepath.Dir(bin), ".venv"))
			// Or else pip has installed the command, beside its package.
			if len(Glob(filepath.Dir(bin), packageFolders+"/isotach")) > 0 {
				prefixes = append(prefixes, filepath.Dir(bin))
			}
		}
	}
	name := FileName(l.Name)
	var paths []string
	for _, folder := range filepath.SplitList(os.Getenv("ISOTACH_PYTHON_PATH")) { // set by the Python client
		for _, wheel := range l.Wheels {
			paths = append(paths, Glob(folder, wheel)...)
		}
	}
	for _, prefix := range append(prefixes, os.Getenv("VIRTUAL_ENV"), os.Getenv("CONDA_PREFIX")) {
		if prefix == "" {
			continue
		}
		for _, wheel := range l.Wheels {
			paths = append(paths, Glob(prefix, packageFolders+"/"+wheel)...)
		}
		paths = append(paths, Glob(prefix, "lib/"+name)...)
	}
	paths = append(paths, name) // the loader's own search
	for _, version := range l.Versions {
		paths = append(paths, name+"."+version)
	}
	return paths
}

// FileName adds this system's ending to the name of a library.
func FileName(name string) string {
	if runtime.GOOS == "darwin" {
		return name + ".dylib"
	}
	return name + ".so"
}

var globSyntax = strings.NewReplacer(`\`, `\\`, `[`, `\[`, `*`, `\*`, `?`, `\?`)

// Glob matches a pattern within a folder, whose own name is no pattern.
func Glob(folder, pattern string) []string {
	paths, _ := filepath.Glob(filepath.Join(globSyntax.Replace(folder), pattern))
	return paths
}
