package access

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"isotach/fault"
)

const rereadInterval = time.Second

// Files keeps a gateway in step with its tokens or its certificate. It compares contents, so it does not matter
// whether a file is edited, replaced, or swapped behind a link as Kubernetes does.
type Files struct {
	paths []string
	load  func(contents [][]byte) error
	last  [][]byte
}

// TokenFile reads a file of tokens into a gate.
func TokenFile(g *Gate, path string) (*Files, error) {
	f := &Files{paths: []string{path}, load: func(contents [][]byte) error { return g.SetTokens(contents[0]) }}
	_, err := f.reread()
	return f, err
}

// CertificateFiles reads a chain and its key in PEM, and returns a server's configuration that follows them.
func CertificateFiles(chain, key string) (*tls.Config, *Files, error) {
	var current atomic.Pointer[tls.Certificate]
	f := &Files{paths: []string{chain, key}, load: func(contents [][]byte) error {
		certificate, err := tls.X509KeyPair(contents[0], contents[1])
		if err == nil {
			current.Store(&certificate)
		}
		return err
	}}
	_, err := f.reread()
	return &tls.Config{
		MinVersion:     tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return current.Load(), nil },
	}, f, err
}

func (f *Files) String() string { return strings.Join(f.paths, " and ") }

func (f *Files) reread() (changed bool, err error) {
	contents := make([][]byte, len(f.paths))
	for i, path := range f.paths {
		if contents[i], err = os.ReadFile(path); err != nil {
			return false, fault.Invalid.Errorf("%w", err)
		}
	}
	if slices.EqualFunc(contents, f.last, bytes.Equal) {
		return false, nil
	}
	if err := f.load(contents); err != nil {
		return false, fault.Invalid.Errorf("%s: %w", f, err)
	}
	f.last = contents
	return true, nil
}

// Follow takes up changes until ctx ends. While the files are faulty or gone, what they last said holds.
func (f *Files) Follow(ctx context.Context, log *slog.Logger) {
	reported := fmt.Sprint(nil)
	for ticks := time.Tick(rereadInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		changed, err := f.reread()
		if changed {
			log.Info("reloaded", "file", f.String())
		} else if err != nil && err.Error() != reported {
			log.Error("could not reload, so the last good version holds", "error", err)
		}
		reported = fmt.Sprint(err)
	}
}
