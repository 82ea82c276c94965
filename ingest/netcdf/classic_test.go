package netcdf

import (
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/assert"

	"isotach/fault"
)

// classicFile has three records of one variable of three shorts, which are not padded.
func classicFile() []byte {
	const x, t, v = 'x' << 24, 't' << 24, 'v' << 24
	header, _ := binary.Append([]byte("CDF\x01"), binary.BigEndian, []uint32{3, 10, 2, 1, t, 0, 1, x, 3, 0, 0, 11, 1, 1, v, 2, 0, 1, 0, 0, 3, 8, 96})
	return append(header, make([]byte, 18)...)
}

func TestEveryCutOfAClassicFileIsRefused(t *testing.T) {
	file := classicFile()
	for length := 4; length < len(file); length++ {
		assert.ErrorContains(t, checkLength(bytes.NewReader(file[:length]), int64(length)), "cut off")
	}
	assert.NoError(t, checkLength(bytes.NewReader(file), int64(len(file))))
}

func FuzzCheckLength(f *testing.F) {
	f.Add(classicFile())
	f.Fuzz(func(t *testing.T, file []byte) {
		if err := checkLength(bytes.NewReader(file), int64(len(file))); err != nil {
			assert.Equal(t, fault.Invalid, fault.KindOf(err))
		}
	})
}
