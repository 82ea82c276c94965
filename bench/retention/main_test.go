package main

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"isotach/field"
	"isotach/store/retention"
)

func TestOutcomesWorkedByHand(t *testing.T) {
	const hours = monthEnd - monthStart
	runs := []run{{monthStart, slices.Repeat([]int32{1}, hours)}, {monthStart, make([]int32, hours)}}
	// Steady reads earn half the reward, and none earn nothing: the runs live 7 days and 2.
	adaptive := simulate(runs, retention.Policy{Lifetime: 2 * field.Day, MaxReward: 10 * field.Day, Period: field.Day, Steepness: 1})
	require.Equal(t, outcome{heldHours: 9 * 24, reads: hours, missed: hours - 7*24}, adaptive)
	policy, fixed := equalFixed(runs, adaptive.heldHours)
	require.Equal(t, 108*field.Hour, policy.Lifetime)
	require.Equal(t, outcome{heldHours: 9 * 24, reads: hours, missed: hours - 108}, fixed)
}
