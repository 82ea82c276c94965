package admission

import (
	"bytes"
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

	"isotach/fault"
)

// These tests run in synctest's bubbles, where time passes only when every goroutine waits.

const mib = 1 << 20

// claimant reserves memory in the background, and holds it until it is cancelled.
type claimant struct {
	account *Account
	cancel  context.CancelFunc
	holds   atomic.Bool
	refusal atomic.Value // a fault.Kind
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
		} else {
			c.refusal.Store(fault.KindOf(err))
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

// In a budget of 40 MiB, calls share 10, one of over 5 is huge, and the reserve has 30.

func TestLargeWorkWaitsInOrderAndSmallWorkDoesNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(40 * mib)
		huge, first, second := claimOn(t, b, 30*mib), claimOn(t, b, 4*mib), claimOn(t, b, 4*mib)
		third, late, small := claimOn(t, b, 4*mib), claimOn(t, b, mib), claimOn(t, b, Small)
		assert.Equal(t, []bool{true, true, true, false, false, true}, holding(huge, first, second, third, late, small), "late would fit, but must not starve third")
		assert.False(t, first.account.TakeSpare(1))
		first.cancel()
		assert.Equal(t, []bool{true, true}, holding(third, late))
		for _, c := range []*claimant{huge, second, third, late} {
			c.cancel()
		}
		synctest.Wait()
		assert.Equal(t, Usage{Capacity: 40 * mib}, b.Usage())
	})
}

func TestHugeCallsGoOneAtATimeAndHoldUpNoOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(40 * mib)
		first, leaves, last, usual := claimOn(t, b, 6*mib), claimOn(t, b, 6*mib), claimOn(t, b, 6*mib), claimOn(t, b, mib)
		assert.Equal(t, []bool{true, false, false, true}, holding(first, leaves, last, usual))
		leaves.cancel()
		synctest.Wait()
		first.cancel()
		assert.Equal(t, []bool{false, true}, holding(leaves, last))
	})
}

func TestWhatCannotFitIsRefusedAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(40 * mib)
		holder := claimOn(t, b, 20*mib)
		assert.Equal(t, fault.TooLarge, claimOn(t, b, 31*mib).refusal.Load())
		err := holder.account.Take(t.Context(), 11*mib)
		assert.Equal(t, fault.TooLarge, fault.KindOf(err))
		assert.ErrorContains(t, err, "needs at least 31 MiB of memory at once, and the gateway allows one request 30 MiB")
		assert.EqualValues(t, 20*mib, b.Usage().Used)
	})
}

func TestAnUploadWaitsForItsOwnFields(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, account := NewBudget(40*mib).Open(t.Context(), nil)
		account.Pipeline()
		began := time.Now()
		for range 3 {
			release, err := Reserve(ctx, 20*mib)
			require.NoError(t, err)
			time.AfterFunc(time.Second, release)
		}
		assert.Equal(t, 2*time.Second, time.Since(began))
	})
}

func TestAQueueIsBoundedInLengthAndTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(40 * mib)
		holder, waiter := claimOn(t, b, 20*mib), claimOn(t, b, 20*mib)
		for range maxHugeWaiting - 1 {
			assert.Nil(t, claimOn(t, b, 20*mib).refusal.Load())
		}
		assert.Equal(t, fault.Unavailable, claimOn(t, b, 20*mib).refusal.Load())
		job := HandOver(context.WithValue(t.Context(), accountKey{}, &Account{budget: b}), t.Context())
		time.AfterFunc(time.Hour, holder.cancel)
		_, err := Reserve(job, 20*mib)
		assert.NoError(t, err, "a job has no client that could try again")
		assert.Equal(t, fault.Unavailable, waiter.refusal.Load())
	})
}

func TestAStalledClientIsCutOffOnlyWhenOthersWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(40 * mib)
		stalled, working := claimOn(t, b, 20*mib), claimOn(t, b, 4*mib)
		stalled.account.Away()
		time.Sleep(time.Hour)
		assert.Equal(t, []bool{true, true}, holding(stalled, working))
		waiter := claimOn(t, b, 20*mib)
		time.Sleep(time.Second)
		assert.Equal(t, []bool{false, true, true}, holding(stalled, working, waiter))
		assert.EqualValues(t, 1, b.Usage().HangUps)
	})
}

func TestASlowClientIsCutOffOnlyWithoutProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(40 * mib)
		slow, waiter := claimOn(t, b, 20*mib), claimOn(t, b, 20*mib)
		drip := func(progress func()) {
			for range 10 {
				slow.account.Away()
				time.Sleep(time.Second)
				slow.account.Back()
				progress()
			}
		}
		drip(slow.account.Progress)
		assert.Equal(t, []bool{true, false}, holding(slow, waiter))
		drip(func() {})
		assert.Equal(t, []bool{false, true}, holding(slow, waiter))
	})
}

func TestAPlanTakesOverTheMemoryOfItsRequest(t *testing.T) {
	b := NewBudget(40 * mib)
	ctx, account := b.Open(t.Context(), nil)
	request := bytes.Repeat([]byte("[0,0],"), 100_000)
	require.NoError(t, account.Expect(ctx, len(request)))
	require.NoError(t, account.Received(ctx, request))
	const parsing = 3*600_000 + 32*200_000
	assert.EqualValues(t, parsing, b.Usage().Used)
	plan := TakeRequest(ctx)
	require.NoError(t, Charge(plan.With(ctx), mib))
	assert.EqualValues(t, parsing, b.Usage().Used)
	plan.Trim()
	assert.EqualValues(t, parsing/2+mib, b.Usage().Used)
	brief := NewHold(ctx)
	assert.Same(t, brief, TakeRequest(brief.With(ctx)))
	account.End()
	assert.Zero(t, b.Usage().Used)
}

// Calls that each hold a part and want more would wait for one another for ever in a budget of one piece.
func TestGrowingCallsAllEndAndKeepToTheBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(40 * mib)
		var calls sync.WaitGroup
		for seed := range uint64(100) {
			calls.Go(func() {
				ctx, account := b.Open(t.Context(), nil)
				defer account.End()
				random, hold := rand.New(rand.NewPCG(seed, 0)), NewHold(ctx)
				for range 1 + random.IntN(8) {
					assert.NoError(t, hold.Add(ctx, random.Int64N(3*mib)))
					if account.TakeSpare(mib) {
						defer account.Give(mib)
					}
					time.Sleep(time.Millisecond)
					assert.LessOrEqual(t, b.Usage().Used, int64(40*mib))
				}
			})
		}
		calls.Wait()
		assert.Zero(t, b.Usage().Used)
	})
}

func TestManyCallsKeepToTheCores(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(64 * mib)
		var calls sync.WaitGroup
		var running, most atomic.Int32
		for seed := range uint64(50) {
			calls.Go(func() {
				ctx, _ := b.Open(t.Context(), nil)
				for random := rand.New(rand.NewPCG(seed, 0)); random.IntN(20) > 0; {
					release, err := Reserve(ctx, Small+1+random.Int64N(3*mib))
					assert.NoError(t, err)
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
