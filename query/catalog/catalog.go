// Package catalog describes what a store holds as streamed Arrow tables.
package catalog

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"isotach/fault"
	"isotach/store"
)

// Listing asks for one table of the catalogue.
type Listing struct {
	// List is "datasets", "runs", "variables", "fields" or "tags".
	List string `json:"list"`
	// Dataset is required, except for datasets, which it narrows to one.
	Dataset string `json:"dataset,omitempty"`
	// Run narrows the table to a time, an inclusive range "FROM..TO" with either end optional, "latest", "newest",
	// or "static" for the fields that have no time.
	Run string `json:"run,omitempty"`
	// Variable narrows the table to the variables with this name, short name or full name.
	Variable string `json:"variable,omitempty"`
	// Snapshot is the commit or tag whose runs, variables or fields to list, in place of the newest.
	Snapshot string `json:"snapshot,omitempty"`
}

// List returns the table asked for. A filter that matches nothing is an error. A dataset's tables
// describe one snapshot, and are read from the store as the reader advances. The caller releases the reader.
func List(ctx context.Context, st *store.Store, listing Listing) (array.RecordReader, error) {
	var table func(context.Context, *selection) array.RecordReader
	switch listing.List {
	case "datasets":
		return datasets(ctx, st, listing)
	case "tags":
		return tags(ctx, st, listing)
	case "runs":
		table = runs
	case "variables":
		table = variables
	case "fields":
		table = fields
	default:
		return nil, fault.Invalid.Keyf("list", "%q is not a table of the catalogue: there are datasets, runs, variables, fields and tags", listing.List)
	}
	selected, err := newSelection(ctx, st, listing)
	if err != nil {
		return nil, err
	}
	return table(ctx, selected), nil
}

type datasetRow struct {
	store.Listed
	backlog store.Backlog
}

var datasetColumns = slices.Concat([]column[datasetRow]{
	text("name", func(d datasetRow) string { return d.Name }),
	text("kind", func(d datasetRow) string {
		switch {
		case d.Snapshot == nil:
			return "damaged"
		case d.Snapshot.Kind() != store.Grids:
			return string(d.Snapshot.Kind())
		case d.Snapshot.Analysis():
			return "analysis"
		}
		return "forecast"
	}),
}, ofSnapshot(
	text("layouts", func(s *store.Snapshot) string { return s.Layouts().String() }),
	count("variables", func(s *store.Snapshot) int { return len(s.Variables()) }),
	count("runs", func(s *store.Snapshot) int { return s.Totals().Runs }),
	timestamp("first_run", func(s *store.Snapshot) (int64, bool) { return micros(s.Totals().FirstRun), s.Totals().Runs > 0 }),
	timestamp("last_run", func(s *store.Snapshot) (int64, bool) { return micros(s.Totals().LastRun), s.Totals().Runs > 0 }),
	count("fields", func(s *store.Snapshot) int { return s.Totals().Fields }),
	count("bytes", func(s *store.Snapshot) int64 { return s.Totals().Bytes }),
	count("snapshot", (*store.Snapshot).Commit),
	text("attributes", func(s *store.Snapshot) string {
		attributes := s.Attributes()
		if len(attributes) == 0 {
			return ""
		}
		var pairs []string
		for _, name := range slices.Sorted(maps.Keys(attributes)) {
			pairs = append(pairs, name+"="+attributes[name])
		}
		return strings.Join(pairs, "; ")
	}),
), []column[datasetRow]{
	optional("runs_waiting", arrow.PrimitiveTypes.Int64, func(d datasetRow) (int64, bool) { return int64(len(d.backlog.Runs)), d.Snapshot != nil }),
	text("waits_for", func(d datasetRow) string {
		if len(d.backlog.Runs) == 0 {
			return ""
		}
		return "run " + d.backlog.Runs[0].Time.String() + ": " + cmp.Or(d.backlog.Gaps.String(), "a seal")
	}),
})

// ofSnapshot makes columns that are null for a dataset without a snapshot.
func ofSnapshot(columns ...column[*store.Snapshot]) (wrapped []column[datasetRow]) {
	for _, c := range columns {
		wrapped = append(wrapped, column[datasetRow]{c.name, c.kind, func(builder array.Builder) func(datasetRow) {
			add := c.appender(builder)
			return func(d datasetRow) {
				if d.Snapshot == nil {
					builder.AppendNull()
				} else {
					add(d.Snapshot)
				}
			}
		}})
	}
	return wrapped
}

func datasets(ctx context.Context, st *store.Store, listing Listing) (array.RecordReader, error) {
	if listing.Run != "" || listing.Variable != "" {
		return nil, fault.Invalid.Keyf("dataset", "a run or a variable can only be looked for in the runs, variables or fields of a dataset")
	}
	rows, err := listDatasets(ctx, st, listing.Dataset)
	if err != nil {
		return nil, err
	}
	return stream(ctx, datasetColumns, func(emit func(datasetRow) error) error {
		return each(rows, func(d store.Listed) (err error) {
			row := datasetRow{Listed: d}
			if d.Snapshot != nil {
				row.backlog, err = d.Snapshot.Backlog(ctx)
			}
			// One dataset's damage must not hide the others.
			if kind := fault.KindOf(err); err != nil && kind != fault.Corrupt && kind != fault.Expired {
				return err
			}
			return emit(row)
		})
	}), nil
}

func listDatasets(ctx context.Context, st *store.Store, only string) ([]store.Listed, error) {
	if only == "" {
		return st.List(ctx)
	}
	snapshot, err := st.Snapshot(ctx, only, 0)
	if fault.KindOf(err) == fault.Corrupt {
		err = nil
	}
	return []store.Listed{{Name: only, Snapshot: snapshot}}, err
}
