package gds

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"strconv"
	"testing"

	"github.com/gofiber/fiber/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"

	"isotach/query"
	"isotach/store"
	"isotach/store/storetest"
	"isotach/web"
)

// parse gives a message's fields as text.
func parse(t *testing.T, message []byte) map[protowire.Number]string {
	fields := map[protowire.Number]string{}
	for len(message) > 0 {
		number, kind, tagSize := protowire.ConsumeTag(message)
		_, _, size := protowire.ConsumeField(message)
		require.Positive(t, size)
		if value, _ := protowire.ConsumeVarint(message[tagSize:]); kind == protowire.VarintType {
			fields[number] = strconv.FormatUint(value, 10)
		} else {
			fields[number], _ = protowire.ConsumeString(message[tagSize:])
		}
		message = message[size:]
	}
	return fields
}

func TestProtocol(t *testing.T) {
	st, image := storetest.Open(t), storetest.Noise(3<<20)
	_, err := storetest.Fill(t.Context(), st, "FY4A", store.WriteOptions{}, func(piece *store.Piece) error {
		return piece.AddFile(t.Context(), store.File{Path: "C012", Time: 1798761600, Name: "云图.AWX"}, bytes.NewReader(image))
	})
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		ended <- web.ServeOther(ctx, listener, st, "gds", web.Options{}, func(router fiber.Router) { Mount(router, st, query.New(st)) })
	}()
	defer func() {
		stop()
		assert.NoError(t, <-ended)
	}()
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	ask := func(status int, parameters string) []byte {
		answer, err := client.Get("http://" + listener.Addr().String() + "/DataService?requestType=" + parameters)
		require.NoError(t, err)
		defer answer.Body.Close()
		body, err := io.ReadAll(answer.Body)
		require.NoError(t, err)
		require.Equal(t, status, answer.StatusCode, parameters)
		return body
	}

	type fields = map[protowire.Number]string
	const name = "%E4%BA%91%E5%9B%BE.AWX"
	for parameters, want := range map[string]fields{
		"getData&directory=/FY4A//C012/&filter=&fileName=" + name: {3: string(image)},
		"getLatestData&directory=FY4A/C012&filter=%2A.AWX":        {3: "云图.AWX", 4: string(image)},
		"getLatestDataName&directory=FY4A/C012&filter=*.AWX":      {3: "云图.AWX"},
		"getLatestDataName&directory=FY4A/C012&filter=*.024":      {3: ""},
		"getFileInfo&directory=FY4A/C012&fileName=" + name:        {3: "1", 4: "3145728"},
		"getFileInfo&directory=FY4A&fileName=C012":                {},
		"getFileList":                     {3: "\n\x04FY4A\x12\x01D"},
		"getFileList&directory=FY4A/C012": {3: "\n\x0a云图.AWX\x12\x073145728"},
		"getFileList&directory=nowhere":   {},
	} {
		assert.True(t, assert.ObjectsAreEqual(want, parse(t, ask(http.StatusOK, parameters))), parameters)
	}
	for _, kind := range []string{"getData", "getLatestData", "getFileInfo"} {
		assert.Equal(t, "1", parse(t, ask(http.StatusOK, kind+"&directory=FY4A/../%FF&fileName=x"))[errorCodeField], kind)
	}
	assert.Contains(t, string(ask(http.StatusBadRequest, "putData")), "getFileList")
	assert.Contains(t, string(ask(http.StatusBadRequest, "getLatestDataName&filter=%5B")), "*.024")
}
