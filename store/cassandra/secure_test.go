package cassandra

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"isotach/fault"
	"isotach/store"
)

// selfSigned writes a certificate for 127.0.0.1 to one file, and its key followed by it to another.
func selfSigned(t *testing.T) (certificate, withKey string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: rand.Text()}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	require.NoError(t, err)
	secret, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	public := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})
	certificate, withKey = filepath.Join(t.TempDir(), "certificate.pem"), filepath.Join(t.TempDir(), "key.pem")
	require.NoError(t, os.WriteFile(certificate, public, 0o600))
	require.NoError(t, os.WriteFile(withKey, append(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: secret}), public...), 0o600))
	return certificate, withKey
}

func TestPasswordsAndTLS(t *testing.T) {
	node, nodeKey := selfSigned(t)
	client, clientKey := selfSigned(t)
	c := startNodes(t, 1, fmt.Sprintf(`CASSANDRA_SETTINGS=
authenticator: PasswordAuthenticator
authorizer: CassandraAuthorizer
client_encryption_options:
  enabled: true
  optional: false
  require_client_auth: true
  ssl_context_factory:
    class_name: org.apache.cassandra.security.PEMBasedSslContextFactory
  keystore: %s
  truststore: %s`, nodeKey, client))
	ctx, secure := t.Context(), fmt.Sprintf("?ca=%s&cert=%s&key=%s", node, client, clientKey)
	url := func(user, options string) string { return "cassandra://" + user + c.Address(1) + "/secure" + options }

	// The node makes its first user a moment after it has started.
	eventually(t, func() error {
		d, err := Open(ctx, url("cassandra:cassandra@", secure))
		if err != nil {
			return err
		}
		return d.Close()
	})
	admin, id := openDriver(t, url("cassandra:cassandra@", secure)), store.ObjectID{Write: 1}
	want := putObject(t, admin, "gfs", id, 1, 100_000)
	require.NoError(t, admin.define(ctx, "CREATE ROLE IF NOT EXISTS reader WITH LOGIN = true AND PASSWORD = 'hunter2/@'"))
	require.NoError(t, admin.define(ctx, "GRANT SELECT ON KEYSPACE secure TO reader"))

	t.Setenv(PasswordVariable, "hunter2/@")
	reader, got := openDriver(t, url("reader@", secure)), make([][]byte, 1)
	require.NoError(t, reader.Read(ctx, "gfs", id, []int64{0}, got))
	require.Equal(t, want, got)
	_, err := reader.Swap(ctx, "table", "key", nil, []byte("a"))
	requireFault(t, fault.Invalid, "no MODIFY permission", err)

	for wrong, words := range map[string]string{
		url("reader:hunter2@", secure): "refuses the user or the password",
		url("", secure):                "needs a user",
		url("reader@", ""):             "ca=FILE",
		url("reader@", "?ca="+client):  "ca=FILE",
		url("reader@", "?ca=missing"):  "missing",
		url("reader@", "?ca="+node):    "cannot connect",
		url("reader@", "?tls=false"):   "cannot connect",
	} {
		_, err := Open(ctx, wrong)
		require.ErrorContains(t, err, words, wrong)
		require.NotContains(t, err.Error(), "hunter2")
	}
}
