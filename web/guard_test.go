package web

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"isotach/access"
	"isotach/internal/admission"
)

// A route that is added is held to this too.
func TestEveryRouteChecksItsCaller(t *testing.T) {
	outsider, token := access.NewToken("outsider", access.Rights{Write: []string{"other"}})
	insider, another := access.NewToken("insider", access.Rights{Read: []string{"ens"}})
	text, err := access.FormatTokens([]access.Token{token, another})
	require.NoError(t, err)
	gate, err := access.NewGate(nil)
	require.NoError(t, err)
	require.NoError(t, gate.SetTokens(text))
	g := startWith(t, Options{Gate: gate})

	fill := strings.NewReplacer(":dataset/*", "ens/t2m/c/0/0/0/0/0", ":dataset", "ens", ":collection", "ens.surface", ":instance", "2027-01-01T00:00:00Z",
		":query", "position?coords=POINT(0%200)", ":z/:x/:y.png", "0/0/0.png?variables=t2m&member=0&lead=0", "/read", "/read?variables=t2m",
		"/axes", "/axes?variables=t2m", "/legend", "/legend?variables=t2m&member=0&lead=0")
	for _, route := range g.routes() {
		if route.Method != http.MethodGet || slices.Contains([]string{"/healthz", "/readyz", "/", "/docs"}, route.Path) ||
			strings.HasPrefix(route.Path, "/viewer/") {
			continue
		}
		path := fill.Replace(route.Path)
		response, _ := g.send(path, "")
		assert.Equal(t, http.StatusUnauthorized, response.StatusCode, path)
		assert.Contains(t, response.Header.Get("WWW-Authenticate"), "Basic", path)

		if !strings.HasSuffix(path, "/events") {
			g.send(path, "", "Authorization", "Bearer "+insider) // to fill the caches
		}
		response, body := g.send(path, "", "Authorization", "Bearer "+outsider)
		if strings.Contains(route.Path, ":") {
			assert.Equal(t, http.StatusForbidden, response.StatusCode, "%s: %s", path, body)
		} else if strings.HasSuffix(path, "/collections") || strings.HasSuffix(path, "/datasets") {
			assert.Equal(t, http.StatusOK, response.StatusCode, path)
			assert.NotRegexp(t, `\bens\b`, string(body), path)
		}
	}
	g.get("/healthz")
	g.get("/readyz")
	g.get("/") // where a user signs in
	response, _ := g.send(onePoint, "", "Authorization", "Bearer "+insider, "Host", "weather.example.org")
	assert.Equal(t, http.StatusOK, response.StatusCode, "a proxy in front keeps its own name")
}

func TestWhatOtherSitesMayCause(t *testing.T) {
	const friend, stranger = "https://maps.example.org", "https://example.org"
	g := start(t, friend)
	for _, c := range []struct {
		status  int
		headers []string
	}{
		{200, []string{"Sec-Fetch-Site", "same-origin"}},
		{200, []string{"Origin", g.url}},
		{200, []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document"}},
		{200, []string{"Sec-Fetch-Site", "cross-site", "Origin", friend}},
		{200, []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "image", "Referer", friend + "/map"}},
		{200, []string{"Host", "maps.example.org"}},
		{403, []string{"Origin", stranger}},
		{403, []string{"Origin", "null", "Referer", friend}},
		{403, []string{"Sec-Fetch-Site", "same-site", "Origin", "http://127.0.0.1:1"}},
		{403, []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "image"}},
		{403, []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "iframe", "Referer", friend + ".example.com/"}},
	} {
		response, _ := g.send(onePoint, "", c.headers...)
		assert.Equal(t, c.status, response.StatusCode, c.headers)
	}
}

// dial sends the start of a request by hand.
func (g *gateway) dial(format string, arguments ...any) *bufio.Reader {
	connection, err := net.Dial("tcp", strings.TrimPrefix(g.url, "http://"))
	require.NoError(g, err)
	g.Cleanup(func() { connection.Close() })
	require.NoError(g, connection.SetDeadline(time.Now().Add(time.Minute)))
	_, err = fmt.Fprintf(connection, format, arguments...)
	require.NoError(g, err)
	return bufio.NewReader(connection)
}

func TestABodyThatIsRefusedIsNotRead(t *testing.T) {
	g := start(t)
	for header, status := range map[string]int{"Origin: https://example.org": 403, "Accept: */*": 413} {
		// What follows the first kilobytes must not pass for another request.
		answers := g.dial("POST %s/read HTTP/1.1\r\nHost: localhost\r\n%s\r\nContent-Length: %d\r\n\r\n%9000s", ens, header, maxBodyBytes+1, "")
		response, err := http.ReadResponse(answers, nil)
		require.NoError(t, err)
		response.Body.Close()
		assert.Equal(t, status, response.StatusCode)
		assert.True(t, response.Close)
	}
}

func TestAStalledClientDoesNotHoldUpOthers(t *testing.T) {
	if testing.Short() {
		t.Skip("a stall takes five seconds to count as one")
	}
	budget := admission.NewBudget(16 << 20)
	g := startWith(t, Options{Budget: budget})
	const large = ens + "/read?variables=a=t,b=t,c=t,d=t&run=all&shape=values" // more than sockets hold, and half the budget
	_, err := g.dial("GET %s HTTP/1.1\r\nHost: localhost\r\n\r\n", large).Peek(1)
	require.NoError(t, err)
	g.get(onePoint)
	assert.Zero(t, budget.Usage().HangUps)
	g.get(large)
	assert.EqualValues(t, 1, budget.Usage().HangUps)
	assert.Eventually(t, func() bool { return budget.Usage().Used == 0 }, 20*time.Second, time.Millisecond)
}
