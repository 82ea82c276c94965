package bucket_test

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/stretchr/testify/require"

	"isotach/fault"
	"isotach/field"
	"isotach/internal/buckets"
	"isotach/store"
	"isotach/store/bucket"
	"isotach/store/storetest"
)

func TestS3(t *testing.T) {
	server := startS3(t)
	t.Run("Suite", func(t *testing.T) {
		storetest.Suite(t, func(t *testing.T) storetest.Connect {
			url := server.place(t).direct
			return func() (store.Driver, error) { return bucket.Open(t.Context(), url) }
		})
	})
	for name, test := range map[string]func(*testing.T, place){
		"Trips":              testTrips,
		"Backtest":           testBacktest,
		"CommitDuringAPause": testCommitDuringAPause,
		"SharedMisses":       testSharedMisses,
		"SlowRequest":        testSlowRequest,
		"DiskCache":          testDiskCache,
		"NoListings":         testNoListings,
		"FailingProxy":       testFailingProxy,
		"CutOffWriters":      testCutOffWriters,
		"Throttled":          testThrottled,
		"IgnoredConditions":  testIgnoredConditions,
		"Secrets":            testSecrets,
		"WebServer":          func(t *testing.T, p place) { testWebServer(t, p, server.folder) },
		"Gathering":          func(t *testing.T, p place) { testGathering(t, p, server.folder) },
		"DamagedPrimer":      func(t *testing.T, p place) { testDamagedPrimer(t, p, server.folder) },
	} {
		t.Run(name, func(t *testing.T) { test(t, server.place(t)) })
	}
}

func TestGoogleCloudStorage(t *testing.T) {
	data := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(data, "lake"), 0o700))
	address := start(t, "fake-gcs-server", func(port string) []string {
		return []string{"-scheme=http", "-host=127.0.0.1", "-port=" + port, "-public-host=127.0.0.1:" + port, "-backend=memory", "-log-level=error", "-data=" + data}
	})
	t.Setenv("STORAGE_EMULATOR_HOST", address) // with it, no credentials are looked for
	runSuite(t, func(prefix string) string { return "gs://lake/" + prefix })
}

// TestAzure needs an emulator. docs/buckets.md has the steps.
func TestAzure(t *testing.T) {
	url := os.Getenv("ISOTACH_TEST_AZURE")
	if url == "" {
		t.Skip("ISOTACH_TEST_AZURE names no container")
	}
	require.NotEmpty(t, os.Getenv("AZURE_STORAGE_KEY"), "without it, other credentials would be looked for")
	opened, err := buckets.Open(t.Context(), url)
	require.NoError(t, err)
	var inner *container.Client
	require.True(t, opened.Blob.As(&inner))
	_, _ = inner.Create(t.Context(), nil) // it may exist
	require.NoError(t, opened.Close())
	runSuite(t, func(prefix string) string { return strings.Replace(url, "?", "/"+prefix+"?", 1) })
}

func runSuite(t *testing.T, urlOf func(prefix string) string) {
	storetest.Suite(t, func(t *testing.T) storetest.Connect {
		url := urlOf(fmt.Sprint("store", time.Now().UnixNano()))
		return func() (store.Driver, error) { return bucket.Open(t.Context(), url) }
	})
}

// run returns the fields of a small run, counted in hours.
func run(t *testing.T, number, leads int) (fields []storetest.Field) {
	g := storetest.Grid(t, 20, 30)
	for lead := range field.Seconds(leads) {
		key := field.Key{Run: field.Time(number * 3600), Member: field.NoMember, Step: field.Step{Lead: lead * field.Hour}}
		fields = append(fields, storetest.Sample(g, storetest.Surface("t2m", "K"), key, 0))
	}
	return fields
}

func testNoListings(t *testing.T, p place) {
	p.reset(func(r *http.Request, pass func() *answer) *answer {
		// This is how Amazon answers one who may not list.
		if given := pass(); given.status != http.StatusNotFound || r.Method != http.MethodGet || strings.Contains(r.URL.Path, "settings") {
			return given
		}
		return refusal(http.StatusForbidden, "AccessDenied")
	})
	writer := open(t, p.proxied, store.Options{})
	fields := slices.Concat(run(t, 0, 4), run(t, 1, 4))
	storetest.Write(t, writer, "gfs", store.WriteOptions{}, fields[:4]...)
	storetest.Write(t, writer, "gfs", store.WriteOptions{}, fields[4:]...)

	reader := open(t, p.proxied+"&read_only=true", store.Options{})
	storetest.RequireHolds(t, reader, "gfs", fields...)
	_, err := reader.Snapshot(t.Context(), "gsf", 0)
	require.Equal(t, fault.NotFound, fault.KindOf(err))
	require.ErrorContains(t, err, "the store has gfs")
	_, _, listings := p.counts()
	require.Zero(t, listings)
}

func testWebServer(t *testing.T, p place, folder string) {
	fields := run(t, 0, 4)
	storetest.Write(t, open(t, p.direct, store.Options{}), "gfs", store.WriteOptions{}, fields...)
	server := httptest.NewServer(http.FileServer(http.Dir(folder)))
	defer server.Close()

	st := open(t, server.URL+"/"+p.prefix, store.Options{})
	storetest.RequireHolds(t, st, "gfs", fields...)
	names, err := st.Datasets(t.Context())
	require.NoError(t, err)
	require.Equal(t, []string{"gfs"}, names)
	_, err = storetest.Commit(t.Context(), st, "gfs", store.WriteOptions{}, store.SealAll, run(t, 1, 1)...)
	require.ErrorContains(t, err, "reading alone")

	driver, err := bucket.Open(t.Context(), server.URL+"/elsewhere?signature=hidden")
	require.NoError(t, err)
	_, err = store.Open(t.Context(), driver, store.Options{})
	require.ErrorContains(t, err, "there is no store in "+server.URL+"/elsewhere")
	require.NotContains(t, err.Error(), "hidden")
}

// testFailingProxy spoils every fifth request, in each way in turn.
func testFailingProxy(t *testing.T, p place) {
	var requests atomic.Int64
	p.reset(func(_ *http.Request, pass func() *answer) *answer {
		switch requests.Add(1) % 25 {
		case 0:
			return nil
		case 5:
			pass()
			return nil
		case 10:
			return refusal(http.StatusServiceUnavailable, "SlowDown")
		case 15:
			pass()
			return refusal(http.StatusInternalServerError, "InternalError")
		case 20:
			given := pass()
			given.body = given.body[:len(given.body)/2]
			return given
		}
		return pass()
	})
	st, fields := open(t, p.proxied, store.Options{}), run(t, 0, 4)
	receipt := storetest.Write(t, st, "gfs", store.WriteOptions{}, fields...)
	require.EqualValues(t, 1, receipt.Commit)
	require.Equal(t, len(fields), receipt.Added)
	storetest.RequireHolds(t, open(t, p.proxied, store.Options{}), "gfs", fields...)
	require.Greater(t, requests.Load(), int64(25))
}

// testCutOffWriters refuses all of a writer's requests from the nth onwards, as if it had been killed there.
func testCutOffWriters(t *testing.T, p place) {
	held := run(t, 0, 3)
	storetest.Write(t, open(t, p.direct, store.Options{}), "gfs", store.WriteOptions{}, held...)
	unacknowledged := 0
	for n := 1; ; n++ {
		p.reset(nil)
		writer, fields := open(t, p.proxied, store.Options{}), run(t, n, 3)
		var requests atomic.Int64
		p.reset(func(_ *http.Request, pass func() *answer) *answer {
			if count := requests.Add(1); count < int64(n) {
				return pass()
			} else if count == int64(n) {
				pass()
			}
			return refusal(http.StatusForbidden, "InvalidAccessKeyId")
		})
		_, err := storetest.Commit(t.Context(), writer, "gfs", store.WriteOptions{}, store.SealAll, fields...)

		reader := open(t, p.direct, store.Options{})
		s, failure := reader.Snapshot(t.Context(), "gfs", 0)
		require.NoError(t, failure)
		if landed := s.Totals().Fields > len(held); landed || err == nil {
			held = append(held, fields...)
			if err != nil {
				unacknowledged++
			}
		}
		storetest.RequireHolds(t, reader, "gfs", held...)
		if requests.Load() < int64(n) {
			break
		}
	}
	require.Positive(t, unacknowledged)
}

func testThrottled(t *testing.T, p place) {
	st := open(t, p.proxied, store.Options{})
	p.reset(func(*http.Request, func() *answer) *answer { return refusal(http.StatusServiceUnavailable, "SlowDown") })
	_, err := st.Snapshot(t.Context(), "gfs", 0)
	require.Equal(t, fault.Unavailable, fault.KindOf(err))
	require.ErrorContains(t, err, "throttling")
}

func testIgnoredConditions(t *testing.T, p place) {
	for _, condition := range []string{"If-None-Match", "If-Match"} {
		p.reset(func(r *http.Request, pass func() *answer) *answer {
			if r.Header.Get(condition) != "" {
				return &answer{http.StatusOK, http.Header{"Etag": {`"1"`}}, nil}
			}
			return pass()
		})
		driver, err := bucket.Open(t.Context(), p.proxied)
		require.NoError(t, err)
		_, err = store.Open(t.Context(), driver, store.Options{})
		require.Equal(t, fault.Unsupported, fault.KindOf(err))
		require.ErrorContains(t, err, "("+condition+")")
	}
}

func testSecrets(t *testing.T, p place) {
	t.Setenv("AWS_SECRET_ACCESS_KEY", "a-wrong-secret")
	for url, cause := range map[string]string{p.direct: "refuses these credentials", "s3://key:a-wrong-secret@lake/a": "keys do not go in the URL"} {
		driver, err := bucket.Open(t.Context(), url)
		if err == nil {
			_, err = store.Open(t.Context(), driver, store.Options{})
		}
		require.ErrorContains(t, err, cause)
		require.NotContains(t, err.Error(), "a-wrong-secret")
	}
}

func testGathering(t *testing.T, p place, folder string) {
	st, fields := open(t, p.direct, store.Options{}), run(t, 0, 12)
	for _, f := range fields[1:] {
		_, err := storetest.Commit(t.Context(), st, "gfs", store.WriteOptions{}, store.SealNone, f)
		require.NoError(t, err)
	}
	storetest.Write(t, st, "gfs", store.WriteOptions{}, fields[0])
	_, err := st.Purge(t.Context(), "gfs")
	require.NoError(t, err)

	storetest.RequireHolds(t, open(t, p.direct, store.Options{}), "gfs", fields...)
	objects, err := filepath.Glob(filepath.Join(folder, p.prefix, "data", "*", "*.tiles"))
	require.NoError(t, err)
	// The maps, the segment, and with their twins the catalogues that have the grid, the runs and the fields.
	require.LessOrEqual(t, len(objects), 8)
}

func testDamagedPrimer(t *testing.T, p place, folder string) {
	fields := run(t, 0, 4)
	storetest.Write(t, open(t, p.direct, store.Options{}), "gfs", store.WriteOptions{}, fields...)
	primers, err := filepath.Glob(filepath.Join(folder, p.prefix, "records", "primers", "*"))
	require.NoError(t, err)
	require.Len(t, primers, 1)
	content, err := os.ReadFile(primers[0])
	content[len(content)-20] ^= 1
	require.NoError(t, cmp.Or(err, os.WriteFile(primers[0], content, 0o600)))

	st := open(t, p.direct, store.Options{})
	storetest.RequireHolds(t, st, "gfs", fields...)
	storetest.Write(t, st, "gfs", store.WriteOptions{}, run(t, 1, 1)...)
}
