package cassandra

import (
	"context"
	"fmt"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"isotach/fault"
)

// Connect opens a session for a keyspace that is not a store, such as that of MICAPS4. The URL is as a store's.
// A missing keyspace is created if asked, and otherwise fault.NotFound.
func Connect(ctx context.Context, url string, create bool) (*gocql.Session, *gocql.KeyspaceMetadata, error) {
	at, err := parseLocation(url)
	if err != nil {
		return nil, nil, err
	}
	config := at.config()
	// The driver knows where each version of Cassandra describes its tables.
	config.Metadata.CacheMode, config.DefaultIdempotence = gocql.Full, true
	session, err := config.CreateSession()
	if err != nil {
		return nil, nil, at.explain(err)
	}
	c := &connection{at: at}
	c.session.Store(session)
	nodes, err := c.nodesByDatacenter()
	keyspace, missing := session.KeyspaceMetadata(at.keyspace)
	switch {
	case err != nil, missing == nil:
	case create:
		keyspace = &gocql.KeyspaceMetadata{Name: at.keyspace}
		err = c.define(ctx, fmt.Sprintf(`CREATE KEYSPACE IF NOT EXISTS "%s" WITH replication = %s`, at.keyspace, replication(nodes)))
	default:
		err = fault.NotFound.Errorf("%s: %w", at, missing)
	}
	if err != nil {
		c.close()
		return nil, nil, err
	}
	return session, keyspace, nil
}
