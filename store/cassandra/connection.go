package cassandra

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"isotach/fault"
)

// connection is a session with a cluster, which is replaced if it loses every node.
type connection struct {
	at      location
	session atomic.Pointer[gocql.Session]
	closed  atomic.Bool
	// renewing is held while the session is replaced.
	renewing sync.Mutex

	tileReads, rowReads, writes, swaps pace
}

func connect(ctx context.Context, at location) (*connection, error) {
	c := &connection{at: at}
	c.tileReads.least, c.rowReads.least = 50*time.Millisecond, 50*time.Millisecond
	// A second copy of a write is costly, and two of a swap get in each other's way.
	c.writes.least, c.swaps.least = 500*time.Millisecond, time.Second
	done := make(chan error, 1)
	c.renewing.Lock()
	go func() { done <- c.renew() }()
	select {
	case err := <-done:
		if err != nil {
			return nil, at.explain(err)
		}
		return c, nil
	case <-ctx.Done():
		c.close()
		return nil, ctx.Err()
	}
}

// renew starts a session in place of the current one, and unlocks c.renewing.
func (c *connection) renew() error {
	defer c.renewing.Unlock()
	session, err := c.at.config().CreateSession()
	if err != nil {
		return err
	}
	if old := c.session.Swap(session); old != nil {
		old.Close()
	}
	if c.closed.Load() {
		session.Close()
	}
	return nil
}

// renewSoon is the last resort of a session that has no node left, as when all came back under new addresses.
func (c *connection) renewSoon() {
	if !c.closed.Load() && c.renewing.TryLock() {
		go c.renew() //nolint:errcheck // the next request that fails tries again
	}
}

func (c *connection) close() {
	c.closed.Store(true)
	if session := c.session.Load(); session != nil {
		session.Close()
	}
}

func (c *connection) query(statement string, values ...any) *gocql.Query {
	return c.session.Load().Query(statement, values...)
}

func (l location) config() *gocql.ClusterConfig {
	config := gocql.NewCluster(l.hosts...)
	// Version 5 copies each reply once more to check it, and tiles have checksums of their own.
	config.ProtoVersion = 4
	config.Timeout = 20 * time.Second
	config.Consistency, config.SerialConsistency = gocql.Quorum, gocql.Serial
	config.WriteCoalesceWaitTime = 0
	config.SocketKeepalive = 15 * time.Second
	config.ReconnectInterval = time.Second
	config.ReconnectionPolicy = &gocql.ConstantReconnectionPolicy{MaxRetries: 1}
	config.Metadata.CacheMode = gocql.KeyspaceOnly
	config.SslOpts = l.tls
	if l.user != "" {
		config.Authenticator = gocql.PasswordAuthenticator{Username: l.user, Password: l.password}
	}
	others := gocql.RoundRobinHostPolicy()
	if l.datacenter != "" {
		others = gocql.DCAwareRoundRobinPolicy(l.datacenter)
	}
	routing := &routing{HostSelectionPolicy: gocql.TokenAwareHostPolicy(others, gocql.ShuffleReplicas())}
	config.PoolConfig.HostSelectionPolicy, config.FrameHeaderObserver = routing, routing
	return config
}

// explain gives a kind and advice to a failure to connect. It goes by the error's text, which is all that gocql keeps.
func (l location) explain(err error) error {
	mentions := func(words string) bool { return strings.Contains(err.Error(), words) }
	switch {
	case mentions("password are incorrect"):
		return fault.Invalid.Errorf("%s refuses the user or the password", l)
	case mentions("authentication required"):
		return fault.Invalid.Errorf("%s needs a user: put USER@ before its hosts, and the password in %s", l, PasswordVariable)
	case mentions("x509"), mentions("X509"), mentions("CA certs"):
		return fault.Invalid.Errorf("cannot use TLS with %s (ca=FILE names the authority to trust): %w", l, err)
	case l.tls != nil && !mentions("dial tcp"):
		return fault.Unavailable.Errorf("cannot connect to %s with TLS (tls=false does without, and sends any password in the clear): %w", l, err)
	}
	return fault.Unavailable.Errorf("cannot connect to %s: %w", l, err)
}
