package store

import (
	"context"
	"encoding/json"

	"isotach/fault"
	"isotach/store/internal/catalog"
)

// The driver's tables. Each write also has one for its pieces.
const (
	settingsTable = "settings"
	headsTable    = "heads"
	writesTable   = "writes"
	primersTable  = "primers"
)

// record is a driver's record as it was read: JSON in a document.
type record[T any] struct {
	table, key string
	raw        []byte // nil if there is no such record; value is then zero
	value      T
}

func parseRecord[T any](table, key string, raw []byte) (record[T], error) {
	r := record[T]{table: table, key: key, raw: raw}
	if raw == nil {
		return r, nil
	}
	body, err := catalog.Unwrap(catalog.RecordDocument, raw)
	if err == nil {
		err = json.Unmarshal(body, &r.value)
	}
	if err != nil {
		return r, fault.Corrupt.Errorf("the record %q in the store's table of %s is damaged: %w", key, table, err)
	}
	return r, nil
}

func getRecord[T any](ctx context.Context, driver Driver, table, key string) (record[T], error) {
	raw, err := driver.Get(ctx, table, key)
	if err != nil {
		return record[T]{}, err
	}
	return parseRecord[T](table, key, raw)
}

func listRecords[T any](ctx context.Context, driver Driver, table string) ([]record[T], error) {
	found, err := driver.List(ctx, table)
	if err != nil {
		return nil, err
	}
	records := make([]record[T], len(found))
	for i, r := range found {
		if records[i], err = parseRecord[T](table, r.Key, r.Value); err != nil {
			return nil, err
		}
	}
	return records, nil
}

// swap stores a new value unless the record has changed since it was read.
func (r record[T]) swap(ctx context.Context, driver Driver, value T) (bool, error) {
	body, err := json.Marshal(value)
	if err != nil {
		return false, err
	}
	return driver.Swap(ctx, r.table, r.key, r.raw, catalog.Wrap(catalog.RecordDocument, body))
}

// updateRecord edits a record until the edit lands, and returns its new value. A missing record starts as zero.
func updateRecord[T any](ctx context.Context, driver Driver, table, key string, edit func(*T) error) (T, error) {
	for {
		r, err := getRecord[T](ctx, driver, table, key)
		if err == nil {
			err = edit(&r.value)
		}
		if err != nil {
			return r.value, err
		}
		if swapped, err := r.swap(ctx, driver, r.value); swapped || err != nil {
			return r.value, err
		}
	}
}
