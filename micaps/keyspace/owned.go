package keyspace

import (
	"context"
	"fmt"
	"time"
)

// The mirror keeps two tables of its own. rowsTable lists the rows that it wrote, and filesTable the version of each
// file that they hold.
const (
	rowsTable  = "isotach_rows"
	filesTable = "isotach_files"
)

func micapsSchema(valueType string) string {
	return fmt.Sprintf(`("dataPath" text, column1 text, value %s, PRIMARY KEY ("dataPath", column1))`, valueType)
}

var schemas = map[string]string{
	treeTable: micapsSchema("text"), levelTable: micapsSchema("text"), latestTable: micapsSchema("text"),
	rowsTable: `(tab text, path text, name text, owner text, written bigint, PRIMARY KEY ((tab, path), name))`,
	filesTable: `(source text, dataset text, time bigint, folder text, name text, level text, version bigint,
		PRIMARY KEY ((source, dataset), time, folder, name))`,
}

// standing says when a row was last written, and when and for which owner the mirror last claimed it. The times are
// Cassandra's timestamps, or 0 for never.
type standing struct {
	written, claimed int64
	owner            string
}

// isForeign reports whether somebody other than owner wrote the row last.
func (s standing) isForeign(owner string) bool {
	return s.written != 0 && (s.written > s.claimed || s.owner != owner)
}

func (k Keyspace) standingOf(ctx context.Context, r row) (s standing, err error) {
	if err := scan(ctx, r.table, k.query(r.table, `SELECT writetime(value) FROM $`+whereRow, r.dataPath, r.name), &s.written); err != nil {
		return s, err
	}
	claim := k.query(rowsTable, `SELECT owner, written FROM $ WHERE tab = ? AND path = ? AND name = ?`, r.table, r.dataPath, r.name)
	return s, scan(ctx, rowsTable, claim, &s.owner, &s.claimed)
}

// claim records that the mirror is about to write a row, and returns the timestamp to write with. Claiming first means
// that a crash cannot leave the mirror's row looking like another writer's.
func (k Keyspace) claim(ctx context.Context, r row, s standing, owner string) (int64, error) {
	now := max(time.Now().UnixMicro(), s.written+1, s.claimed+1)
	return now, k.exec(ctx, rowsTable, `INSERT INTO $ (tab, path, name, owner, written) VALUES (?, ?, ?, ?, ?)`, r.table, r.dataPath, r.name, owner, now)
}

func (k Keyspace) put(ctx context.Context, r row, value any, timestamp int64) error {
	return k.exec(ctx, r.table, `INSERT INTO $ ("dataPath", column1, value) VALUES (?, ?, ?) USING TIMESTAMP ?`, r.dataPath, r.name, value, timestamp)
}

// release deletes a row and its companions if they are the owner's. The deletion has the timestamp of the
// claim, so it cannot touch what anyone writes later, even at this very moment.
func (k Keyspace) release(ctx context.Context, owner string, r row, companions ...row) (wasThere bool, err error) {
	s, err := k.standingOf(ctx, r)
	if err != nil || s.claimed == 0 || s.owner != owner {
		return false, err
	}
	if !s.isForeign(owner) {
		for _, each := range append(companions, r) {
			if err := k.exec(ctx, each.table, `DELETE FROM $ USING TIMESTAMP ?`+whereRow, s.claimed, each.dataPath, each.name); err != nil {
				return false, err
			}
		}
		wasThere = s.written != 0
	}
	return wasThere, k.exec(ctx, rowsTable, `DELETE FROM $ WHERE tab = ? AND path = ? AND name = ?`, r.table, r.dataPath, r.name)
}
