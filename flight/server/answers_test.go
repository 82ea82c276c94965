package server

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"isotach/fault"
	"isotach/store"
	"isotach/store/storetest"
)

func TestAnAnsweredPieceOutlivesARefusal(t *testing.T) {
	g, ctx, cells := startGateway(t, Options{}), t.Context(), storetest.Grid(t, rows, cols)
	g.put(t, firstRun, store.SealNone, 1)
	write := g.begin(t)
	piece, err := write.AnsweredPiece(ctx, "only")
	require.NoError(t, err)

	require.NoError(t, piece.Add(ctx, header(firstRun, 0), cells, encoded(t, 0)))
	err = piece.Add(ctx, header(firstRun, 1), cells, encoded(t, 5))
	assert.Equal(t, fault.Conflict, fault.KindOf(err))
	require.NoError(t, piece.Add(ctx, header(firstRun, 2), cells, encoded(t, 2)))
	require.NoError(t, piece.Close(ctx))

	receipt, err := write.Commit(ctx, store.SealAll)
	require.NoError(t, err)
	assert.Equal(t, 2, receipt.Added)
	assert.Equal(t, values(3), g.read(t, parsed(t, "")))
}
