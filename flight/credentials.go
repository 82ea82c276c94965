package flight

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"strconv"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"isotach/fault"
	"isotach/flight/internal/protocol"
)

// Credentials are what a client shows to gateways, and whom it trusts.
type Credentials struct {
	Token string
	// Roots are the authorities that may vouch for a gateway at grpc+tls://. Nil means the system's.
	Roots *x509.CertPool
}

// Target returns the host and port of a gateway's URL, and the options that reach it with these credentials.
func (c Credentials) Target(url string) (address string, options []grpc.DialOption, err error) {
	if strings.Contains(url, "@") {
		return "", nil, fault.Invalid.Errorf("a gateway's address holds no user or password: give the token by itself")
	}
	address, secure := strings.CutPrefix(url, "grpc+tls://")
	address = strings.TrimSuffix(strings.TrimPrefix(strings.TrimPrefix(address, "grpc://"), "grpc+tcp://"), "/")
	_, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	token, security := strings.TrimSpace(c.Token), insecure.NewCredentials()
	switch {
	case err != nil:
		return "", nil, fault.Invalid.Errorf("%q is not the address of a gateway: write it like grpc://%s", url, DefaultAddress)
	case strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return "", nil, fault.Invalid.Errorf("the token has a space or another character that no token has")
	case secure:
		security = credentials.NewTLS(&tls.Config{RootCAs: c.Roots, MinVersion: tls.VersionTLS12})
	case c.Roots != nil:
		return "", nil, fault.Invalid.Errorf("an authority to trust is given, but %s is not encrypted: write grpc+tls://%s", url, address)
	}
	options = append(options, grpc.WithTransportCredentials(security))
	if token != "" {
		options = append(options, grpc.WithPerRPCCredentials(bearer{protocol.AuthorizationHeader: "Bearer " + token}))
	}
	return address, options, nil
}

// bearer is the headers of every call.
type bearer map[string]string

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return b, nil
}

func (bearer) RequireTransportSecurity() bool { return false }
