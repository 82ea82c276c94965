// Package remote fetches files, or parts of them, from web servers and buckets.
package remote

import (
	"net/url"
	"regexp"
	"strings"

	"isotach/fault"
)

var (
	scheme = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9+]+://`)
	// These go by the text, since an address that cannot be parsed may hold secrets too.
	password = regexp.MustCompile(`://[^/?#]*@`)
	secret   = regexp.MustCompile(`(?i)([?&][^=&]*(sig|token|key|secret|credential|password|auth)[^=&]*=)[^&]*`)
)

// IsAddress tells an address from the path of a file.
func IsAddress(path string) bool { return scheme.MatchString(path) }

// Redact returns an address without its secrets, for messages. It leaves the path of a file as it is.
func Redact(address string) string {
	if !IsAddress(address) {
		return address
	}
	return secret.ReplaceAllString(password.ReplaceAllString(address, "://"), "${1}...")
}

// WithoutQuery returns the part of an address that may serve as a file's name.
func WithoutQuery(address string) string {
	if IsAddress(address) {
		address, _, _ = strings.Cut(Redact(address), "?")
	}
	return address
}

func parse(address string) (*url.URL, error) {
	u, err := url.Parse(address)
	switch {
	case err != nil || u.Host == "": // the error's text could repeat a secret
		return nil, fault.Invalid.Errorf("it is not an address such as https://host/path or s3://bucket/key; a %% in it is written %%25")
	case u.Path == "" && u.RawQuery == "" || strings.HasSuffix(u.Path, "/") || strings.Contains(u.Path, "*"):
		return nil, fault.Invalid.Errorf("an address names one file, since servers are not searched: for several, write a pattern with {run}, {lead} or {member}")
	}
	return u, nil
}
