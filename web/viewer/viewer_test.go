package viewer

import (
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"regexp"
	"testing"

	"github.com/gofiber/fiber/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type answer struct {
	status int
	header http.Header
	body   string
}

func get(t *testing.T, path, tag string) answer {
	t.Helper()
	app := fiber.New()
	Mount(app)
	request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil)
	request.Header.Set(fiber.HeaderIfNoneMatch, tag)
	response, err := app.Test(request, -1)
	require.NoError(t, err)
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	return answer{response.StatusCode, response.Header, string(body)}
}

func TestEverythingThatThePageLoadsIsServed(t *testing.T) {
	page := get(t, "/", "")
	require.Equal(t, http.StatusOK, page.status)
	assert.Contains(t, page.header.Get(fiber.HeaderContentSecurityPolicy), "default-src 'none'")

	links := regexp.MustCompile(`(?:src|<link [^>]*href)="([^"]+)"`).FindAllStringSubmatch(page.body, -1)
	require.NotEmpty(t, links)
	for _, link := range links {
		assert.Equal(t, http.StatusOK, get(t, "/"+link[1], "").status, link[1])
	}
}

func TestAnUnchangedFileIsNotSentAgain(t *testing.T) {
	script := get(t, "/viewer/main.js", "")
	assert.Contains(t, script.header.Get(fiber.HeaderContentType), "javascript")
	assert.Equal(t, http.StatusNotModified, get(t, "/viewer/main.js", script.header.Get(fiber.HeaderETag)).status)
}

func TestEveryLibraryComesWithItsLicence(t *testing.T) {
	libraries, err := fs.ReadDir(files, "third_party")
	require.NoError(t, err)
	for _, library := range libraries {
		assert.Contains(t, get(t, "/viewer/third_party/"+library.Name()+"/LICENSE", "").body, "Copyright", library.Name())
	}
}
