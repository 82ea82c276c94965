package bucket_test

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"isotach/store"
	"isotach/store/bucket"
	"isotach/store/storetest"
)

const key, secret = "isotach-test", "isotach-test-secret"

// start runs a server that `make test-go` has installed, on a free port of the loopback interface, and returns its address.
func start(t *testing.T, program string, arguments func(port string) []string) string {
	found, _ := filepath.Glob("../../.tools/" + program + "-*/" + program)
	if testing.Short() || len(found) == 0 && os.Getenv("CI") == "" {
		t.Skipf("it starts %s, which make test-go installs", program)
	}
	require.NotEmpty(t, found, "make test-go installs %s", program)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	address := listener.Addr().String()
	require.NoError(t, listener.Close())
	_, port, _ := net.SplitHostPort(address)
	server := exec.CommandContext(t.Context(), found[len(found)-1], arguments(port)...)
	server.Env = []string{"HOME=" + t.TempDir()}
	require.NoError(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })
	require.Eventually(t, func() bool {
		connection, err := net.Dial("tcp", address)
		return err == nil && connection.Close() == nil
	}, time.Minute, 20*time.Millisecond)
	return address
}

// s3 is a real server with the bucket "lake", whose objects are the files of a folder.
type s3 struct {
	address, folder string
	prefixes        atomic.Int64
}

func startS3(t *testing.T) *s3 {
	root := t.TempDir()
	s := &s3{folder: filepath.Join(root, "lake")}
	require.NoError(t, os.Mkdir(s.folder, 0o700))
	s.address = start(t, "versitygw", func(port string) []string {
		return []string{"--quiet", "--port", "127.0.0.1:" + port, "--access", key, "--secret", secret, "posix", root}
	})
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL": "http://" + s.address, "AWS_ENDPOINT_URL_S3": "http://" + s.address, "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_ACCESS_KEY_ID": key, "AWS_SECRET_ACCESS_KEY": secret, "AWS_SESSION_TOKEN": "", "AWS_PROFILE": "",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	} {
		t.Setenv(name, value)
	}
	return s
}

// place is an empty prefix, which can be reached directly or through a proxy.
type place struct {
	prefix, direct, proxied string
	*proxy
}

func (s *s3) place(t *testing.T) place {
	p := place{prefix: fmt.Sprint("store", s.prefixes.Add(1)), proxy: &proxy{to: s.address}}
	server := httptest.NewServer(p.proxy)
	t.Cleanup(server.Close)
	url := "s3://lake/" + p.prefix + "?region=us-east-1&endpoint="
	p.direct, p.proxied = url+"http://"+s.address, url+server.URL
	return p
}

func open(t *testing.T, url string, options store.Options) *store.Store {
	driver, err := bucket.Open(t.Context(), url)
	require.NoError(t, err)
	return storetest.OpenDriver(t, driver, options)
}

// proxy counts requests, and lets a test meddle with them.
type proxy struct {
	to string

	mutex sync.Mutex
	// meddle may call pass, which gives the server's answer. If it returns nil, the connection is cut.
	meddle func(r *http.Request, pass func() *answer) *answer
	// trips is the longest chain of requests of which each began after the one before had been answered.
	requests, trips, listings int
}

type answer struct {
	status int
	header http.Header
	body   []byte
}

func refusal(status int, code string) *answer {
	return &answer{status, http.Header{}, []byte("<Error><Code>" + code + "</Code></Error>")}
}

func (p *proxy) reset(meddle func(r *http.Request, pass func() *answer) *answer) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.meddle, p.requests, p.trips, p.listings = meddle, 0, 0, 0
}

func (p *proxy) counts() (requests, trips, listings int) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.requests, p.trips, p.listings
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.mutex.Lock()
	meddle, trip := p.meddle, p.trips+1
	if p.requests++; r.URL.Query().Has("list-type") {
		p.listings++
	}
	p.mutex.Unlock()
	if meddle == nil {
		meddle = func(_ *http.Request, pass func() *answer) *answer { return pass() }
	}
	given := meddle(r, func() *answer { return p.pass(r) })
	p.mutex.Lock()
	p.trips = max(p.trips, trip)
	p.mutex.Unlock()
	if given == nil {
		panic(http.ErrAbortHandler)
	}
	maps.Copy(w.Header(), given.header)
	w.WriteHeader(given.status)
	_, _ = w.Write(given.body)
}

func (p *proxy) pass(r *http.Request) *answer {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil
	}
	out, err := http.NewRequest(r.Method, "http://"+p.to+r.RequestURI, bytes.NewReader(body))
	if err != nil {
		return nil
	}
	out.Host, out.Header = r.Host, r.Header // they are signed
	response, err := http.DefaultTransport.RoundTrip(out)
	if err != nil {
		return nil
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(response.Body); err != nil {
		return nil
	}
	return &answer{response.StatusCode, response.Header, body}
}
