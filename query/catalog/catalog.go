// Package catalog describes what a store holds as streamed Arrow tables.
package catalog

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/array"

	"isotach/fault"
	"isotach/store"
)

// Listing asks for one table of the catalogue.
type Listing struct {
	// List is "datasets", "runs", "variables" or "fields".
	List string `json:"list"`
	// Dataset is required, except for datasets, which it narrows to one.
	Dataset string `json:"dataset,omitempty"`
	// Run narrows the table to a time, an inclusive range "FROM..TO" with either end optional, "latest" or "newest".
	Run string `json:"run,omitempty"`
	// Variable narrows the table to the variables with this name, short name or full name.
	Variable string `json:"variable,omitempty"`
}

// List returns the table asked for. A filter that matches nothing is an error. A dataset's tables
// describe one snapshot, and are read from the store as the reader advances. The caller releases the reader.
func List(ctx context.Context, st *store.Store, listing Listing) (array.RecordReader, error) {
	var table func(context.Context, *selection) array.RecordReader
	switch listing.List {
	case "datasets":
		return datasets(ctx, st, listing)
	case "runs":
		table = runs
	case "variables":
		table = variables
	case "fields":
		table = fields
	default:
		return nil, fault.Invalid.Keyf("list", "%q is not a table of the catalogue: there are datasets, runs, variables and fields", listing.List)
	}
	selected, err := newSelection(ctx, st, listing)
	if err != nil {
		return nil, err
	}
	return table(ctx, selected), nil
}

type datasetRow = *store.Snapshot

var datasetColumns = []column[datasetRow]{
	text("name", datasetRow.Name),
	text("kind", func(d datasetRow) string {
		if d.Analysis() {
			return "analysis"
		}
		return "forecast"
	}),
	text("layouts", func(d datasetRow) string { return layoutNames(d.Layouts().Map, d.Layouts().Series) }),
	count("variables", func(d datasetRow) int { return len(d.Variables()) }),
	count("runs", func(d datasetRow) int { return d.Totals().Runs }),
	timestamp("first_run", func(d datasetRow) (int64, bool) { return micros(d.Totals().FirstRun), d.Totals().Runs > 0 }),
	timestamp("last_run", func(d datasetRow) (int64, bool) { return micros(d.Totals().LastRun), d.Totals().Runs > 0 }),
	count("fields", func(d datasetRow) int { return d.Totals().Fields }),
	count("bytes", func(d datasetRow) int64 { return d.Totals().Bytes }),
	count("snapshot", datasetRow.Commit),
	text("attributes", func(d datasetRow) string {
		attributes := d.Attributes()
		var pairs []string
		for _, name := range slices.Sorted(maps.Keys(attributes)) {
			pairs = append(pairs, name+"="+attributes[name])
		}
		return strings.Join(pairs, "; ")
	}),
}

func datasets(ctx context.Context, st *store.Store, listing Listing) (array.RecordReader, error) {
	if listing.Run != "" || listing.Variable != "" {
		return nil, fault.Invalid.Keyf("dataset", "a run or a variable can only be looked for in the runs, variables or fields of a dataset")
	}
	names := []string{listing.Dataset}
	if listing.Dataset == "" {
		var err error
		if names, err = st.Datasets(ctx); err != nil {
			return nil, err
		}
	}
	var rows []datasetRow
	for _, name := range names {
		snapshot, err := st.Snapshot(ctx, name, 0)
		if fault.KindOf(err) == fault.NotFound && listing.Dataset == "" {
			continue // removed a moment ago
		}
		if err != nil {
			return nil, err
		}
		rows = append(rows, snapshot)
	}
	return stream(ctx, datasetColumns, func(emit func(datasetRow) error) error { return each(rows, emit) }), nil
}

func layoutNames(inMap, inSeries bool) string {
	var names []string
	if inMap {
		names = append(names, "map")
	}
	if inSeries {
		names = append(names, "series")
	}
	return strings.Join(names, ",")
}
