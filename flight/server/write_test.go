package server

import (
	"cmp"
	"context"
	"encoding/json"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"isotach/fault"
	"isotach/field"
	"isotach/flight/internal/protocol"
	"isotach/query/catalog"
	"isotach/store"
	"isotach/store/storetest"
	"isotach/tiling"
)

func TestPiecesFromSeveralGatewaysMakeOneCommit(t *testing.T) {
	g := startGateway(t, Options{})
	write := g.begin(t)
	joined := serve(t, g.store, Options{}).Join("gfs", write.ID())
	stage(t, write, "early", firstRun, 0, 1)
	stage(t, joined, "late", firstRun, 2)
	stage(t, joined, "late", firstRun, 2) // a retried task

	ctx, cancel := context.WithCancel(t.Context())
	broken, err := joined.Piece(ctx, "broken")
	require.NoError(t, err)
	require.NoError(t, broken.Add(ctx, header(firstRun, 3), storetest.Grid(t, rows, cols), encoded(t, 3)))
	cancel()
	assert.Equal(t, fault.Canceled, fault.KindOf(broken.Close(ctx)))
	assert.Zero(t, g.count(t, catalog.Listing{List: "datasets"}))

	receipt, err := write.Commit(t.Context(), store.SealComplete)
	require.NoError(t, err)
	assert.Equal(t, 3, receipt.Added)
	assert.Equal(t, values(3), g.read(t, parsed(t, "")))
	assert.NotNil(t, g.firstField(t).Series, "the series layout is built before the answer")
}

func (g gateway) firstField(t *testing.T) *store.Field {
	snapshot, err := g.store.Snapshot(t.Context(), "gfs", 0)
	require.NoError(t, err)
	for holding, err := range snapshot.Holdings(t.Context(), "t2m_height", field.MinTime, field.MaxTime) {
		require.NoError(t, err)
		return holding.Field(0, 0, 0)
	}
	return nil
}

func TestOptionsAndSealingArrive(t *testing.T) {
	g := startGateway(t, Options{})
	write, err := g.Begin(t.Context(), "gfs", store.WriteOptions{PublishedAfter: 90 * field.Minute})
	require.NoError(t, err)
	stage(t, write, "only", firstRun, 0, 1)
	receipt, err := write.Commit(t.Context(), store.SealNone)
	require.NoError(t, err)
	assert.False(t, receipt.Runs[0].Sealed)
	assert.Equal(t, firstRun.UTC().Add(90*time.Minute), g.firstField(t).Available.UTC())
	assert.Nil(t, g.firstField(t).Series)

	_, err = g.Seal(t.Context(), "gfs", []field.Time{firstRun})
	require.NoError(t, err)
	assert.NotNil(t, g.firstField(t).Series)

	all := store.WriteOptions{
		Analysis: true, Layouts: store.Layouts{Series: true}, Replace: true, Available: time.Unix(5, 6000).UTC(),
		PublishedAfter: 7, Attributes: map[string]string{"title": "test"}, MustBeNew: true,
	}
	parsed, err := protocol.NewWriteOptions(all).Parse()
	require.NoError(t, err)
	assert.Equal(t, all, parsed)
}

func TestAbortedWriteCannotBeCommitted(t *testing.T) {
	g := startGateway(t, Options{})
	write := g.begin(t)
	stage(t, write, "only", firstRun, 0)
	require.NoError(t, write.Abort(t.Context()))
	_, err := write.Commit(t.Context(), store.SealComplete)
	require.Error(t, err)
	assert.Zero(t, g.count(t, catalog.Listing{List: "datasets"}))
}

func TestTilesAreNotTrusted(t *testing.T) {
	g := startGateway(t, Options{})
	for name, spoil := range map[string]func(*tiling.Encoded){
		"flipped bit":   func(e *tiling.Encoded) { e.Tiles[0][len(e.Tiles[0])/2] ^= 4 },
		"cut tile":      func(e *tiling.Encoded) { e.Tiles[0] = e.Tiles[0][:20] },
		"missing tile":  func(e *tiling.Encoded) { e.Tiles = e.Tiles[1:] },
		"wrong digest":  func(e *tiling.Encoded) { e.Digest[0]++ },
		"other's tiles": func(e *tiling.Encoded) { e.Tiles = encoded(t, 1).Tiles },
	} {
		writer, err := g.begin(t).Piece(t.Context(), "only")
		require.NoError(t, err)
		tiles := encoded(t, 0)
		spoil(tiles)
		err = cmp.Or(writer.Add(t.Context(), header(firstRun, 0), storetest.Grid(t, rows, cols), tiles), writer.Close(t.Context()))
		assert.Equal(t, fault.Invalid, fault.KindOf(err), "%s: %v", name, err)
		assert.ErrorContains(t, err, "t2m_height", name)
	}
}

// putValues runs a DoPut of one commit as a bare client would. A message is metadata, or values with NaN for null.
func (g gateway) putValues(t *testing.T, messages ...any) (receipt store.Receipt, err error) {
	stream, err := g.rpc.DoPut(t.Context())
	require.NoError(t, err)
	require.NoError(t, stream.Send(&flight.FlightData{FlightDescriptor: &flight.FlightDescriptor{Type: flight.DescriptorPATH, Path: []string{"gfs"}}}))
	schema := arrow.NewSchema([]arrow.Field{{Name: protocol.ValuesColumn, Type: arrow.PrimitiveTypes.Float32, Nullable: true}}, nil)
	writer := flight.NewRecordWriter(stream, ipc.WithSchema(schema))
	for _, message := range messages { // a failure to send shows in Recv
		if metadata, ok := message.(string); ok {
			_ = writer.WriteMetadata([]byte(metadata))
			continue
		}
		builder := array.NewRecordBuilder(memory.DefaultAllocator, schema)
		for _, value := range message.([]float32) {
			if value == value {
				builder.Field(0).(*array.Float32Builder).Append(value)
			} else {
				builder.Field(0).AppendNull()
			}
		}
		_ = writer.Write(builder.NewRecordBatch())
	}
	require.NoError(t, stream.CloseSend())
	result, err := stream.Recv()
	if err != nil {
		return receipt, protocol.FromStatus(err)
	}
	return receipt, json.Unmarshal(result.GetAppMetadata(), &receipt)
}

const (
	smallGrid = `{"grid": {"lat": [1, 0], "lon": [10, 11]}}`
	variable  = `"variable": {"name": "t2m", "level_type": "height", "single_level": true}`
	twoFields = `{"fields": [{"run": 0, "lead": 0, ` + variable + `}, {"run": 0, "lead": 3600, ` + variable + `}]}`
	end       = `{"end": true}`
)

func TestValuesRunOnAcrossBatches(t *testing.T) {
	g := startGateway(t, Options{})
	receipt, err := g.putValues(t, smallGrid, twoFields, []float32{1, 2, 3}, []float32{}, []float32{4, 5, float32(math.NaN())}, []float32{7, 8}, end)
	require.NoError(t, err)
	assert.Equal(t, 2, receipt.Added)
	got := g.read(t, parsed(t, ""))
	assert.True(t, math.IsNaN(float64(got[5])))
	assert.Equal(t, []float32{1, 2, 3, 4, 5, 7, 8}, slices.Delete(got, 5, 6))

	_, err = g.putValues(t, smallGrid, twoFields, make([]float32, 8), end)
	assert.Equal(t, fault.Conflict, fault.KindOf(err))
}

func TestBrokenStreamStoresNothing(t *testing.T) {
	g := startGateway(t, Options{})
	eight := make([]float32, 8)
	for cause, messages := range map[string][]any{
		"without the metadata": {smallGrid, twoFields, eight},
		"stop short":           {smallGrid, twoFields, eight[:6], end},
		"more values":          {smallGrid, twoFields, eight, eight[:1], end},
		"before any":           {twoFields, eight, end},
		"follows":              {smallGrid, twoFields, eight, end, twoFields},
		"unknown field":        {smallGrid, `{"fields": [{"run": 0, "step": 3600}]}`, eight[:4], end},
		"latitudes":            {`{"grid": {"lat": [0, 1], "lon": [10, 11]}}`, twoFields, eight, end},
		"none of it is stored": {},
	} {
		_, err := g.putValues(t, messages...)
		assert.Equal(t, fault.Invalid, fault.KindOf(err), cause)
		assert.ErrorContains(t, err, cause)
	}
	assert.Zero(t, g.count(t, catalog.Listing{List: "datasets"}))
}
