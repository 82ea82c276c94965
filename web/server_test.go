package web

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"reflect"
	"regexp"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"isotach/fault"
	"isotach/field"
	"isotach/query"
	"isotach/query/catalog"
	"isotach/store"
	"isotach/store/storetest"
)

const onePoint = ens + "/read?variables=t2m&points=10,20&lead=6h&member=1"

func (g *gateway) addRun(run field.Time) {
	storetest.Write(g, g.store, "ens", store.WriteOptions{}, sloped(g.T, t2m, field.Key{Run: run}))
}

func TestGetAndPostGiveTheStoredValue(t *testing.T) {
	g := start(t)
	want := `[{"run":"2027-01-01T12:00:00Z","member":1,"lead_hours":6,"valid_time":"2027-01-01T18:00:00Z","point":0,"lat":10,"lon":20,"t2m":269}]`
	assert.JSONEq(t, want, string(g.get(onePoint+"&level=")))
	_, posted := g.send(ens+"/read", `{"variables": "t2m", "points": [[10, 20]], "lead": 6, "member": 1}`)
	assert.JSONEq(t, want, string(posted))

	array := decode[struct {
		Shape   []int
		Dims    []string
		Columns []struct{ Name, Units, Values any }
	}](t, g.get(ens+"/read?variables=t2m&points=10,20;80,0&lead=6h&ensemble=mean,max&shape=array"))
	assert.Equal(t, []int{2}, array.Shape)
	assert.Equal(t, []string{"point"}, array.Dims)
	assert.Equal(t, "[{t2m_mean K [269 <nil>]} {t2m_max K [270 <nil>]}]", fmt.Sprint(array.Columns))
}

func TestErrorsNameTheKey(t *testing.T) {
	g := start(t)
	for path, want := range map[string]string{
		"/v1/datasets/nothing/runs":                               "404 not_found dataset",
		"/v1/nothing":                                             "404 not_found ",
		ens + "/read?variables=t2m&lead=7h":                       "404 not_found lead",
		ens + "/read?variables=t2m&leed=6h":                       "400 invalid leed",
		ens + "/read?variables=t2m&format=xml":                    "400 invalid format",
		ens + "/read?variables=t2m&format=csv&format=json":        "400 invalid format",
		ens + "/read?variables=t2m&format=csv&shape=array":        "400 invalid shape",
		ens + "/runs?lead=6h":                                     "400 invalid lead",
		ens + "/neighbours?variable=t&level=500&lead=6":           "404 not_found lead",
		ens + "/neighbours":                                       "400 invalid variable",
		ens + "/tiles/1/2/0.png?variables=t2m":                    "400 invalid x",
		ens + "/tiles/0/0/0.png?variables=t2m&lead=6":             "400 invalid member",
		ens + "/tiles/0/0/0.png?variables=t2m&ensemble=mean,std":  "400 invalid ensemble",
		ens + "/legend?variables=t2m&lead=6&member=0&min=9&max=3": "400 invalid min",
		ens + "/legend?variables=t2m&lead=6&member=0&palette=jet": "400 invalid palette",
		ens + "/events?after=soon":                                "400 invalid after",
	} {
		response, body := g.send(path, "")
		f := decode[failure](t, body)
		assert.Contains(t, fmt.Sprint(response.StatusCode, " ", f.Kind, " ", f.Key), want, "%s: %s", path, body)
		assert.Empty(t, response.Header.Get("ETag"), path)
	}
}

func TestTooMuchForAFormatIsRefusedUnread(t *testing.T) {
	g := start(t)
	var columns []string
	for i := range 30 {
		columns = append(columns, fmt.Sprintf("t%d=t", i+10))
	}
	path := ens + "/read?run=all&variables=" + strings.Join(columns, ",")
	g.get(strings.Replace(path, "read", "axes", 1)) // the catalogue is now cached
	g.driver.beforeRead.Store(new(func(context.Context) error { return fault.Corrupt.Errorf("a tile was read") }))
	response, body := g.send(path, "")
	assert.Equal(t, http.StatusRequestEntityTooLarge, response.StatusCode)
	assert.Contains(t, decode[failure](t, body).Error, "format=parquet")
}

func TestAFailureNeverLooksLikeAWholeAnswer(t *testing.T) {
	// On one thread, tiles are read in the order of the answer, so the last read comes after the first rows.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	g := start(t)
	var reads, allowed atomic.Int64
	g.driver.beforeRead.Store(new(func(context.Context) error {
		if reads.Add(1) > allowed.Load() {
			return fault.Corrupt.Errorf("damaged")
		}
		return nil
	}))
	const path = ens + "/read?variables=t&run=all&format="
	allowed.Store(1 << 30)
	g.get(path + "arrow") // the catalogue is now cached
	reads.Store(0)
	g.get(path + "arrow")
	allowed.Store(reads.Load() - 1)
	for _, format := range []string{"json", "csv", "arrow"} {
		for _, encoding := range []string{"identity", "gzip"} {
			reads.Store(0)
			response, err := g.open(t.Context(), path+format, "", "Accept-Encoding", encoding)
			require.NoError(t, err)
			require.Equal(t, http.StatusOK, response.StatusCode, "the failure is meant to come after the status")
			_, err = io.Copy(io.Discard, response.Body)
			assert.ErrorIs(t, err, io.ErrUnexpectedEOF, "%s, %s", format, encoding)
			response.Body.Close()
		}
	}
	allowed.Store(0)
	response, body := g.send(path+"parquet&download=true", "")
	assert.Equal(t, http.StatusInternalServerError, response.StatusCode)
	assert.Equal(t, fault.Corrupt, decode[failure](t, body).Kind)
	assert.Empty(t, response.Header.Get("Content-Disposition"))
}

func TestAClientThatLeavesStopsItsQuery(t *testing.T) {
	g := start(t)
	for _, path := range []string{onePoint, ens + "/tiles/0/0/0.png?variables=t2m&lead=0&member=0"} {
		g.driver.beforeRead.Store(nil)
		g.get(path)
		ctx, leave := context.WithCancel(t.Context())
		stopped, stop := context.WithCancel(t.Context())
		g.driver.beforeRead.Store(new(func(query context.Context) error {
			leave()
			<-query.Done()
			stop()
			return query.Err()
		}))
		_, err := g.open(ctx, path, "")
		require.ErrorIs(t, err, context.Canceled)
		select {
		case <-stopped.Done():
		case <-time.After(20 * time.Second):
			t.Fatal("the query goes on:", path)
		}
	}
}

func TestAConnectionOutlivesSlowRequests(t *testing.T) {
	g := start(t)
	want := g.get(onePoint)
	g.driver.beforeRead.Store(new(func(context.Context) error {
		time.Sleep(3 * watchAfter)
		return nil
	}))
	ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{GotConn: func(c httptrace.GotConnInfo) { assert.True(t, c.Reused) }})
	for range 3 {
		response, err := g.open(ctx, onePoint, "")
		require.NoError(t, err)
		got, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestETagsHoldUntilACommit(t *testing.T) {
	g := start(t)
	tags := map[string]string{}
	for _, path := range []string{"/v1/datasets", ens, ens + "/fields", ens + "/latest", ens + "/axes?variables=t2m&run=newest",
		ens + "/read?variables=t2m&points=0,0&run=newest", ens + "/tiles/0/0/0.png?variables=t2m&lead=0&member=0"} {
		response, _ := g.send(path, "")
		tags[path] = response.Header.Get("ETag")
		response, body := g.send(path, "", "If-None-Match", tags[path])
		assert.Equal(t, http.StatusNotModified, response.StatusCode, path)
		assert.Empty(t, body)
	}
	storetest.Write(t, g.store, "ens", store.WriteOptions{}, sloped(t, t2m, field.Key{Run: secondRun, Step: field.Step{Lead: field.Day}}))
	for path, tag := range tags {
		response, _ := g.send(path, "", "If-None-Match", tag)
		assert.Equal(t, http.StatusOK, response.StatusCode, path)
	}
}

func TestTextIsCompressedOnlyIfAsked(t *testing.T) {
	g := start(t)
	for _, path := range []string{ens + "/fields", ens + "/read?variables=t2m&lead=0&format=csv"} { // held, and streamed
		response, plain := g.send(path, "", "Accept-Encoding", "gzip;q=0, identity")
		assert.Empty(t, response.Header.Get("Content-Encoding"))
		response, unpacked := g.send(path, "")
		assert.True(t, response.Uncompressed, path)
		assert.Equal(t, "Accept-Encoding", response.Header.Get("Vary"))
		assert.Equal(t, plain, unpacked)
	}
}

func TestPagesElsewhereCannotRead(t *testing.T) {
	const friend = "https://maps.example.org"
	closed, open := start(t), start(t, friend)
	for host, status := range map[string]int{
		"localhost:1": 200, "[::1]:8080": 200, "127.0.0.1": 200, "example.org": 403, "localhost.example.org": 403, "127.0.0.1.example.org:80": 403,
	} {
		for _, path := range []string{"/v1", "/edr", "/v1/datasets"} {
			response, _ := closed.send(path, "", "Host", host, "X-Forwarded-Host", "localhost")
			assert.Equal(t, status, response.StatusCode, host+path)
		}
	}
	allowed := func(g *gateway, origin string) string {
		response, _ := g.send(onePoint, "", "Origin", origin)
		return response.Header.Get("Access-Control-Allow-Origin")
	}
	assert.Empty(t, allowed(closed, friend))
	assert.Empty(t, allowed(open, "https://example.org"))
	assert.Equal(t, friend, allowed(open, friend))

	assert.NoError(t, CheckOrigins([]string{friend, "http://localhost:3000"}))
	for _, origin := range []string{"*", "null", "example.org", friend + "/", "https://*.example.org"} {
		assert.Error(t, CheckOrigins([]string{origin}), origin)
	}
}

func TestNeighboursStepOverGaps(t *testing.T) {
	g := start(t)
	g.addRun(firstRun + 3600) // it has no t
	around := func(parameters string) (positions []string) {
		n := decode[catalog.Neighbours](t, g.get(ens+"/neighbours?variable=t&"+parameters))
		for _, p := range []*catalog.Position{n.Field, n.EarlierLead, n.LaterLead, n.EarlierRun, n.LaterRun, n.Up, n.Down} {
			if positions = append(positions, "-"); p != nil {
				positions[len(positions)-1] = fmt.Sprintf("%dz+%g@%s", p.Run.Hour(), p.LeadHours, *p.Level)
			}
		}
		return positions
	}
	assert.Equal(t, []string{"12z+0@850", "-", "12z+6@850", "0z+0@850", "-", "12z+0@500", "-"}, around(""))
	assert.Equal(t, []string{"0z+0@500", "-", "0z+12@500", "-", "12z+0@500", "0z+0@250", "0z+0@850"}, around("run=2027010100&level=500&member=2"))
	assert.Equal(t, []string{"12z+6@250", "12z+0@250", "12z+12@250", "0z+6@250", "-", "-", "12z+6@850"}, around("level=250&lead=6h"))
}

func TestEventsTellOfNewRunsAndResume(t *testing.T) {
	g := start(t)
	subscribe := func(headers ...string) *bufio.Reader {
		response, err := g.open(t.Context(), ens+"/events", "", headers...)
		require.NoError(t, err)
		t.Cleanup(func() { response.Body.Close() })
		return bufio.NewReader(response.Body)
	}
	until := func(events *bufio.Reader, last string) (text string) {
		for !strings.HasSuffix(text, last) {
			line, err := events.ReadString('\n')
			require.NoError(t, err, text)
			text += line
		}
		return text
	}
	live := subscribe()
	until(live, "id: 1\n\n")
	g.addRun(secondRun + 3600)
	news := until(live, "id: 2\n\n")
	assert.Contains(t, news, fmt.Sprintf(`data: {"commit":2,"run":%d,"kind":"grew","fields":1}`, secondRun+3600))
	assert.Equal(t, "id: 1\n\n"+news, until(subscribe("Last-Event-ID", "1"), "id: 2\n\n"))

	require.NoError(t, g.stop())
	_, err := io.ReadAll(live)
	assert.NoError(t, err, "a stop ends the stream, and does not have to cut it")
}

func TestOpenAPIHasEveryPathAndKey(t *testing.T) {
	g := start(t)
	document := decode[struct {
		Paths map[string]struct {
			Get struct{ Parameters []struct{ Name string } }
		}
		Components struct {
			Schemas map[string]struct{ Properties map[string]any }
		}
	}](t, g.get("/openapi.json"))
	for _, route := range g.routes() {
		if strings.HasPrefix(route.Path, "/v1") {
			path := regexp.MustCompile(`:(\w+)`).ReplaceAllString(strings.Replace(route.Path, ":dataset", ":name", 1), "{$1}")
			assert.Contains(t, document.Paths, path)
		}
	}
	for member := range reflect.TypeFor[query.Request]().Fields() {
		key, _, _ := strings.Cut(member.Tag.Get("json"), ",")
		if key == "" || key == "-" {
			continue
		}
		assert.Contains(t, document.Components.Schemas["Request"].Properties, key)
		assert.Contains(t, document.Paths["/v1/datasets/{name}/read"].Get.Parameters, struct{ Name string }{key})
	}
}
