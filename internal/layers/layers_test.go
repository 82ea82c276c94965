// Package layers_test holds the packages' imports to the order in docs/architecture.md.
package layers_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// rows go from top to bottom. A folder that is not listed is in the row of the one around it.
var rows = [][]string{
	{"cmd", "bench"},
	{"."},
	{"web", "internal/child"},
	{"flight/server", "flight/sqlfront", "flight/spark"},
	{"flight"},
	{"internal/monitor"},
	{"micaps"},
	{"sql"},
	{"export"},
	{"query", "ingest"},
	{"ingest/grib", "ingest/netcdf", "ingest/micaps", "ingest/stationcsv", "ingest/source", "ingest/native", "ingest/projection"},
	{"query/stations", "query/files"},
	{"query/internal/result"},
	{"query/internal/exec"},
	{"query/internal/stage"},
	{"query/internal/scan", "query/internal/score"},
	{"query/internal/timeline"},
	{"query/internal/space"},
	{"query/request"},
	{"query/expr", "query/stats", "query/places", "query/catalog"},
	{"store"},
	{"station"},
	{"access", "internal/admission"},
	{"tiling", "internal/buckets"},
	{"internal/render"},
	{"grid", "field", "fault"},
	{"internal", "python"},
}

func rowOf(t *testing.T, pkg string) int {
	for folder := pkg; folder != "." || pkg == "."; folder = path.Dir(folder) {
		if i := slices.IndexFunc(rows, func(row []string) bool { return slices.Contains(row, folder) }); i >= 0 {
			return i
		}
	}
	require.Failf(t, "a package has no row", "give %s one, here and in docs/architecture.md", pkg)
	return 0
}

func TestImportsRunOneWay(t *testing.T) {
	root, checked := os.DirFS("../.."), 0
	check := func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path.Join("../..", name), nil, parser.ImportsOnly)
		require.NoError(t, err)
		from := path.Dir(name)
		for _, spec := range file.Imports {
			to, isOurs := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), "isotach/")
			if to == "isotach" {
				to, isOurs = ".", true
			}
			assert.False(t, to == "C" && from != "sql/duck", "%s uses cgo", name)
			if isOurs {
				checked++
				assert.GreaterOrEqual(t, rowOf(t, to), rowOf(t, from), "%s imports %s, which is above it", name, to)
				assert.False(t, within(from, "flight") && from != "flight/spark" && within(to, "sql") && to != "sql/statement", "%s imports %s", name, to)
			}
		}
		return nil
	}
	for _, folder := range slices.Concat(rows...) {
		// The benchmark may import anything, and keeps its data in its folder.
		if folder != "bench" && folder != "." && path.Dir(folder) == "." {
			require.NoError(t, fs.WalkDir(root, folder, check))
		}
	}
	top, err := fs.ReadDir(root, ".")
	require.NoError(t, err)
	for _, entry := range top {
		require.NoError(t, check(entry.Name(), entry, nil))
	}
	require.Positive(t, checked)
}

func TestTheClientLeavesOutTheEngine(t *testing.T) {
	listed, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "isotach/flight").Output()
	require.NoError(t, err)
	imported := strings.Fields(string(listed))
	require.Contains(t, imported, "isotach/query/request")
	for _, pkg := range imported {
		assert.False(t, pkg == "isotach/query" || within(pkg, "isotach/query/internal"), "the client imports %s", pkg)
	}
}

func within(pkg, folder string) bool { return strings.HasPrefix(pkg+"/", folder+"/") }
