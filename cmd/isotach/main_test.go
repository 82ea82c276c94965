package main

import (
	"context"
	"log/slog"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"isotach/fault"
	"isotach/field"
	"isotach/query"
	"isotach/store"
	"isotach/store/storetest"
)

// The commands as a whole are tested in tests/test_cli.py.

func TestEveryKeyOfARequestIsAFlag(t *testing.T) {
	flags := []string{"verify", "part", "only"} // one is made of several flags, and programs set the others
	for flag := range reflect.TypeFor[requestFlags]().Fields() {
		if key := flag.Tag.Get("key"); key != "" {
			flags = append(flags, key)
		}
	}
	var keys []string
	for member := range reflect.TypeFor[query.Request]().Fields() {
		key, _, _ := strings.Cut(member.Tag.Get("json"), ",")
		keys = append(keys, key)
	}
	assert.ElementsMatch(t, keys, flags)
}

func TestOnlyLoopbackIsServedUnasked(t *testing.T) {
	for address, isLoopback := range map[string]bool{
		"127.0.0.1:8815": true, "127.8.0.1:0": true, "[::1]:8815": true,
		"": false, ":8815": false, "0.0.0.0:8815": false, "[::]:8815": false, "192.0.2.1:8815": false,
	} {
		_, err := listenAddress(address, false)
		if isLoopback {
			assert.NoError(t, err, address)
		} else {
			assert.Equal(t, fault.Invalid, fault.KindOf(err), address)
		}
		_, err = listenAddress(address, true)
		assert.NoError(t, err, address)
	}
}

func TestUpkeepFinishesAnInterruptedSeriesLayout(t *testing.T) {
	st, t2m := storetest.Open(t), storetest.Surface("t2m", "K")
	first := storetest.Field{Header: field.Header{Variable: t2m}, Grid: storetest.Grid(t, 2, 2), Values: []float32{1, 2, 3, 4}}
	second := first
	second.Lead = field.Hour
	_, err := storetest.Commit(t.Context(), st, "d", store.WriteOptions{}, store.SealAll, first, second)
	require.NoError(t, err)
	inSeries := func() (built bool) {
		if snapshot, err := st.Snapshot(t.Context(), "d", 0); err == nil {
			for holding, err := range snapshot.Holdings(t.Context(), t2m.FullName(), 0, 0) {
				built = err == nil && holding.Field(0, 0, 0).Series != nil
			}
		}
		return built
	}
	require.False(t, inSeries())

	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan struct{})
	go func() {
		keepUp(ctx, st, slog.Default())
		close(stopped)
	}()
	assert.Eventually(t, inSeries, 20*time.Second, 10*time.Millisecond)
	stop()
	<-stopped
}
