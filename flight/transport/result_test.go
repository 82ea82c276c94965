package transport

import (
	"bytes"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

func TestResultsAreThoseOfProtobuf(t *testing.T) {
	for i, size := range []int{3 << 20, 0, 1, 127, 128, 40_000} { // later ones meet used buffers
		body := bytes.Repeat([]byte{byte(i + 1)}, size)

		sent, err := newCodec().Marshal(ResultFrom(func(dst []byte) ([]byte, error) { return append(dst, body...), nil }))
		require.NoError(t, err)
		var result flight.Result
		require.NoError(t, proto.Unmarshal(sent.Materialize(), &result))
		sent.Free()
		assert.True(t, bytes.Equal(body, result.GetBody()), "sending %d bytes", size)

		message, err := proto.Marshal(&flight.Result{Body: body})
		require.NoError(t, err)
		message = protowire.AppendString(protowire.AppendTag(message, 2, protowire.BytesType), "a field of a later Flight")
		frames := mem.BufferSlice{mem.SliceBuffer(message[:len(message)/2]), mem.SliceBuffer(message[len(message)/2:])}
		var same bool
		take := ResultTo(func(got []byte, _ func()) { same = bytes.Equal(body, got) })
		require.NoError(t, newCodec().Unmarshal(frames, take))
		assert.True(t, same, "receiving %d bytes", size)
		assert.Error(t, newCodec().Unmarshal(mem.BufferSlice{mem.SliceBuffer(message[:len(message)-1])}, take), "cut short")
	}
}
