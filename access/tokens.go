package access

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"isotach/fault"
)

// Token is an entry in the file of tokens, which holds no secret.
type Token struct {
	Name string `yaml:"name"`
	// SHA256 is the secret's digest in hexadecimal. Secrets are random, so a slow hash would add nothing.
	SHA256 string `yaml:"sha256"`
	Rights `yaml:",inline"`
}

// secretPrefix lets people and scanners recognise a secret.
const secretPrefix = "isotach_"

// NewToken makes a secret, and the entry that stands for it.
func NewToken(name string, rights Rights) (secret string, entry Token) {
	secret = secretPrefix + rand.Text()
	digest := sha256.Sum256([]byte(secret))
	return secret, Token{name, hex.EncodeToString(digest[:]), rights}
}

// maxTokenName is checked apart from tokenName, because a counted repeat in that regexp would add 5 ms to
// the start of every process.
const maxTokenName = 100

var (
	tokenName   = regexp.MustCompile(`^[\pL\pN_][\pL\pM\pN_.@-]*$`)
	namePattern = regexp.MustCompile(`^[\pL\pM\pN_.*-]+$`)
	hexDigest   = regexp.MustCompile(`^[0-9a-fA-F]{64}$`)
	anySecret   = regexp.MustCompile(secretPrefix + `[A-Z2-7]{26}`)
)

// CheckPatterns refuses a pattern that no dataset could match.
func CheckPatterns(patterns []string) error {
	for _, pattern := range patterns {
		if !namePattern.MatchString(pattern) {
			return fault.Invalid.Errorf("%q is neither a dataset's name nor a pattern such as lab_*", pattern)
		}
	}
	return nil
}

// ParseTokens reads the file of tokens: a list in YAML. An empty file admits nobody.
func ParseTokens(text []byte) ([]Token, error) {
	if anySecret.Match(text) { // before an error could quote it
		return nil, fault.Invalid.Errorf("it holds a token itself, where only its SHA-256 belongs; `isotach token add` writes entries")
	}
	var tokens []Token
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	if err := decoder.Decode(&tokens); err != nil && !errors.Is(err, io.EOF) {
		return nil, fault.Invalid.Errorf("it is not a list of entries with name, sha256, read, write and export: %w", err)
	}
	if !errors.Is(decoder.Decode(new(any)), io.EOF) {
		return nil, fault.Invalid.Errorf("more follows the list of tokens")
	}
	return tokens, checkTokens(tokens)
}

// FormatTokens is the inverse of ParseTokens.
func FormatTokens(tokens []Token) ([]byte, error) {
	if err := checkTokens(tokens); err != nil {
		return nil, err
	}
	return yaml.Marshal(tokens)
}

func checkTokens(tokens []Token) error {
	names, digests := map[string]bool{}, map[string]string{}
	for _, t := range tokens {
		digest := strings.ToLower(t.SHA256)
		switch err := CheckPatterns(slices.Concat(t.Read, t.Write)); {
		case !tokenName.MatchString(t.Name) || utf8.RuneCountInString(t.Name) > maxTokenName:
			return fault.Invalid.Errorf("%.120q cannot name a token: use up to 100 letters, digits and any of _ . @ -", t.Name)
		case names[t.Name]:
			return fault.Conflict.Errorf("there is a token named %q already", t.Name)
		case !hexDigest.MatchString(digest):
			return fault.Invalid.Errorf("token %q: sha256 takes 64 hexadecimal digits", t.Name)
		case digests[digest] != "":
			return fault.Conflict.Errorf("the tokens %q and %q have the same sha256", digests[digest], t.Name)
		case err != nil:
			return fault.Invalid.Errorf("token %q: %w", t.Name, err)
		}
		names[t.Name], digests[digest] = true, t.Name
	}
	return nil
}
