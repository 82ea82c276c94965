package access

import (
	"context"
	"encoding/base64"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"isotach/fault"
)

func textOf(t testing.TB, tokens ...Token) []byte {
	text, err := FormatTokens(tokens)
	require.NoError(t, err)
	return text
}

func gateWith(t testing.TB, public []string, tokens ...Token) *Gate {
	g, err := NewGate(public)
	require.NoError(t, err)
	require.NoError(t, g.SetTokens(textOf(t, tokens...)))
	return g
}

func admitted(t *testing.T, g *Gate, authorization string) context.Context {
	c, err := g.Admit(authorization)
	require.NoError(t, err)
	return With(t.Context(), c)
}

func TestRightsFollowPatterns(t *testing.T) {
	secret, token := NewToken("lab", Rights{Read: []string{"gfs", "*.daily"}, Write: []string{"lab_*"}})
	g := gateWith(t, []string{"open"}, token)
	lab, public := admitted(t, g, "Bearer "+secret), admitted(t, g, "")
	all := func() []string {
		return []string{"GFS", "era.daily", "eraxdaily", "gfs", "gfs2", "lab", "lab_", "lab_风", "open", "xlab_1"}
	}
	assert.Equal(t, []string{"era.daily", "gfs", "lab_", "lab_风", "open"}, Readable(lab, all()))
	assert.Equal(t, []string{"open"}, Readable(public, all()))
	assert.Equal(t, all(), Readable(t.Context(), all()))

	assert.NoError(t, CheckWrite(lab, "lab_1"))
	for _, err := range []error{CheckWrite(lab, "gfs"), CheckWrite(lab, "open"), CheckWrite(lab, "lab_/../gfs"), CheckExport(lab)} {
		assert.Equal(t, fault.Forbidden, fault.KindOf(err))
	}
	for _, err := range []error{CheckRead(public, "gfs"), CheckWrite(public, "open"), CheckExport(public)} {
		assert.Equal(t, fault.Unauthenticated, fault.KindOf(err))
	}
}

func TestHowATokenMayBeShown(t *testing.T) {
	secret, token := NewToken("a", Rights{})
	g := gateWith(t, []string{"*"}, token)
	pair := []byte("me:" + secret)
	for _, shown := range []string{
		"Bearer " + secret, "bearer  " + secret + " ", "Basic " + base64.StdEncoding.EncodeToString(pair), "Basic " + base64.RawStdEncoding.EncodeToString(pair),
	} {
		assert.Equal(t, "a", CallerOf(admitted(t, g, shown)).Name(), shown)
	}
	// A wrong token does not pass for none, or its holder would wonder where the datasets are.
	for _, shown := range []string{secret, "Bearer " + secret + "A", "Bearer " + token.SHA256, "Bearer ", "Basic " + secret, "Digest " + secret} {
		_, err := g.Admit(shown)
		require.Equal(t, fault.Unauthenticated, fault.KindOf(err), shown)
		assert.NotContains(t, err.Error(), secret)
	}
	_, err := gateWith(t, nil, token).Admit("")
	assert.Equal(t, fault.Unauthenticated, fault.KindOf(err))
}

func TestTheDigestOfNothingIsNoToken(t *testing.T) {
	// As from `printf %s "$UNSET" | sha256sum`.
	g := gateWith(t, nil, Token{Name: "a", SHA256: "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"})
	_, err := g.Admit("Bearer ")
	assert.Equal(t, fault.Unauthenticated, fault.KindOf(err))
}

func TestAChangeReachesCallsUnderWay(t *testing.T) {
	path := filepath.Join(t.TempDir(), "tokens.yaml")
	secret, token := NewToken("a", Rights{Read: []string{"one"}})
	require.NoError(t, os.WriteFile(path, textOf(t, token), 0o600))
	g := gateWith(t, nil)
	files, err := TokenFile(g, path)
	require.NoError(t, err)
	rewrite := func(text []byte) error {
		require.NoError(t, os.WriteFile(path, text, 0o600))
		_, err := files.reread()
		return err
	}
	call := admitted(t, g, "Bearer "+secret)

	token.Read = []string{"two"}
	require.NoError(t, rewrite(textOf(t, token)))
	assert.Equal(t, []string{"two"}, Readable(call, []string{"one", "two"}))
	require.Error(t, rewrite([]byte("- title: a")))
	require.NoError(t, CheckRead(call, "two"))
	require.NoError(t, rewrite(textOf(t)))
	assert.ErrorContains(t, CheckRead(call, "two"), "withdrawn")
	_, err = g.Admit("Bearer " + secret)
	assert.Error(t, err)
}

func TestTokenFilesAsPeopleSaveThem(t *testing.T) {
	secret, token := NewToken("a", Rights{Read: []string{"*"}})
	clean := string(textOf(t, token))
	for _, text := range []string{
		"\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), "# ours\n---\n" + clean + "\n\n",
		`[{"name": "a", "sha256": "` + token.SHA256 + `", "read": ["*"]}]`,
	} {
		tokens, err := ParseTokens([]byte(text))
		require.NoError(t, err, text)
		assert.Equal(t, []Token{token}, tokens)
	}
	for text, cause := range map[string]string{
		clean + clean:                                       `named "a" already`,
		clean + "---\n" + clean:                             "more follows",
		strings.Replace(clean, "read", "reads", 1):          "field reads not found",
		strings.Replace(clean, "*", "gfs, ens", 1):          `"gfs, ens" is neither`,
		strings.Replace(clean, token.SHA256, "abc", 1):      "64 hexadecimal",
		"- " + secret:                                       "holds a token itself",
		clean + strings.Replace(clean, ": a\n", ": b\n", 1): "same sha256",
	} {
		_, err := ParseTokens([]byte(text))
		require.ErrorContains(t, err, cause)
		assert.NotContains(t, err.Error(), secret)
	}
}
