package web

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"isotach/field"
	"isotach/store"
	"isotach/store/storetest"
)

// startWithGround adds the dataset det, with orog at its first lead alone and rain after it, and the dataset ground,
// with a mask that has no time.
func startWithGround(t *testing.T) *gateway {
	g := start(t)
	orog, mask := storetest.Surface("orog", "m"), storetest.Surface("mask", "1")
	orog.Static, mask.Static = true, true
	rain := field.Variable{Name: "tp", Units: "m", LevelType: "surface", SingleLevel: true, Statistic: field.Sum}
	at := func(lead, period field.Seconds) field.Key {
		return field.Key{Run: firstRun, Member: field.NoMember, Step: field.Step{Lead: lead * field.Hour, Period: period * field.Hour}}
	}
	fields := []storetest.Field{sloped(t, orog, at(0, 0))}
	for _, lead := range []field.Seconds{6, 12, 18} {
		fields = append(fields, sloped(t, t2m, at(lead, 0)), sloped(t, rain, at(lead, 6)))
	}
	storetest.Write(t, g.store, "det", store.WriteOptions{}, fields...)
	storetest.Write(t, g.store, "ground", store.WriteOptions{}, sloped(t, mask, field.Key{Run: field.Timeless, Member: field.NoMember}))
	return g
}

func TestEDRGivesAStaticFieldAtEveryTime(t *testing.T) {
	g := startWithGround(t)
	type coverage struct {
		Domain struct {
			Axes struct{ T struct{ Values []string } }
		}
		Ranges map[string]struct{ Values []float64 }
	}
	const position = "/edr/collections/det.surface/position?coords=POINT(0%200)"
	for query, times := range map[string]int{
		"": 3, "&parameter-name=orog,tp&datetime=2027-01-01T00:00:00Z/2027-01-01T12:00:00Z": 2,
		"&parameter-name=orog": 1, "&parameter-name=orog&datetime=2027-01-01T12:00:00Z/..": 2,
	} {
		got := decode[coverage](t, g.get(position+query))
		assert.Len(t, got.Domain.Axes.T.Values, times, query)
		require.Len(t, got.Ranges["orog"].Values, times, query)
		assert.EqualValues(t, slope(0, 0, field.Key{Member: field.NoMember}), got.Ranges["orog"].Values[times-1], query)
	}
	response, body := g.send(position+"&parameter-name=tp&period=24h", "")
	assert.Equal(t, http.StatusBadRequest, response.StatusCode)
	assert.Contains(t, string(body), "period")

	assert.NotContains(t, string(g.get("/edr/collections")), "ground")
	response, body = g.send("/edr/collections/ground.surface/position?coords=POINT(0%200)", "")
	assert.Equal(t, http.StatusNotFound, response.StatusCode)
	assert.Contains(t, string(body), "/v1/datasets/ground/read")
}

func TestTilesShowStaticFields(t *testing.T) {
	g := startWithGround(t)
	const tile = "/tiles/0/0/0.png?variables="
	assert.Equal(t, g.get("/v1/datasets/det"+tile+"orog"), g.get("/v1/datasets/det"+tile+"orog&lead=12"))
	assert.Equal(t, g.get("/v1/datasets/ground"+tile+"mask"), g.get("/v1/datasets/ground"+tile+"mask&lead=12"))
}

func TestAScaleIsTheSameAtEveryLeadThatHasValues(t *testing.T) {
	const legend = "/v1/datasets/det/legend?variables=tp&period=12h&lead="
	first, second := startWithGround(t), startWithGround(t)
	assert.JSONEq(t, string(first.get(legend+"12")), string(second.get(legend+"18")))
	response, body := first.send(legend+"6", "")
	assert.Equal(t, http.StatusNotFound, response.StatusCode)
	assert.Equal(t, "period", decode[failure](t, body).Key)
}
