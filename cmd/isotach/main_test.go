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
		if key, _, _ := strings.Cut(member.Tag.Get("json"), ","); member.IsExported() {
			keys = append(keys, key)
		}
	}
	assert.ElementsMatch(t, keys, flags)
}

func TestWhatItTakesToListenBeyondLoopback(t *testing.T) {
	tokens, public := "tokens.yaml", []string{"*"}
	for name, c := range map[string]struct {
		flags accessFlags
		// These are part of the refusal, or empty if there is none.
		beyond, gds, gdsBeyond string
	}{
		"nothing":           {accessFlags{}, "--tokens", "", "--public-read"},
		"TLS alone":         {accessFlags{TLSCert: "chain.pem"}, "--tokens", "", "--public-read"},
		"plaintext alone":   {accessFlags{Plaintext: true}, "--tokens", "", "--public-read"},
		"public":            {accessFlags{PublicRead: public}, "", "", ""},
		"tokens":            {accessFlags{Tokens: tokens}, "--tls-cert", "--public-read", "--public-read"},
		"tokens and public": {accessFlags{Tokens: tokens, PublicRead: public}, "--tls-cert", "", ""},
		"tokens and TLS":    {accessFlags{Tokens: tokens, TLSCert: "chain.pem"}, "", "--public-read", "--public-read"},
		"tokens, plaintext": {accessFlags{Tokens: tokens, Plaintext: true}, "", "", ""},
	} {
		check := func(flag, refusal string, addresses ...string) {
			for _, address := range addresses {
				if _, err := c.flags.address(flag, address); refusal == "" {
					assert.NoError(t, err, "%s: %s %s", name, flag, address)
				} else {
					assert.Equal(t, fault.Invalid, fault.KindOf(err), "%s: %s %s", name, flag, address)
					assert.ErrorContains(t, err, refusal, name)
				}
			}
		}
		loopback, beyond := []string{"127.0.0.1:8815", "127.8.0.1:0", "[::1]:8815"}, []string{"", ":8815", "0.0.0.0:8815", "[::]:8815", "192.0.2.1:8815"}
		check("--flight", "", loopback...)
		check("--flight", c.beyond, beyond...)
		check(gdsFlag, c.gds, loopback...)
		check(gdsFlag, c.gdsBeyond, beyond...)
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
