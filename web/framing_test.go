package web

import (
	"bufio"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"net/http"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	longCSV = ens + "/read?variables=t2m&format=csv"
	longEDR = "/edr/collections/ens.isobaric/cube?bbox=-40,-30,80,60"
)

func readAnswer(t *testing.T, answers *bufio.Reader, method string) (*http.Response, []byte) {
	t.Helper()
	response, err := http.ReadResponse(answers, &http.Request{Method: method})
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, response.StatusCode, "%.200s", body)
	return response, body
}

func TestTheAnswerToAHeadEndsWithItsHeader(t *testing.T) {
	g := start(t)
	want := g.get(onePoint)
	for _, path := range []string{longCSV, longEDR, ens + "/events", onePoint} {
		answers := g.dial("HEAD %s HTTP/1.1\r\nHost: localhost\r\n\r\nGET %s HTTP/1.1\r\nHost: localhost\r\n\r\n", path, onePoint)
		head, _ := readAnswer(t, answers, http.MethodHead)
		assert.NotZero(t, head.ContentLength, path)
		_, body := readAnswer(t, answers, http.MethodGet)
		assert.Equal(t, want, body, path)
	}
}

func TestLongAnswersComeInLargeChunks(t *testing.T) {
	g := start(t)
	for _, encoding := range []string{"identity", "gzip"} {
		sent, err := io.ReadAll(g.dial("GET %s HTTP/1.1\r\nHost: localhost\r\nAccept-Encoding: %s\r\nConnection: close\r\n\r\n", longCSV, encoding))
		require.NoError(t, err)
		_, chunks, _ := strings.Cut(string(sent), "\r\n\r\n")
		var sizes []int
		for chunks != "0\r\n\r\n" {
			line, rest, _ := strings.Cut(chunks, "\r\n")
			size, err := strconv.ParseInt(line, 16, 32)
			require.NoError(t, err)
			sizes, chunks = append(sizes, int(size)), rest[size+2:]
		}
		require.Greater(t, len(sizes), 1, encoding)
		assert.GreaterOrEqual(t, slices.Min(sizes[:len(sizes)-1]), chunkBytes, encoding)
	}
}

func TestHTTP10GetsNoChunks(t *testing.T) {
	g := start(t)
	for _, path := range []string{longCSV, longEDR} {
		sent, err := io.ReadAll(g.dial("GET %s HTTP/1.0\r\nHost: localhost\r\nConnection: keep-alive\r\n\r\n", path))
		require.NoError(t, err)
		header, body, _ := strings.Cut(string(sent), "\r\n\r\n")
		assert.NotContains(t, header, "Transfer-Encoding")
		assert.Contains(t, header, "Connection: close")
		assert.True(t, body == string(g.get(path)), path)
	}
}

func TestHTTP10LearnsOfAnAnswerThatBreaksOff(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // so that the last read comes after the first rows
	g := start(t)
	const path = ens + "/read?variables=t&run=all&format=csv"
	g.get(path) // the catalogue is cached from here on
	var reads, allowed atomic.Int64
	allowed.Store(1 << 30)
	g.driver.beforeRead.Store(new(func(context.Context) error {
		if reads.Add(1) > allowed.Load() {
			return errors.New("the disk has gone")
		}
		return nil
	}))
	g.get(path)
	allowed.Store(2*reads.Load() - 1)
	sent, err := io.ReadAll(g.dial("GET %s HTTP/1.0\r\nHost: localhost\r\n\r\n", path))
	assert.ErrorIs(t, err, syscall.ECONNRESET)
	assert.Regexp(t, "^HTTP/1.1 200", string(sent[:min(len(sent), 20)]))
}

func TestLargeEDRAnswersAreCompressed(t *testing.T) {
	g := start(t)
	response, body := g.send(longEDR, "", "Accept-Encoding", "gzip")
	require.Equal(t, "gzip", response.Header.Get("Content-Encoding"))
	unzipped, err := gzip.NewReader(strings.NewReader(string(body)))
	require.NoError(t, err)
	text, err := io.ReadAll(unzipped)
	require.NoError(t, err)
	_, plain := g.send(longEDR, "", "Accept-Encoding", "identity")
	assert.Greater(t, len(plain), 3*len(body))
	assert.True(t, string(plain) == string(text))
}
