package cassandra

import (
	"testing"

	"github.com/stretchr/testify/require"

	"isotach/fault"
)

func TestLocations(t *testing.T) {
	t.Setenv(PasswordVariable, "from the environment")
	for url, want := range map[string]struct {
		shown, user, password string
		tls                   bool
	}{
		"cassandra://a/ks":                          {shown: "cassandra://a:9042/ks"},
		" Cassandra://a:1, b.c,[::1]/Weather/\r\n":  {shown: "cassandra://a:1,b.c:9042,[::1]:9042/weather"},
		"cassandra://a/ks?tls=true&dc=east":         {shown: "cassandra://a:9042/ks", tls: true},
		"cassandra://a/ks?ca=/etc/ca.pem":           {shown: "cassandra://a:9042/ks", tls: true},
		"cassandra://me@a/ks":                       {"cassandra://a:9042/ks", "me", "from the environment", true},
		"cassandra://me:p@s/s?w:o#rd%25@a/ks?tls=0": {"cassandra://a:9042/ks", "me", "p@s/s?w:o#rd%", false},
	} {
		require.True(t, IsURL(url))
		l, err := parseLocation(url)
		require.NoError(t, err, url)
		require.Equal(t, []any{want.shown, want.user, want.password, want.tls}, []any{l.String(), l.user, l.password, l.tls != nil}, url)
	}
	require.False(t, IsURL("cassandra-data"))
}

func TestBadLocationsKeepTheirSecrets(t *testing.T) {
	t.Setenv(PasswordVariable, "")
	for url, words := range map[string]string{
		"cassandra:/me:hunter2@a/ks":           "is named cassandra://",
		"cassandra://me:hunter2%@a/ks":         "%25",
		"cassandra://me:hunter2/ks":            "host 1",
		"cassandra://me:hunter2@a,,b/ks":       "host 2",
		"cassandra://me:hunter2@a":             "needs a keyspace",
		"cassandra://me:hunter2@a/my-weather":  "needs a keyspace",
		`cassandra://a/ks";DROP KEYSPACE x`:    "needs a keyspace",
		"cassandra://a/ks?password=hunter2":    "the options",
		"cassandra://a/ks?tls=maybe":           "the options",
		"cassandra://a/ks?tls=false&ca=ca.pem": "tls=false",
		"cassandra://me@a/ks":                  PasswordVariable,
	} {
		_, err := parseLocation(url)
		requireFault(t, fault.Invalid, words, err)
		require.NotContains(t, err.Error(), "hunter2")
	}
	for url, want := range map[string]string{
		"cassandra://me:hun@ter2?@a,b/ks?dc=east": "cassandra://a,b/ks",
		"casandra://a/ks?password=hunter2":        "casandra://a/ks",
		"my@folder?":                              "my@folder?",
	} {
		require.Equal(t, want, Redact(url))
	}
}

func TestReplication(t *testing.T) {
	require.Equal(t, `{'class': 'NetworkTopologyStrategy', 'east': 3, 'o''hare': 1}`, replication(map[string]int{"east": 12, "o'hare": 1}))
}
