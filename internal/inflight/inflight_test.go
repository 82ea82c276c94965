package inflight

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestWorkIsSharedAndEndsWithItsLastCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var g Group[string, int]
		var started, stopped int
		ask := func(patience time.Duration) (int, error) {
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			return g.Do(ctx, "key", func(ctx context.Context) (int, error) {
				started++
				select {
				case <-time.After(2 * time.Second):
					return 7, nil
				case <-ctx.Done():
					stopped++
					return 0, ctx.Err()
				}
			})
		}
		go func() {
			_, err := ask(time.Second)
			assert.ErrorIs(t, err, context.DeadlineExceeded)
		}()
		synctest.Wait()
		value, err := ask(time.Minute)
		assert.NoError(t, err, "the first caller's leaving does not fail the second")
		assert.Equal(t, []int{7, 1, 0}, []int{value, started, stopped})

		_, err = ask(time.Second)
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		g.Wait()
		assert.Equal(t, []int{2, 1}, []int{started, stopped})
	})
}

func TestAPanicIsTheCallersError(t *testing.T) {
	var g Group[int, int]
	_, err := g.Do(t.Context(), 0, func(context.Context) (int, error) { panic("a defect") })
	assert.ErrorContains(t, err, "a defect")
}
