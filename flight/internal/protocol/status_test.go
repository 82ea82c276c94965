package protocol

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"isotach/fault"
)

func TestKindKeyAndMessageSurviveAStatus(t *testing.T) {
	for kind, code := range statusCodes {
		for _, key := range []string{"", "lead"} {
			sent := kind.Keyf(key, "100%% wrong [isotach:corrupt]\nin two lines")
			assert.Equal(t, code, status.Code(ToStatus(sent)))
			got := FromStatus(fmt.Errorf("a library's words: %w", ToStatus(sent)))
			assert.Equal(t, kind, fault.KindOf(got))
			assert.Equal(t, key, fault.KeyOf(got))
			assert.Equal(t, sent.Error(), got.Error())
		}
	}
	assert.Equal(t, codes.Canceled, status.Code(ToStatus(context.Canceled)))
}

func TestStatusesOfGRPCGetAKind(t *testing.T) {
	for code, kind := range map[codes.Code]fault.Kind{
		codes.DeadlineExceeded:  fault.Canceled,
		codes.ResourceExhausted: fault.TooLarge,
		codes.Unavailable:       fault.Unavailable,
		codes.Unknown:           fault.Internal,
	} {
		assert.Equal(t, kind, fault.KindOf(FromStatus(status.Error(code, "no"))))
	}
}

func TestLongMessageFitsInHeaders(t *testing.T) {
	got := FromStatus(ToStatus(fault.NotFound.Errorf("x%s", strings.Repeat("温", 10000))))
	assert.Equal(t, fault.NotFound, fault.KindOf(got))
	assert.True(t, utf8.ValidString(got.Error()))
	assert.Less(t, 3*len(got.Error()), 8<<10)
}
