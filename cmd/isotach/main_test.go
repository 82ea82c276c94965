package main

import (
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"isotach/fault"
	"isotach/query"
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
		if key, _, _ := strings.Cut(member.Tag.Get("json"), ","); key != "-" {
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
