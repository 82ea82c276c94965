package admission

import (
	"context"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// These tests run in synctest's bubbles, where time passes only when every goroutine waits.

const mib = 1 << 20

// claimant reserves memory in the background, and holds it until it is cancelled.
type claimant struct {
	account *Account
	cancel  context.CancelFunc
	holds   atomic.Bool
}

func claimOn(t *testing.T, b *Budget, bytes int64) *claimant {
	c := &claimant{}
	ctx, cancel := context.WithCancel(t.Context())
	ctx, c.account = b.Open(ctx, cancel)
	c.cancel = cancel
	go func() {
		if release, err := Reserve(ctx, bytes); err == nil {
			c.account.Rest()
			c.holds.Store(true)
			<-ctx.Done()
			c.holds.Store(false)
			release()
		}
	}()
	synctest.Wait()
	return c
}

func holding(claimants ...*claimant) (holds []bool) {
	synctest.Wait()
	for _, c := range claimants {
		holds = append(holds, c.holds.Load())
	}
	return holds
}

func TestLargeWorkWaitsInOrderAndSmallWorkDoesNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(10 * mib)
		first, huge, late, small := claimOn(t, b, 6*mib), claimOn(t, b, 50*mib), claimOn(t, b, mib), claimOn(t, b, Small)
		assert.Equal(t, []bool{true, false, false, true}, holding(first, huge, late, small), "late would fit, but must not starve huge")
		assert.False(t, first.account.TakeSpare(1))
		first.cancel()
		assert.Equal(t, []bool{true, false}, holding(huge, late))
		huge.cancel()
		assert.Equal(t, []bool{true}, holding(late))
		late.cancel()
		synctest.Wait()
		assert.Equal(t, Usage{Capacity: 10 * mib}, b.Usage())
	})
}

func TestGivingUpLetsTheNextOneIn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(10 * mib)
		first, blocked, next := claimOn(t, b, 6*mib), claimOn(t, b, 6*mib), claimOn(t, b, mib)
		blocked.cancel()
		assert.Equal(t, []bool{true, false, true}, holding(first, blocked, next))
	})
}

func TestAHolderNeverWaitsForMore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(10 * mib)
		holder, _ := claimOn(t, b, 6*mib), claimOn(t, b, 6*mib)
		require.NoError(t, holder.account.Take(t.Context(), 6*mib))
		assert.EqualValues(t, 12*mib, b.Usage().Used)
	})
}

func TestAStalledClientIsCutOffOnlyWhenOthersWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(10 * mib)
		stalled, working := claimOn(t, b, 4*mib), claimOn(t, b, 4*mib)
		stalled.account.Away()
		time.Sleep(time.Hour)
		assert.Equal(t, []bool{true, true}, holding(stalled, working))
		waiter := claimOn(t, b, 4*mib)
		time.Sleep(time.Second)
		assert.Equal(t, []bool{false, true, true}, holding(stalled, working, waiter))
		assert.EqualValues(t, 1, b.Usage().HangUps)
	})
}

func TestManyCallsKeepToTheBudgetAndTheCores(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(16 * mib)
		var calls sync.WaitGroup
		var running, most atomic.Int32
		for seed := range uint64(50) {
			calls.Go(func() {
				ctx, _ := b.Open(t.Context(), nil)
				for random := rand.New(rand.NewPCG(seed, 0)); random.IntN(20) > 0; {
					release, err := Reserve(ctx, Small+1+random.Int64N(3*mib))
					assert.NoError(t, err)
					assert.LessOrEqual(t, b.Usage().Used, int64(16*mib))
					if now := running.Add(1); now >= 4 {
						most.Store(now)
						assert.EqualValues(t, 4, now)
					}
					time.Sleep(time.Millisecond)
					running.Add(-1)
					release()
				}
			})
		}
		calls.Wait()
		assert.EqualValues(t, 4, most.Load())
		assert.Zero(t, b.Usage().Used)
	})
}

func TestACoreIsLeftForSmallCallsAndATurnLapses(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(DefaultBytes)
		open := func() *Account {
			_, a := b.Open(t.Context(), nil)
			return a
		}
		large, began := open(), time.Now()
		large.Turn()
		assert.Equal(t, 1, large.Helpers())
		open().NoteSmall()
		assert.Zero(t, large.Helpers())
		open().Turn() // the first never hands on
		assert.InDelta(t, lease, time.Since(began), float64(2*slice))
		time.Sleep(courtesy)
		assert.Equal(t, 1, large.Helpers())
	})
}
