package cassandra

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
)

// suspectAfter is how long a node may leave a request unanswered, and say nothing else, before others go first.
const suspectAfter = 40 * time.Millisecond

// routing reorders a policy's nodes. Those that the same request has tried go after the others, and those
// that have fallen silent go last: a frozen node keeps its connections, so gocql would choose it for minutes.
// Among a partition's replicas gocql may also name one node twice.
type routing struct {
	gocql.HostSelectionPolicy
	// silent maps a host's id to the time of the first request since it last sent anything.
	silent sync.Map
}

// visits lists the hosts that a request's attempts have gone to. It travels in their context.
type visits struct {
	sync.Mutex
	hosts []*gocql.HostInfo
}

type visitsKey struct{}

func withVisits(ctx context.Context) context.Context {
	return context.WithValue(ctx, visitsKey{}, new(visits))
}

func (r *routing) ObserveFrameHeader(_ context.Context, frame gocql.ObservedFrameHeader) {
	r.silent.Delete(frame.Host.HostID())
}

func (r *routing) Pick(statement gocql.ExecutableStatement) gocql.NextHost {
	next := r.HostSelectionPolicy.Pick(statement)
	query, ok := statement.(gocql.RetryableQuery)
	if !ok {
		return next
	}
	v, ok := query.Context().Value(visitsKey{}).(*visits)
	if !ok {
		return next
	}
	var passed []gocql.SelectedHost
	return func() gocql.SelectedHost {
		v.Lock()
		defer v.Unlock()
		host := next()
		for ; host != nil && r.rank(host, v) > 0; host = next() {
			passed = append(passed, host)
		}
		if host == nil && len(passed) == 0 {
			return nil
		}
		if host == nil {
			slices.SortStableFunc(passed, func(a, b gocql.SelectedHost) int { return r.rank(a, v) - r.rank(b, v) })
			host, passed = passed[0], passed[1:]
		}
		v.hosts = append(v.hosts, host.Info())
		r.silent.LoadOrStore(host.Info().HostID(), time.Now())
		return host
	}
}

// rank is higher for a worse host. It is 0 for one that this request has not tried and that has not fallen silent.
func (r *routing) rank(host gocql.SelectedHost, v *visits) (rank int) {
	for _, visited := range v.hosts {
		if visited == host.Info() {
			rank++
		}
	}
	if since, ok := r.silent.Load(host.Info().HostID()); ok && time.Since(since.(time.Time)) > suspectAfter {
		rank += math.MaxInt16
	}
	return rank
}
