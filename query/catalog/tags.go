package catalog

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow/array"

	"isotach/fault"
	"isotach/store"
)

var tagColumns = []column[store.Tag]{
	text("name", func(t store.Tag) string { return t.Name }),
	count("snapshot", func(t store.Tag) int64 { return t.Snapshot }),
	timestamp("created", func(t store.Tag) (int64, bool) { return t.Created.UnixMicro(), true }),
}

func tags(ctx context.Context, st *store.Store, listing Listing) (array.RecordReader, error) {
	if listing.Dataset == "" || listing.Run != "" || listing.Variable != "" {
		return nil, fault.Invalid.Keyf("dataset", "name the dataset whose tags to list, and no run or variable")
	}
	rows, err := st.Tags(ctx, listing.Dataset)
	if err != nil {
		return nil, err
	}
	return stream(ctx, tagColumns, func(emit func(store.Tag) error) error { return each(rows, emit) }), nil
}
