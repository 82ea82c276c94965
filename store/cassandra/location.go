package cassandra

import (
	"cmp"
	"crypto/tls"
	"net"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"isotach/fault"
)

// PasswordVariable names the environment variable that holds the password, if the URL does not.
const PasswordVariable = "ISOTACH_CASSANDRA_PASSWORD"

const (
	scheme = "cassandra://"
	form   = scheme + "[USER@]HOST[:PORT][,HOST...]/KEYSPACE[?OPTIONS]"
)

// IsURL reports whether a store's location is meant as Cassandra's, even if it is malformed.
func IsURL(text string) bool {
	return strings.HasPrefix(strings.ToLower(strings.TrimSpace(text)), "cassandra:")
}

// Redact returns a store's location without the parts in which a URL may hold a secret.
func Redact(text string) string {
	before, rest, isURL := strings.Cut(text, "://")
	if !isURL {
		return text
	}
	rest, _, _ = strings.Cut(rest[strings.LastIndex(rest, "@")+1:], "?")
	return before + "://" + rest
}

// location is a parsed URL.
type location struct {
	hosts          []string
	keyspace       string
	user, password string
	datacenter     string
	tls            *gocql.SslOptions
}

func (l location) String() string { return scheme + strings.Join(l.hosts, ",") + "/" + l.keyspace }

var (
	keyspaceName = regexp.MustCompile(`^[A-Za-z]\w{0,47}$`)
	hostAndPort  = regexp.MustCompile(`^([\w.-]+|\[[[:xdigit:]:.]+\])(:\d{1,5})?$`)
)

// parseLocation does without url.Parse, which takes no list of hosts. Its errors quote nothing of the
// text, as any part of a malformed URL may be the password.
func parseLocation(text string) (l location, err error) {
	text = strings.TrimSpace(text)
	if !strings.HasPrefix(strings.ToLower(text), scheme) {
		return l, fault.Invalid.Errorf("a store on Cassandra is named %s", form)
	}
	rest := text[len(scheme):]
	if at := strings.LastIndex(rest, "@"); at >= 0 {
		user, password, _ := strings.Cut(rest[:at], ":")
		if l.user, err = url.PathUnescape(user); err == nil {
			l.password, err = url.PathUnescape(password)
		}
		if err != nil {
			return l, fault.Invalid.Errorf("in the user or the password of a Cassandra URL, write %% as %%25")
		}
		l.password, rest = cmp.Or(l.password, os.Getenv(PasswordVariable)), rest[at+1:]
	}
	rest, options, _ := strings.Cut(rest, "?")
	hosts, keyspace, _ := strings.Cut(strings.TrimSuffix(rest, "/"), "/")
	for i, host := range strings.Split(hosts, ",") {
		if host = strings.TrimSpace(host); !hostAndPort.MatchString(host) {
			return l, fault.Invalid.Errorf("host %d of the Cassandra URL is not HOST or HOST:PORT; the form is %s", i+1, form)
		}
		if _, _, err := net.SplitHostPort(host); err != nil {
			host += ":9042"
		}
		l.hosts = append(l.hosts, host)
	}
	if !keyspaceName.MatchString(keyspace) {
		return l, fault.Invalid.Errorf("the Cassandra URL needs a keyspace of up to 48 letters, digits and underscores, the first a letter; the form is %s", form)
	}
	l.keyspace = strings.ToLower(keyspace) // as in CQL
	return l, l.parseOptions(options)
}

func (l *location) parseOptions(text string) error {
	options, err := url.ParseQuery(text)
	take := func(name string) string {
		defer options.Del(name)
		return options.Get(name)
	}
	l.datacenter = take("dc")
	secure := gocql.SslOptions{
		Config: &tls.Config{MinVersion: tls.VersionTLS12}, CaPath: take("ca"), CertPath: take("cert"), KeyPath: take("key"),
	}
	hasFiles := secure.CaPath+secure.CertPath+secure.KeyPath != ""
	// A password travels in the clear only if that is asked for.
	encrypt, unclear := strconv.ParseBool(cmp.Or(take("tls"), strconv.FormatBool(l.user != "" || hasFiles)))
	switch {
	case err != nil, unclear != nil, len(options) > 0:
		return fault.Invalid.Errorf("the options of a Cassandra URL are dc=NAME, tls=true or false, ca=FILE, cert=FILE and key=FILE, joined by &")
	case hasFiles && !encrypt:
		return fault.Invalid.Errorf("the Cassandra URL names certificates, but has tls=false")
	case l.user != "" && l.password == "":
		return fault.Invalid.Errorf("the Cassandra URL names a user, but there is no password: set %s", PasswordVariable)
	case encrypt:
		l.tls = &secure
	}
	return nil
}
