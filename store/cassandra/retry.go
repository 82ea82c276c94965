package cassandra

import (
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"isotach/fault"
)

const (
	// patience is how long a request is tried while nodes are slow or silent.
	patience = time.Minute
	// briefPatience is how long while the cluster refuses outright, which it also does for a moment when a
	// node comes or goes.
	briefPatience = 5 * time.Second
	// minAttempts gives every replica its chance, however long the cluster has been refusing.
	minAttempts     = 6
	attemptsAtOnce  = 3
	hedgeAfterUsual = 4
)

// pace tracks the recent latency and refusals of one kind of request, to decide when to ask a second node and when to give up.
type pace struct {
	// least is the shortest wait for an answer before another node is asked too.
	least time.Duration
	// usual is a moving mean of the time to an answer. Waiting several times as long keeps a cluster that
	// is merely busy from getting every request twice.
	usual atomic.Int64
	// refusedSince is when refusals began, in Unix nanoseconds, if nothing has succeeded since.
	refusedSince atomic.Int64
}

func (p *pace) hedgeDelay() time.Duration {
	return max(p.least, min(hedgeAfterUsual*time.Duration(p.usual.Load()), patience/8))
}

func (p *pace) answered(after time.Duration) {
	p.usual.Add((int64(after) - p.usual.Load()) / 16)
	p.refusedSince.Store(0)
}

// refused notes a refusal, and returns how long all requests of this kind have been refused. Requests share that time, so
// that the clean-up after a failure does not wait for briefPatience again at each step.
func (p *pace) refused() time.Duration {
	now := time.Now().UnixNano()
	if p.refusedSince.CompareAndSwap(0, now) {
		return 0
	}
	if since := p.refusedSince.Load(); since != 0 {
		return time.Duration(now - since)
	}
	return 0
}

// ask returns the first answer to a request. It makes another attempt when one fails or is slow, so several
// may run at once, and outlast the call.
func ask[T any](ctx context.Context, c *connection, p *pace, attempt func(context.Context) (T, error)) (none T, err error) {
	if err := ctx.Err(); err != nil {
		return none, err
	}
	type outcome struct {
		value T
		err   error
		took  time.Duration
	}
	trying, stop := context.WithTimeout(withVisits(ctx), patience)
	defer stop()
	outcomes, began := make(chan outcome, attemptsAtOnce), time.Now()
	started, failed, last := 0, 0, gocql.ErrTimeoutNoResponse
	another := time.NewTimer(patience)
	defer another.Stop()
	start := func() {
		started++
		another.Reset(p.hedgeDelay())
		go func() {
			sent := time.Now()
			value, err := attempt(trying)
			outcomes <- outcome{value, err, time.Since(sent)}
		}()
	}
	for start(); ; {
		select {
		case <-another.C:
			if started-failed < attemptsAtOnce {
				start()
			}
		case <-trying.Done():
			if err := ctx.Err(); err != nil {
				return none, err
			}
			return none, c.failure(last)
		case o := <-outcomes:
			if o.err == nil {
				p.answered(o.took)
				return o.value, nil
			}
			if failed++; trying.Err() != nil {
				continue
			}
			last = o.err
			if c.closed.Load() || isFinal(last) {
				return none, c.failure(last)
			}
			if isRefusal(last) && max(p.refused(), time.Since(began)) > briefPatience && failed >= minAttempts && failed == started {
				if errors.Is(last, gocql.ErrNoConnections) {
					c.renewSoon()
				}
				return none, c.failure(last)
			}
			another.Reset(rand.N(time.Millisecond << min(failed, 9)))
		}
	}
}

func codeOf(err error) int {
	var answer gocql.RequestError
	if errors.As(err, &answer) {
		return answer.Code()
	}
	return -1
}

// isFinal reports whether every node would give the same answer.
func isFinal(err error) bool {
	code := codeOf(err)
	return code == gocql.ErrCodeSyntax || code == gocql.ErrCodeUnauthorized || code == gocql.ErrCodeConfig || metTombstones(err)
}

// metTombstones goes by the text, since version 4 of the protocol has no codes for the reasons of a failure.
func metTombstones(err error) bool {
	return codeOf(err) == gocql.ErrCodeReadFailure && strings.Contains(err.Error(), "READ_TOO_MANY_TOMBSTONES")
}

// isRefusal reports whether the request was turned down rather than left unanswered. Invalid is among
// these, as it is what a node says that has not yet heard of a new table.
func isRefusal(err error) bool {
	switch codeOf(err) {
	case gocql.ErrCodeUnavailable, gocql.ErrCodeInvalid, gocql.ErrCodeReadFailure, gocql.ErrCodeWriteFailure, gocql.ErrCodeServer:
		return true
	}
	return errors.Is(err, gocql.ErrNoConnections)
}

func (c *connection) failure(err error) error {
	if short, ok := errors.AsType[*gocql.RequestErrUnavailable](err); ok {
		return fault.Unavailable.Errorf("too many nodes of %s are down: %d of the %d replicas that are needed can be reached", c.at, short.Alive, short.Required)
	}
	switch {
	case errors.Is(err, gocql.ErrNoConnections):
		return fault.Unavailable.Errorf("no node of %s can be reached", c.at)
	case isFinal(err), codeOf(err) == gocql.ErrCodeInvalid:
		return fault.Invalid.Errorf("%s refuses: %w", c.at, err)
	}
	return fault.Unavailable.Errorf("%s failed to answer: %w", c.at, err)
}

// exec runs a statement at a quorum of the replicas.
func (c *connection) exec(ctx context.Context, statement string, values ...any) error {
	_, err := ask(ctx, c, &c.writes, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, c.query(statement, values...).ExecContext(ctx)
	})
	return err
}

// selectRows reads from a quorum of the replicas. Columns says where in a row its columns go.
func selectRows[T any](ctx context.Context, c *connection, columns func(*T) []any, statement string, values ...any) ([]T, error) {
	return ask(ctx, c, &c.rowReads, func(ctx context.Context) ([]T, error) {
		return scan(ctx, c.query(statement, values...), columns)
	})
}

func scan[T any](ctx context.Context, query *gocql.Query, columns func(*T) []any) ([]T, error) {
	found := query.IterContext(ctx)
	rows := make([]T, 0, found.NumRows())
	for row := new(T); found.Scan(columns(row)...); row = new(T) {
		rows = append(rows, *row)
	}
	return rows, found.Close()
}

func oneColumn[T any](value *T) []any { return []any{value} }
