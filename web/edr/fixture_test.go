package edr_test

import (
	"encoding/json"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"isotach/field"
	"isotach/grid"
	"isotach/query"
	"isotach/store"
	"isotach/store/storetest"
	"isotach/web"
)

const (
	firstRun  field.Time = 1798761600 // 2027-01-01T00:00:00Z
	secondRun            = firstRun + 24*3600
)

var (
	t2m  = field.Variable{Name: "t2m", LongName: "2 metre temperature", Units: "K", LevelType: "height", SingleLevel: true, Statistic: field.Instant}
	rain = field.Variable{Name: "tp", Units: "mm", LevelType: "surface", SingleLevel: true, Statistic: field.Sum}
	temp = field.Variable{Name: "t", Units: "K", LevelType: "isobaric", LevelUnits: "hPa", Statistic: field.Instant}
)

// sloped returns a field from 0 to 4 E and from 53 to 50 N, at one degree. Its values are base + lon + 10 * (lat - 50).
func sloped(t *testing.T, v field.Variable, key field.Key, base float64) storetest.Field {
	lats, lons := []float64{53, 52, 51, 50}, []float64{0, 1, 2, 3, 4}
	g, err := grid.Rectilinear(lats, lons)
	require.NoError(t, err)
	f := storetest.Field{Header: field.Header{Variable: v, Key: key}, Grid: g}
	for _, lat := range lats {
		for _, lon := range lons {
			f.Values = append(f.Values, float32(base+lon+10*(lat-50)))
		}
	}
	return f
}

func at(run field.Time, hours int) field.Key {
	return field.Key{Run: run, Member: field.NoMember, Step: field.Step{Lead: field.Seconds(hours) * field.Hour}}
}

type gateway struct {
	store *store.Store
	url   string
}

// start serves three datasets, whose fields have these bases:
//
//	det   t2m  100 * hours of lead, at 0, 6 and 12 h of the second run; -100 at 0 h of the first
//	      tp   hours of lead, as a total since the start of the second run
//	      t    1000 * hPa + 100 * hours of lead, at 500, 700 and 850 hPa of the second run
//	ens   t2m  100 * member, for the members 0 to 2
//	past  t2m  0 and 100, on the days of the two runs; it is an analysis
func start(t *testing.T) gateway {
	st := storetest.OpenFolder(t, storetest.QuickFolder(t), store.Options{})
	det := []storetest.Field{sloped(t, t2m, at(firstRun, 0), -100)}
	var ens []storetest.Field
	for i, hours := range []int{0, 6, 12} {
		key := at(secondRun, hours)
		det = append(det, sloped(t, t2m, key, float64(100*hours)))
		for _, level := range []float64{500, 700, 850} {
			onLevel := key
			onLevel.Level.Value = level
			det = append(det, sloped(t, temp, onLevel, 1000*level+float64(100*hours)))
		}
		if key.Period = key.Lead; hours > 0 {
			det = append(det, sloped(t, rain, key, float64(hours)))
		}
		ens = append(ens, sloped(t, t2m, field.Key{Run: firstRun, Member: field.Member(i)}, float64(100*i)))
	}
	storetest.Write(t, st, "det", store.WriteOptions{}, det...)
	storetest.Write(t, st, "ens", store.WriteOptions{}, ens...)
	storetest.Write(t, st, "past", store.WriteOptions{Analysis: true}, sloped(t, t2m, at(firstRun, 0), 0), sloped(t, t2m, at(secondRun, 0), 100))

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	served := make(chan error, 1)
	go func() {
		served <- web.Serve(t.Context(), listener, st, query.New(st), web.Options{Log: slog.New(slog.DiscardHandler)})
	}()
	t.Cleanup(func() { assert.NoError(t, <-served) })
	return gateway{st, "http://" + listener.Addr().String() + "/edr"}
}

// send asks for a path below /edr/collections, or below /edr if the path starts with a slash. Spaces need no escape.
func (g gateway) send(t *testing.T, path string) (*http.Response, gjson.Result) {
	t.Helper()
	if !strings.HasPrefix(path, "/") {
		path = "/collections/" + path
	}
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, g.url+strings.ReplaceAll(path, " ", "%20"), nil)
	require.NoError(t, err)
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.True(t, len(body) == 0 || json.Valid(body), "%s: %.300s", path, body)
	return response, gjson.ParseBytes(body)
}

// members maps the gjson path of a part of a document to the JSON that is expected there, or to "" if it must be absent.
type members map[string]string

func (g gateway) check(t *testing.T, path string, want members) {
	t.Helper()
	response, document := g.send(t, path)
	if !assert.Equal(t, http.StatusOK, response.StatusCode, "%s: %s", path, document.Raw) {
		return
	}
	for member, text := range want {
		if got := document.Get(member).Raw; text == "" {
			assert.Empty(t, got, "%s of %s", member, path)
		} else {
			assert.JSONEq(t, text, got, "%s of %s", member, path)
		}
	}
}
