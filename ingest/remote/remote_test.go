package remote

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"isotach/fault"
	"isotach/field"
)

func TestPatterns(t *testing.T) {
	run, _ := ParseRun("2026-12-31T18")
	place := Place{Run: run, Lead: 6*field.Hour + 15*field.Minute, Member: 7, Level: field.Level{Value: 850}}
	for pattern, path := range map[string]string{
		"{run}/{run:%Hz}_{valid:%Y%j_%H%M}":       "2026123118/18z_2027001_0015",
		"f{lead:03}_{lead}_{level}_{member:02}":   "f007_7_850_07",
		"{member:0=c,p}{run:6=scda,18=scda,oper}": "pscda",
		"{member:7=,x}/{a,b}/{draft}":             "/{a,b}/{draft}",
	} {
		parsed, err := ParsePattern(pattern)
		require.NoError(t, err)
		assert.Equal(t, path, parsed.Fill(place))
	}
	for _, pattern := range []string{"{lead:3d}", "{run:YYYY}", "{member:0=c}", "{member:c=0,p}", "https://host/{step}"} {
		_, err := ParsePattern(pattern)
		assert.Equal(t, fault.Invalid, fault.KindOf(err), pattern)
	}
}

func TestAnInventory(t *testing.T) {
	const inventory = `1:0:d=2026082600:TMP:850 mb:anl:ENS=+1
2.1:100:d=2026082600:TMP:0.4 mb:45 min fcst:ENS=+12
2.2:100:d=2026082600:TMP:2 m above ground:6 hour fcst:ENS=low-res ctl
3:250:d=2026082600:APCP:surface:0-2 day acc fcst:
`
	for _, text := range []string{inventory, "\ufeff" + strings.ReplaceAll(inventory, "\n", "\r\n\r\n"), strings.TrimSpace(inventory)} {
		e, err := ParseIndex([]byte(text))
		require.NoError(t, err)
		assert.Equal(t, []Span{{0, 100}, {100, 250}, {100, 250}, {250, End}}, []Span{e[0].Span, e[1].Span, e[2].Span, e[3].Span})
		assert.Equal(t, e[0].Kind, e[1].Kind)
		assert.Equal(t, []any{0.4, field.Member(12), 45 * field.Minute, 2 * field.Day}, []any{e[1].Level.Value, *e[1].Member, *e[1].Lead, *e[3].Lead})
		assert.Equal(t, 1, e[2].Field)
		assert.Nil(t, e[2].Level)
		assert.Nil(t, e[2].Member)
	}
	for _, text := range []string{"", "<html>", "1:-5:d=2026082600:TMP:surface:anl:", `{"_offset": 5}`, `{"_offset": 5, "_length": 0}`} {
		_, err := ParseIndex([]byte(text))
		assert.Error(t, err, text)
	}
}

// download fetches from a server whose handler gets the number of each request.
func download(t *testing.T, handle func(number int32, w http.ResponseWriter, r *http.Request)) ([]byte, error) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handle(requests.Add(1), w, r) }))
	defer server.Close()
	client := NewClient(Options{Patience: 2 * time.Second})
	defer client.Close()
	file, err := client.File(t.Context(), server.URL+"/file")
	require.NoError(t, err)
	to, err := os.Create(filepath.Join(t.TempDir(), "file"))
	require.NoError(t, err)
	defer to.Close()
	if _, err := file.Download(t.Context(), to, func(int64) error { return nil }); err != nil {
		return nil, err
	}
	return os.ReadFile(to.Name())
}

func TestAPauseIsKeptAndAStallIsGivenUp(t *testing.T) {
	var refused atomic.Pointer[time.Time]
	data, err := download(t, func(number int32, w http.ResponseWriter, r *http.Request) {
		switch number {
		case 1:
			refused.Store(new(time.Now()))
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusServiceUnavailable)
		case 2:
			assert.GreaterOrEqual(t, time.Since(*refused.Load()), time.Second)
			w.Header().Set("Content-Length", "7")
			_, _ = w.Write([]byte("wea"))
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		default:
			http.ServeContent(w, r, "", time.Time{}, strings.NewReader("weather"))
		}
	})
	require.NoError(t, err)
	assert.Equal(t, "weather", string(data))
}

func TestTwoVersionsOfAFileAreNeverMixed(t *testing.T) {
	_, err := download(t, func(number int32, w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", time.Unix(1e9+int64(number), 0), bytes.NewReader(make([]byte, pieceBytes+1)))
	})
	assert.True(t, IsChanged(err), err)
}
