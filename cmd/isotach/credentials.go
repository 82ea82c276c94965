package main

import (
	"crypto/x509"
	"os"

	"isotach/fault"
	"isotach/flight"
)

// credentialFlags go with --server.
type credentialFlags struct {
	Token string `placeholder:"TOKEN" help:"The token to show to the gateway. Other users of this machine can see a flag, so prefer the variable."`
	TLSCA string `name:"tls-ca" placeholder:"FILE" help:"The certificates, in PEM, to trust at grpc+tls:// in place of the system's."`
}

func (f credentialFlags) credentials() (flight.Credentials, error) {
	c := flight.Credentials{Token: f.Token}
	if f.TLSCA == "" {
		return c, nil
	}
	text, err := os.ReadFile(f.TLSCA)
	if err != nil {
		return c, fault.Invalid.Errorf("--tls-ca: %w", err)
	}
	if c.Roots = x509.NewCertPool(); !c.Roots.AppendCertsFromPEM(text) {
		return c, fault.Invalid.Errorf("--tls-ca: %s holds no certificate in PEM", f.TLSCA)
	}
	return c, nil
}
