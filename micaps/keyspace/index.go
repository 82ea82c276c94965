package keyspace

import (
	"context"
	"path"
	"strings"

	formats "isotach/ingest/micaps"
)

// This file keeps the tables treeview, level and latestdatatime in line with the files.

// indexOwner is the owner of index rows, which datasets share. No dataset can have this name.
const indexOwner = "/"

// setIndex writes value to an index row, or releases the row if value is empty. An existing row is overwritten only if
// mayChange is set and its value differs.
func (k Keyspace) setIndex(ctx context.Context, r row, value string, mayChange bool) error {
	if value == "" {
		_, err := k.release(ctx, indexOwner, r)
		return err
	}
	var now []byte
	s, err := k.standingOf(ctx, r)
	if err == nil && s.written != 0 && mayChange {
		err = scan(ctx, r.table, k.query(r.table, `SELECT value FROM $`+whereRow, r.dataPath, r.name), &now)
	}
	if err != nil || s.written != 0 && (!mayChange || string(now) == value) {
		return err
	}
	timestamp, err := k.claim(ctx, r, s, indexOwner)
	if err != nil {
		return err
	}
	return k.put(ctx, r, value, timestamp)
}

// index updates a folder's latest names, its level and its entries in the folders above. It goes by what treeview lists
// in the folder, including other writers' files.
func (k Keyspace) index(ctx context.Context, folder, level string, changed []string) error {
	names, err := k.names(ctx, treeTable, folder)
	if err != nil {
		return err
	}
	latest := map[string]string{}
	for _, name := range changed {
		latest[path.Ext(name)] = ""
	}
	for _, name := range names {
		if other, ok := latest[path.Ext(name)]; ok && (other == "" || isLater(name, other)) {
			latest[path.Ext(name)] = name
		}
	}
	delete(latest, "")
	for suffix, name := range latest {
		if err := k.setIndex(ctx, row{latestTable, folder, "*" + suffix}, name, true); err != nil {
			return err
		}
	}
	isEmpty := len(names) == 0
	unlessEmpty := func(value string) string {
		if isEmpty {
			return ""
		}
		return value
	}
	if level != "" {
		err = k.setIndex(ctx, row{levelTable, path.Dir(folder), level}, unlessEmpty(level), false)
	}
	for ; err == nil && strings.Contains(folder, "/"); folder = path.Dir(folder) {
		if err = k.setIndex(ctx, row{treeTable, path.Dir(folder), path.Base(folder)}, unlessEmpty("D"), false); err == nil && isEmpty {
			names, err = k.names(ctx, treeTable, path.Dir(folder))
			isEmpty = len(names) == 0
		}
	}
	return err
}

// isLater compares two file names by the times in them. Comparing the text would put the year 99 after 00.
func isLater(name, other string) bool {
	if a, b := formats.Stamps(name), formats.Stamps(other); len(a) > 0 && len(b) > 0 && a[0].Time != b[0].Time {
		return a[0].Time > b[0].Time
	}
	return name > other
}
