package query_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"isotach/field"
	"isotach/query"
	"isotach/query/request"
	"isotach/station"
	"isotach/store"
	"isotach/store/storetest"
)

func benchmarkReports(b *testing.B, stations, hours int, asked request.StationRequest) {
	ctx, st, random := b.Context(), storetest.Open(b), rand.New(rand.NewPCG(1, 1))
	t := &station.Table{}
	draw := func(scale float64) (values []float64) {
		for range stations {
			values = append(values, math.Round(random.Float64()*80*scale)/scale)
		}
		return values
	}
	for i := range stations {
		t.ID, t.Time = append(t.ID, fmt.Sprintf("%05d", i)), append(t.Time, 0)
	}
	t.Lat, t.Lon = draw(1e4), draw(1e4)
	for i := range 6 {
		c := station.Column{Element: station.Element{Name: fmt.Sprint("e", i)}, Numbers: draw(10)}
		for range stations / 30 {
			c.Numbers[random.IntN(stations)] = math.NaN()
		}
		t.Columns = append(t.Columns, c)
	}
	_, err := storetest.Fill(ctx, st, "synop", store.WriteOptions{}, func(p *store.Piece) (err error) {
		for hour := 0; err == nil && hour < hours; hour++ {
			for i := range t.Time {
				t.Time[i] = field.Time(3600 * hour)
			}
			err = p.AddReports(ctx, t)
		}
		return err
	})
	require.NoError(b, err)
	asked.Dataset = "synop"
	b.ReportAllocs()
	for b.Loop() {
		plan, err := query.New(st).PlanReports(ctx, &asked)
		require.NoError(b, err)
		require.NoError(b, plan.Stream(ctx, func(arrow.RecordBatch) error { return nil }))
	}
}

func BenchmarkReportsOfOneTime(b *testing.B) {
	benchmarkReports(b, 60_000, 1, request.StationRequest{})
}

func BenchmarkReportsOfOneStation(b *testing.B) {
	benchmarkReports(b, 600, 8760, request.StationRequest{ID: []string{"00300"}, Time: request.One("all")})
}
