// Package keyspace reads MICAPS4's keyspace in Cassandra into a store, and keeps one current from a store.
//
// Each table has the columns "dataPath", column1 and value. A table of data is named after the first folder of a path,
// and holds the rest of the path, a file's name and the file in gzip. Three more tables index them.
package keyspace

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"isotach/fault"
)

// The tables that index the others.
const (
	treeTable   = "treeview"
	levelTable  = "level"
	latestTable = "latestdatatime"
)

// Keyspace is safe for concurrent use.
type Keyspace struct {
	Session *gocql.Session
	// Metadata describes the tables as they were when the session began.
	Metadata *gocql.KeyspaceMetadata
}

// row names a row of a table of MICAPS4.
type row struct{ table, dataPath, name string }

const whereRow = ` WHERE "dataPath" = ? AND column1 = ?`

// dataRow returns the row that holds a file. The first folder names the table, and the rest is the dataPath. If there is
// no rest, the table's name is the dataPath too, as clients expect.
func dataRow(folder, name string) row {
	table, rest, hasRest := strings.Cut(folder, "/")
	if !hasRest {
		rest = table
	}
	return row{table, rest, name}
}

func (r row) folder() string {
	if r.dataPath == r.table {
		return r.table
	}
	return r.table + "/" + r.dataPath
}

// query returns a statement with the table in place of its $. The name needs no escaping, since it has only letters,
// digits and underscores.
func (k Keyspace) query(table, statement string, values ...any) *gocql.Query {
	return k.Session.Query(strings.Replace(statement, "$", fmt.Sprintf(`"%s"."%s"`, k.Metadata.Name, table), 1), values...)
}

func (k Keyspace) exec(ctx context.Context, table, statement string, values ...any) error {
	return failure(table, k.query(table, statement, values...).ExecContext(ctx))
}

// scan reads one row. If there is none, it leaves into unchanged and returns nil.
func scan(ctx context.Context, table string, query *gocql.Query, into ...any) error {
	if err := query.ScanContext(ctx, into...); !errors.Is(err, gocql.ErrNotFound) {
		return failure(table, err)
	}
	return nil
}

// texts runs a statement that selects one column of text, and returns all its rows.
func (k Keyspace) texts(ctx context.Context, table, statement string, values ...any) (all []string, err error) {
	rows := k.query(table, statement, values...).IterContext(ctx)
	for text := ""; rows.Scan(&text); {
		all = append(all, text)
	}
	return all, failure(table, rows.Close())
}

func (k Keyspace) names(ctx context.Context, table, dataPath string) ([]string, error) {
	return k.texts(ctx, table, `SELECT column1 FROM $ WHERE "dataPath" = ?`, dataPath)
}

// failure gives an error its kind: Invalid if Cassandra refuses the statement, and otherwise Unavailable, since a retry
// may work.
func failure(table string, err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	kind := fault.Unavailable
	if refusal, ok := errors.AsType[gocql.RequestError](err); ok && refusal.Code() >= gocql.ErrCodeSyntax && refusal.Code() <= gocql.ErrCodeConfig {
		kind = fault.Invalid
	}
	return kind.Errorf("table %s: %w", table, err)
}

// isDataTable reports whether a table holds files.
func (k Keyspace) isDataTable(name string) bool {
	table := k.Metadata.Tables[name]
	return table != nil && schemas[name] == "" && !slices.ContainsFunc([]string{"dataPath", "column1", "value"}, func(column string) bool {
		return table.Columns[column] == nil
	})
}
