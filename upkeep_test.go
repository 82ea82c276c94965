package isotach

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"isotach/field"
	"isotach/store"
	"isotach/store/storetest"
)

func TestUpkeepFinishesAnInterruptedSeriesLayout(t *testing.T) {
	st, t2m := storetest.Open(t), storetest.Surface("t2m", "K")
	first := storetest.Field{Header: field.Header{Variable: t2m}, Grid: storetest.Grid(t, 2, 2), Values: []float32{1, 2, 3, 4}}
	second := first
	second.Lead = field.Hour
	_, err := storetest.Commit(t.Context(), st, "d", store.WriteOptions{}, store.SealAll, first, second)
	require.NoError(t, err)
	inSeries := func() (built bool) {
		if snapshot, err := st.Snapshot(t.Context(), "d", 0); err == nil {
			for holding, err := range snapshot.Holdings(t.Context(), t2m.FullName(), 0, 0) {
				built = err == nil && holding.Field(0, 0, 0).Series != nil
			}
		}
		return built
	}
	require.False(t, inSeries())

	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan struct{})
	go func() {
		(&Store{Store: st}).KeepUp(ctx, slog.Default())
		close(stopped)
	}()
	assert.Eventually(t, inSeries, 20*time.Second, 10*time.Millisecond)
	stop()
	<-stopped
}
