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

// datasetRow has no snapshot if the dataset's catalogue is damaged, which must not hide the other datasets.
type datasetRow struct {
	name     string
	snapshot *store.Snapshot
}

var datasetColumns = slices.Concat([]column[datasetRow]{
	text("name", func(d datasetRow) string { return d.name }),
	text("kind", func(d datasetRow) string {
		switch {
		case d.snapshot == nil:
			return "damaged"
		case d.snapshot.Kind() != store.Grids:
			return string(d.snapshot.Kind())
		case d.snapshot.Analysis():
			return "analysis"
		}
		return "forecast"
	}),
}, ofSnapshot(
	text("layouts", func(s *store.Snapshot) string { return layoutNames(s.Layouts().Map, s.Layouts().Series) }),
	count("variables", func(s *store.Snapshot) int { return len(s.Variables()) }),
	count("runs", func(s *store.Snapshot) int { return s.Totals().Runs }),
	timestamp("first_run", func(s *store.Snapshot) (int64, bool) { return micros(s.Totals().FirstRun), s.Totals().Runs > 0 }),
	timestamp("last_run", func(s *store.Snapshot) (int64, bool) { return micros(s.Totals().LastRun), s.Totals().Runs > 0 }),
	count("fields", func(s *store.Snapshot) int { return s.Totals().Fields }),
	count("bytes", func(s *store.Snapshot) int64 { return s.Totals().Bytes }),
	count("snapshot", (*store.Snapshot).Commit),
	text("attributes", func(s *store.Snapshot) string {
		attributes := s.Attributes()
		var pairs []string
		for _, name := range slices.Sorted(maps.Keys(attributes)) {
			pairs = append(pairs, name+"="+attributes[name])
		}
		return strings.Join(pairs, "; ")
	}),
))

// ofSnapshot makes columns that are null for a dataset without a snapshot.
func ofSnapshot(columns ...column[*store.Snapshot]) (wrapped []column[datasetRow]) {
	for _, c := range columns {
		wrapped = append(wrapped, column[datasetRow]{c.name, c.kind, func(builder array.Builder, d datasetRow) {
			if d.snapshot == nil {
				builder.AppendNull()
			} else {
				c.append(builder, d.snapshot)
			}
		}})
	}
	return wrapped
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
		switch snapshot, err := st.Snapshot(ctx, name, 0); {
		case err == nil:
			rows = append(rows, datasetRow{name, snapshot})
		case fault.KindOf(err) == fault.Corrupt:
			rows = append(rows, datasetRow{name: name})
		case fault.KindOf(err) == fault.NotFound && listing.Dataset == "": // removed a moment ago
		default:
			return nil, err
		}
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
