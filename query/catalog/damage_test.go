package catalog_test

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"isotach/field"
	"isotach/query/catalog"
	"isotach/store"
	"isotach/store/local"
	"isotach/store/storetest"
)

// spoiling damages every copy of the leaves of fields that it reads.
type spoiling struct{ store.Driver }

func (d spoiling) Read(ctx context.Context, dataset string, id store.ObjectID, tiles []int64, into [][]byte) error {
	err := d.Driver.Read(ctx, dataset, id, tiles, into)
	for i, tile := range into {
		if len(tile) > 1 && tile[0] == 'F' {
			into[i] = slices.Concat(tile, []byte{1})
		}
	}
	return err
}

func TestRunsThatCannotBeReadAreListedAndStopNoCommit(t *testing.T) {
	folder := t.TempDir()
	sound := storetest.OpenFolder(t, folder, store.Options{})
	storetest.Write(t, sound, "d", store.WriteOptions{}, fieldsOf(t, day0, block{Variable: t2m})...)
	leaveOpen(t, sound, fieldsOf(t, day1, block{Variable: t2m}))
	driver, err := local.Open(folder)
	require.NoError(t, err)
	st := storetest.OpenDriver(t, spoiling{driver}, store.Options{})

	runs := list(t, st, catalog.Listing{List: "runs", Dataset: "d"})
	require.Len(t, runs, 2)
	assert.Contains(t, runs[0]["gaps"], "damaged")
	assert.Len(t, list(t, st, catalog.Listing{List: "datasets"}), 1)

	fields := slices.Concat(fieldsOf(t, day1, block{Variable: u10}), fieldsOf(t, day1.Add(field.Day), block{Variable: u10}))
	receipt, err := storetest.Commit(t.Context(), st, "d", store.WriteOptions{}, store.SealComplete, fields...)
	require.NoError(t, err)
	assert.Contains(t, receipt.Runs[0].Why, "cannot be read")
	assert.True(t, receipt.Runs[1].Sealed, "a damaged run is no measure")
}
