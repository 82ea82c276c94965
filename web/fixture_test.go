package web

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gofiber/fiber/v2"
	"github.com/stretchr/testify/require"

	"isotach/field"
	"isotach/grid"
	"isotach/query"
	"isotach/store"
	"isotach/store/local"
	"isotach/store/storetest"
)

const (
	firstRun  field.Time = 1798761600 // 2027-01-01T00
	secondRun            = firstRun + 12*3600
	ens                  = "/v1/datasets/ens"
)

var (
	t2m  = field.Variable{Name: "t2m", Units: "K", LevelType: "height", SingleLevel: true, Statistic: field.Instant}
	temp = field.Variable{Name: "t", Units: "K", LevelType: "isobaric", LevelUnits: "hPa", Statistic: field.Instant}
)

// hookedDriver lets a test delay or fail the reads of a real store.
type hookedDriver struct {
	store.Driver
	beforeRead atomic.Pointer[func(context.Context) error]
}

func (d *hookedDriver) Read(ctx context.Context, dataset string, id store.ObjectID, indexes []int64, into [][]byte) error {
	if hook := d.beforeRead.Load(); hook != nil {
		if err := (*hook)(ctx); err != nil {
			return err
		}
	}
	return d.Driver.Read(ctx, dataset, id, indexes, into)
}

type gateway struct {
	*testing.T
	url    string
	store  *store.Store
	driver *hookedDriver
	client *http.Client
	stop   func() error
}

// slope is linear in latitude and longitude, so that interpolation has a known answer.
func slope(lat, lon float64, key field.Key) float64 {
	return 260 + lat/4 + lon/8 + float64(key.Member) + key.Lead.Hours()/2 - key.Level.Value/50
}

// sloped returns a field from 60 N to 30 S and from 40 W to 80 E, at one degree.
func sloped(t *testing.T, v field.Variable, key field.Key) storetest.Field {
	var lats, lons []float64
	for lat := 60.0; lat >= -30; lat-- {
		lats = append(lats, lat)
	}
	for lon := -40.0; lon <= 80; lon++ {
		lons = append(lons, lon)
	}
	g, err := grid.Rectilinear(lats, lons)
	require.NoError(t, err)
	f := storetest.Field{Header: field.Header{Variable: v, Key: key}, Grid: g}
	for _, lat := range lats {
		for _, lon := range lons {
			f.Values = append(f.Values, float32(slope(lat, lon, key)))
		}
	}
	return f
}

// start serves the dataset ens: two runs of three members and three leads. At 500 hPa it lacks the lead 6h.
func start(t *testing.T, origins ...string) *gateway { return startWith(t, Options{Origins: origins}) }

func startWith(t *testing.T, options Options) *gateway {
	options.Log, options.Drain = slog.New(slog.DiscardHandler), time.Second
	folder, err := local.Open(t.TempDir())
	require.NoError(t, err)
	g := &gateway{T: t, driver: &hookedDriver{Driver: folder}, client: &http.Client{Transport: &http.Transport{}, Timeout: time.Minute}}
	g.store = storetest.OpenDriver(t, g.driver, store.Options{CacheBytes: -1})
	var fields []storetest.Field
	for _, run := range []field.Time{firstRun, secondRun} {
		for i := range 9 {
			key := field.Key{Run: run, Member: field.Member(i / 3), Step: field.Step{Lead: field.Seconds(i%3) * 6 * field.Hour}}
			fields = append(fields, sloped(t, t2m, key))
			for _, level := range []float64{250, 500, 850} {
				if key.Level.Value = level; level != 500 || i%3 != 1 {
					fields = append(fields, sloped(t, temp, key))
				}
			}
		}
	}
	storetest.Write(t, g.store, "ens", store.WriteOptions{Layouts: store.Layouts{Map: true}}, fields...)

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error, 1)
	go func() {
		served <- Serve(ctx, listener, g.store, query.New(g.store), options)
	}()
	g.url, g.stop = "http://"+listener.Addr().String(), sync.OnceValue(func() error {
		cancel()
		return <-served
	})
	t.Cleanup(func() {
		g.client.CloseIdleConnections()
		require.NoError(t, g.stop())
	})
	return g
}

// routes lists all that a gateway serves.
func (g *gateway) routes() []fiber.Route {
	s := &server{store: g.store, front: mainFront}
	app := s.guardedApp()
	s.mount(app)
	return app.GetRoutes(true)
}

// open sends a GET, or a POST if there is a body. Headers are pairs of names and values.
func (g *gateway) open(ctx context.Context, path, body string, headers ...string) (*http.Response, error) {
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(ctx, method, g.url+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	return g.client.Do(request)
}

func (g *gateway) send(path, body string, headers ...string) (*http.Response, []byte) {
	g.Helper()
	response, err := g.open(g.Context(), path, body, headers...)
	require.NoError(g, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	require.NoError(g, err)
	return response, answer
}

func (g *gateway) get(path string) []byte {
	g.Helper()
	response, body := g.send(path, "")
	require.Equal(g, http.StatusOK, response.StatusCode, "%s: %s", path, body)
	return body
}

func decode[T any](t *testing.T, body []byte) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal(body, &value), "%.300s", body)
	return value
}
