package retention_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"isotach/fault"
	"isotach/field"
	"isotach/store/retention"
)

const day = field.Day

// tally records a history as the store does: periods without reads are never mentioned.
func tally(history ...int64) (t retention.Tally) {
	for period, reads := range history {
		if reads > 0 {
			t = t.After(int64(period))
			t.Current += reads
		}
	}
	return t.After(int64(len(history)))
}

func TestRewardsWorkedByHand(t *testing.T) {
	p := retention.Policy{Lifetime: day, MinReward: 1000, MaxReward: 11000, Period: day, Steepness: 1}
	for want, history := range map[field.Seconds][]int64{
		11000: {},
		1000:  {9, 9, 0},
		6000:  {7, 7, 7},    // x = 0, as the mean is the least
		8311:  {10, 30, 20}, // x = 1
		10526: {0, 0, 5},    // x = 3
	} {
		require.Equal(t, want, p.Reward(tally(history...)), "%v", history)
	}
	require.Equal(t, field.Seconds(6000), p.Reward(tally(30, 20, 10)), "x = 0, as the last is the least")
	require.Equal(t, field.Seconds(-400), p.Left(day, day+1400, tally(0)))
}

func TestTallyAgreesWithTheWholeHistory(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 5))
	for range 5000 {
		p := retention.Policy{MinReward: day, MaxReward: 30 * day, Steepness: 3 * random.Float64()}
		history, sum := make([]int64, 1+random.IntN(8)), 0.0
		for i := range history {
			history[i] = random.Int64N(4) * random.Int64N(100)
			sum += float64(history[i])
		}
		last, least, mean := float64(history[len(history)-1]), float64(slices.Min(history)), sum/float64(len(history))
		want, x := float64(day), 0.0
		if mean != least {
			x = (last - least) / (mean - least)
		}
		if last > 0 {
			want += float64(29*day) / (1 + math.Exp(-p.Steepness*x))
		}
		require.InDelta(t, want, float64(p.Reward(tally(history...))), 0.51, "%v", history)
	}
}

func TestComplete(t *testing.T) {
	p, err := retention.Policy{Lifetime: 7 * day, MapLifetime: 36 * field.Hour, MaxReward: 30 * day}.Complete()
	require.NoError(t, err)
	require.Equal(t, "runs live 7d, their maps 1d12h, plus 0s to 30d by their reads in periods of 1d (steepness 1)", p.String())
	for _, bad := range []retention.Policy{
		{Lifetime: -day},
		{MaxReward: day},
		{Lifetime: day, MapLifetime: day},
		{Lifetime: day, MinReward: day},
		{Lifetime: day, Period: field.Hour},
		{Lifetime: day, MaxReward: day, Period: 2 * day},
		{Lifetime: day, MaxReward: day, Steepness: -1},
		{Lifetime: day, MaxReward: day, Steepness: math.NaN()},
	} {
		_, err := bad.Complete()
		require.Equal(t, fault.Invalid, fault.KindOf(err), "%#v", bad)
	}
}
