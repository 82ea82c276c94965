package main

import (
	"crypto/tls"
	"fmt"
	"net"

	"isotach/access"
	"isotach/fault"
	"isotach/web"
)

// accessFlags are those of serve that say who may connect, and how.
type accessFlags struct {
	Tokens      string   `placeholder:"FILE" help:"Ask for the tokens in this file, which 'isotach token add' writes."`
	PublicRead  []string `placeholder:"DATASET" help:"Let anyone read these datasets without a token: names, or patterns such as '*'."`
	TLSCert     string   `name:"tls-cert" and:"tls" placeholder:"FILE" help:"Encrypt Flight and HTTP with this certificate chain, in PEM."`
	TLSKey      string   `name:"tls-key" and:"tls" placeholder:"FILE" help:"The certificate's private key, in PEM."`
	Plaintext   bool     `help:"Take tokens beyond loopback without TLS, as when a proxy in front does the encrypting."`
	AllowOrigin []string `placeholder:"ORIGIN" help:"A site whose pages may read over HTTP, such as https://maps.example.org."`
}

// door is the access control and the TLS setup that accessFlags describe, with the files to reload when they change.
type door struct {
	gate  *access.Gate // nil if anyone may do anything
	tls   *tls.Config  // nil without TLS
	files []*access.Files
}

func (f *accessFlags) door() (d door, err error) {
	if err := web.CheckOrigins(f.AllowOrigin); err != nil {
		return d, fmt.Errorf("--allow-origin: %w", err)
	}
	if f.guarded() {
		if d.gate, err = access.NewGate(f.PublicRead); err != nil {
			return d, fmt.Errorf("--public-read: %w", err)
		}
	}
	var files *access.Files
	if f.Tokens != "" {
		if files, err = access.TokenFile(d.gate, f.Tokens); err != nil {
			return d, fmt.Errorf("--tokens: %w", err)
		}
		d.files = append(d.files, files)
	}
	if f.TLSCert != "" || f.TLSKey != "" {
		if d.tls, files, err = access.CertificateFiles(f.TLSCert, f.TLSKey); err != nil {
			return d, fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
		d.files = append(d.files, files)
	}
	return d, nil
}

func (f *accessFlags) guarded() bool { return f.Tokens != "" || len(f.PublicRead) > 0 }

// gdsFlag is the flag of the MICAPS listener, whose clients support neither tokens nor TLS.
const gdsFlag = "--gds"

// address resolves an address once, so that what is checked is what is bound.
func (f *accessFlags) address(flag, text string) (*net.TCPAddr, error) {
	address, err := net.ResolveTCPAddr("tcp", text)
	switch {
	case err != nil:
		return nil, fault.Invalid.Errorf("%s: an address is HOST:PORT, such as 127.0.0.1:9000: %w", flag, err)
	case flag == gdsFlag && f.Tokens != "" && len(f.PublicRead) == 0 && !f.Plaintext:
		return nil, fault.Invalid.Errorf("%s: MICAPS clients send no token, so name the datasets that they may read with --public-read", flag)
	case address.IP.IsLoopback():
	case !f.guarded():
		return nil, fault.Invalid.Errorf("%s: %q is not a loopback address, so anyone who can reach it could read, write and remove everything. "+
			"Use 127.0.0.1:%d, ask for tokens with --tokens, or let anyone read but not write with --public-read '*'", flag, text, address.Port)
	case flag != gdsFlag && f.Tokens != "" && f.TLSCert == "" && !f.Plaintext:
		return nil, fault.Invalid.Errorf("%s: %q is not a loopback address, so tokens would cross the network unencrypted. "+
			"Give --tls-cert and --tls-key, or accept that with --plaintext", flag, text)
	}
	return address, nil
}

// listener is the socket of one front.
type listener struct {
	flag, address, scheme string
	net.Listener          // nil if the front is off
}

// listen binds nothing unless every address is allowed. The caller closes those that it opens, also on failure.
func (f *accessFlags) listen(listeners ...*listener) error {
	addresses := make([]*net.TCPAddr, len(listeners))
	for i, l := range listeners {
		var err error
		if addresses[i], err = f.address(l.flag, l.address); err != nil {
			return err
		}
	}
	for i, l := range listeners {
		bound, err := net.ListenTCP("tcp", addresses[i])
		if err != nil {
			return fault.Unavailable.Errorf("%w; %s chooses another address", err, l.flag)
		}
		l.Listener = bound
	}
	return nil
}
