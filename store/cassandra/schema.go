package cassandra

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"isotach/fault"
)

const (
	replicas = 3
	// schemaMark is each table's comment. Its number is that of the tables' format.
	schemaMark = "isotach 1"
	// maxClockError is how far this machine's clock may differ from the cluster's. It must be far below settledAfter, or
	// a list could forget an hour that is still being added to.
	maxClockError = time.Hour

	commonOptions = ` comment = '` + schemaMark + `' AND speculative_retry = 'MIN(99p,50ms)'
		AND compaction = {'class': 'UnifiedCompactionStrategy', 'provide_overlapping_tombstones': 'row'}`
)

var tables = map[string]string{
	// Tiles do not compress, but only a compressor makes a node check what it reads from its disk. Without read
	// repair, a damaged copy cannot displace the sound ones.
	"tiles": `(dataset text, write bigint, serial bigint, part int, tile tinyint, size int, data blob,
		PRIMARY KEY ((dataset, write, serial, part), tile))
		WITH compression = {'class': 'NoopCompressor'} AND read_repair = 'NONE' AND`,
	"objects": `(dataset text, write bigint, serial bigint, created bigint, parts int, bytes bigint,
		PRIMARY KEY ((dataset, write, serial))) WITH`,
	"records": `(tab text, key blob, value blob, swaps blob, listed bigint, PRIMARY KEY ((tab, key))) WITH`,
	"lists":   `(list text, hour bigint, name blob, listed bigint, PRIMARY KEY ((list, hour), listed, name)) WITH`,
}

// statements holds the CQL for one keyspace.
type statements struct {
	putTile, getTiles, getTileRange    string
	measurePart, deletePart            string
	putObject, getObject, deleteObject string
	getRecord, swapRecord              string
	putEntry, getEntries, deleteEntry  string
}

func statementsFor(keyspace string) statements {
	in := strings.NewReplacer("$", `"`+keyspace+`".`).Replace
	const object = ` WHERE dataset = ? AND write = ? AND serial = ?`
	return statements{
		putTile:      in(`UPDATE $tiles USING TIMESTAMP ? SET size = ?, data = ?` + object + ` AND part = ? AND tile = ?`),
		getTiles:     in(`SELECT tile, data FROM $tiles` + object + ` AND part = ? AND tile IN ?`),
		getTileRange: in(`SELECT tile, data FROM $tiles` + object + ` AND part = ? AND tile >= ? AND tile <= ?`),
		measurePart:  in(`SELECT sum(size) FROM $tiles` + object + ` AND part = ?`),
		deletePart:   in(`DELETE FROM $tiles USING TIMESTAMP ?` + object + ` AND part = ?`),

		putObject:    in(`UPDATE $objects USING TIMESTAMP ? SET created = ?, parts = ?, bytes = ?` + object),
		getObject:    in(`SELECT created, parts, bytes FROM $objects` + object),
		deleteObject: in(`DELETE FROM $objects USING TIMESTAMP ?` + object),

		getRecord:  in(`SELECT value, swaps, listed FROM $records WHERE tab = ? AND key = ?`),
		swapRecord: in(`UPDATE $records USING TTL ? SET value = ?, swaps = ?, listed = ? WHERE tab = ? AND key = ? IF swaps = ?`),

		putEntry:    in(`INSERT INTO $lists (list, hour, name, listed) VALUES (?, ?, ?, ?) USING TIMESTAMP ?`),
		getEntries:  in(`SELECT name, listed FROM $lists WHERE list = ? AND hour = ? AND listed >= ? AND listed < ?`),
		deleteEntry: in(`DELETE FROM $lists USING TIMESTAMP ? WHERE list = ? AND hour = ? AND name = ? AND listed = ?`),
	}
}

func (c *connection) prepareSchema(ctx context.Context, create bool) error {
	nodes, err := c.nodesByDatacenter()
	if err == nil {
		err = c.checkClock(ctx)
	}
	if err != nil {
		return err
	}
	missing, err := c.missingTables(ctx)
	switch {
	case err != nil, len(missing) == 0:
		return err
	case !create:
		return fault.NotFound.Errorf("there is no store at %s", c.at)
	}
	// A keyspace that an administrator has made is kept as it is, and needs no right to make keyspaces.
	found, err := selectRows(ctx, c, oneColumn[string], `SELECT keyspace_name FROM system_schema.keyspaces WHERE keyspace_name = ?`, c.at.keyspace)
	if err == nil && len(found) == 0 {
		err = c.define(ctx, fmt.Sprintf(`CREATE KEYSPACE IF NOT EXISTS "%s" WITH replication = %s`, c.at.keyspace, replication(nodes)))
	}
	for i := 0; err == nil && i < len(missing); i++ {
		err = c.define(ctx, fmt.Sprintf(`CREATE TABLE IF NOT EXISTS "%s".%s %s%s`, c.at.keyspace, missing[i], tables[missing[i]], commonOptions))
	}
	if err != nil {
		return err
	}
	return c.awaitTables(ctx)
}

// awaitTables waits for the tables to reach every node that is up. One that has only just started may miss
// the announcement, and then asks for the schema within a minute.
func (c *connection) awaitTables(ctx context.Context) error {
	waiting, stop := context.WithTimeout(ctx, 3*time.Minute)
	defer stop()
	for _, host := range c.session.Load().GetHosts() {
		for ; host.IsUp(); time.Sleep(100 * time.Millisecond) {
			query := c.query(`SELECT table_name FROM system_schema.tables WHERE keyspace_name = ?`, c.at.keyspace)
			if found, _ := scan(waiting, query.SetHostID(host.HostID()), oneColumn[string]); len(found) >= len(tables) {
				break
			}
			if waiting.Err() != nil {
				return cmp.Or(ctx.Err(), fault.Unavailable.Errorf("node %s of %s has not taken up the new tables", host.ConnectAddress(), c.at))
			}
		}
	}
	return nil
}

// nodesByDatacenter counts the nodes, those that are down included, and checks the URL's choice among their data centres.
func (c *connection) nodesByDatacenter() (map[string]int, error) {
	nodes := map[string]int{}
	for _, host := range c.session.Load().GetHosts() {
		nodes[host.DataCenter()]++
	}
	if chosen := c.at.datacenter; chosen == "" && len(nodes) > 1 || chosen != "" && nodes[chosen] == 0 {
		return nil, fault.Invalid.Errorf("say with ?dc=NAME which data centre of %s is nearest: it has %s",
			c.at, strings.Join(slices.Sorted(maps.Keys(nodes)), ", "))
	}
	return nodes, nil
}

func replication(nodes map[string]int) string {
	settings := []string{`'class': 'NetworkTopologyStrategy'`}
	for _, name := range slices.Sorted(maps.Keys(nodes)) {
		settings = append(settings, fmt.Sprintf(`'%s': %d`, strings.ReplaceAll(name, "'", "''"), min(nodes[name], replicas)))
	}
	return "{" + strings.Join(settings, ", ") + "}"
}

func (c *connection) checkClock(ctx context.Context) error {
	theirs, err := selectRows(ctx, c, oneColumn[time.Time], `SELECT toTimestamp(now()) FROM system.local WHERE key = 'local'`)
	if len(theirs) > 0 && time.Since(theirs[0]).Abs() > maxClockError {
		return fault.Invalid.Errorf("the clocks of this machine and of %s differ by %s: set them right", c.at, time.Since(theirs[0]).Abs().Round(time.Minute))
	}
	return err
}

func (c *connection) missingTables(ctx context.Context) ([]string, error) {
	type table struct{ name, comment string }
	found, err := selectRows(ctx, c, func(t *table) []any { return []any{&t.name, &t.comment} },
		`SELECT table_name, comment FROM system_schema.tables WHERE keyspace_name = ?`, c.at.keyspace)
	missing := maps.Clone(tables)
	for _, t := range found {
		switch {
		case t.comment == schemaMark:
			delete(missing, t.name)
		case strings.HasPrefix(t.comment, "isotach "):
			return nil, fault.Unsupported.Errorf("the tables of %s have the format %q, and this build knows only %q: use a newer isotach", c.at, t.comment, schemaMark)
		default:
			return nil, fault.Invalid.Errorf("%s is not a store: it holds the table %s. Name a new or empty keyspace", c.at, t.name)
		}
	}
	return slices.Sorted(maps.Keys(missing)), err
}

// define changes the schema, and waits for the nodes to agree on it. All processes ask the same node, because
// two nodes that create one table at once give it two ids.
func (c *connection) define(ctx context.Context, statement string) error {
	hosts := slices.DeleteFunc(c.session.Load().GetHosts(), func(host *gocql.HostInfo) bool { return !host.IsUp() })
	if len(hosts) == 0 {
		return c.failure(gocql.ErrNoConnections)
	}
	first := slices.MinFunc(hosts, func(a, b *gocql.HostInfo) int { return strings.Compare(a.HostID(), b.HostID()) })
	_, err := ask(ctx, c, &pace{least: patience}, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, c.query(statement).SetHostID(first.HostID()).ExecContext(ctx)
	})
	return err
}
