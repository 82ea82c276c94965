package access

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"slices"
	"strings"
	"sync/atomic"

	"isotach/fault"
)

type digest = [sha256.Size]byte

// Gate tells who is calling. Nil lets everybody do everything, which is for loopback alone.
type Gate struct {
	publicRead []string
	public     *Caller // nil if nothing is public
	callers    atomic.Pointer[map[digest]*Caller]
}

// NewGate returns a gate without tokens, at which anyone may read the datasets that match the patterns.
func NewGate(publicRead []string) (*Gate, error) {
	g := &Gate{publicRead: publicRead}
	if len(publicRead) > 0 {
		g.public = NewCaller("", Rights{Read: publicRead})
	}
	g.callers.Store(&map[digest]*Caller{})
	return g, CheckPatterns(publicRead)
}

// SetTokens replaces the tokens with those in the text of a file, unless that is faulty. Calls under way get the new
// rights too. It must not be called concurrently.
func (g *Gate) SetTokens(text []byte) error {
	tokens, err := ParseTokens(text)
	if err != nil {
		return err
	}
	before, after := *g.callers.Load(), make(map[digest]*Caller, len(tokens))
	for _, t := range tokens {
		var key digest
		_, _ = hex.Decode(key[:], []byte(t.SHA256)) // ParseTokens has checked it
		c := before[key]
		if c == nil || c.name != t.Name {
			c = &Caller{name: t.Name}
		}
		t.Read = slices.Concat(t.Read, g.publicRead)
		c.rights.Store(&t.Rights)
		after[key] = c
	}
	g.callers.Store(&after)
	for key, c := range before {
		if after[key] != c {
			c.rights.Store(nil)
		}
	}
	return nil
}

// Admit finds the caller that the value of an Authorization header stands for, which is "" if there is none.
func (g *Gate) Admit(authorization string) (*Caller, error) {
	switch {
	case g == nil:
		return nil, nil
	case authorization == "" && g.public != nil:
		return g.public, nil
	case authorization == "":
		return nil, fault.Unauthenticated.Errorf("this gateway answers only those who show a token; its operator makes one with `isotach token add`")
	}
	// The look-up need not take constant time: its timing could only leak part of a digest, not of a secret.
	secret := Secret(authorization)
	if c := (*g.callers.Load())[sha256.Sum256([]byte(secret))]; c != nil && secret != "" {
		return c, nil
	}
	return nil, fault.Unauthenticated.Errorf("this gateway does not know the token; it may have been withdrawn")
}

// Secret takes the token from the value of an Authorization header: a bearer token, or else the password, for
// browsers and database drivers. The user's name means nothing.
func Secret(authorization string) string {
	scheme, secret, _ := strings.Cut(authorization, " ")
	switch secret = strings.TrimSpace(secret); {
	case strings.EqualFold(scheme, "Bearer"):
		return secret
	case strings.EqualFold(scheme, "Basic"):
		pair, _ := base64.RawStdEncoding.DecodeString(strings.TrimRight(secret, "=")) // Arrow's Go client does not pad
		_, password, _ := strings.Cut(string(pair), ":")
		return strings.TrimSpace(password)
	}
	return ""
}
