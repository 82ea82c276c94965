package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"runtime"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	gocql "github.com/apache/cassandra-gocql-driver/v2"
	"github.com/klauspost/compress/gzip"
	"golang.org/x/sync/errgroup"
)

// The names of the baselines, which bench/cassandra.py knows by their beginnings.
const (
	rowPerField = "a row per field"
	inPieces    = "10 x 10 pieces"
)

const (
	piecesAcross = 10
	// queriesAtOnce is how many leads of a series are asked for together.
	queriesAtOnce = 32
)

// plane is a field's values, row by row.
type plane struct {
	rows, cols int
	values     []float32
}

type cell struct{ row, col int }

func (p plane) at(c cell) float32 { return p.values[c.row*p.cols+c.col] }

func (p plane) cut(from cell, rows, cols int) plane {
	part := plane{rows: min(rows, p.rows-from.row), cols: min(cols, p.cols-from.col)}
	for row := range part.rows {
		part.values = append(part.values, p.values[(from.row+row)*p.cols+from.col:][:part.cols]...)
	}
	return part
}

func (p plane) bytes() []byte { return arrow.Float32Traits.CastToBytes(p.values) }

func (p plane) gzipped() []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write(p.bytes()) // a buffer takes everything
	_ = w.Close()
	return packed.Bytes()
}

func (p plane) pieceShape() (rows, cols int) {
	return (p.rows + piecesAcross - 1) / piecesAcross, (p.cols + piecesAcross - 1) / piecesAcross
}

// baselines keeps fields as MICAPS4 does, each a gzip of float32, and as TableStore's scheme does, each in
// 100 pieces. They get every advantage: their clients talk to Cassandra directly, ask one replica that has
// the data, use the quickest gzip in Go, and unpack no further than they need.
type baselines struct {
	session *gocql.Session
}

func newBaselines(ctx context.Context, address string) (*baselines, error) {
	config := gocql.NewCluster(address)
	config.ProtoVersion, config.WriteCoalesceWaitTime, config.Consistency, config.Timeout = 4, 0, gocql.LocalOne, time.Minute
	config.PoolConfig.HostSelectionPolicy = gocql.TokenAwareHostPolicy(gocql.RoundRobinHostPolicy(), gocql.ShuffleReplicas())
	session, err := config.CreateSession()
	for _, statement := range []string{
		`CREATE KEYSPACE baseline WITH replication = {'class': 'NetworkTopologyStrategy', 'replication_factor': 3}`,
		// A piece is a column of a wide row, which Cassandra finds without reading the others. A whole field is piece 0.
		`CREATE TABLE baseline.fields (name text, lead int, piece int, data blob, PRIMARY KEY ((name, lead), piece))
			WITH compression = {'enabled': false}`,
	} {
		if err == nil {
			err = session.Query(statement).ExecContext(ctx)
		}
	}
	return &baselines{session}, err
}

// put stores what encode makes of each field.
func (b *baselines) put(ctx context.Context, name string, fields []plane, encode func(plane) [][]byte) error {
	var group errgroup.Group
	group.SetLimit(2 * runtime.GOMAXPROCS(0))
	for lead, p := range fields {
		group.Go(func() error {
			batch := b.session.Batch(gocql.UnloggedBatch).Consistency(gocql.All)
			for piece, data := range encode(p) {
				batch.Query(`INSERT INTO baseline.fields (name, lead, piece, data) VALUES (?, ?, ?, ?)`, name, lead, piece, data)
			}
			return batch.ExecContext(ctx)
		})
	}
	return group.Wait()
}

func whole(p plane) [][]byte { return [][]byte{p.gzipped()} }

func pieces(encode func(plane) []byte) func(plane) [][]byte {
	return func(p plane) (all [][]byte) {
		rows, cols := p.pieceShape()
		for i := range piecesAcross * piecesAcross {
			all = append(all, encode(p.cut(cell{i / piecesAcross * rows, i % piecesAcross * cols}, rows, cols)))
		}
		return all
	}
}

// unpacker takes a blob straight from the reply, and keeps its first values.
type unpacker struct {
	packed bool
	gzip   gzip.Reader
	values []float32
}

func (u *unpacker) UnmarshalCQL(_ gocql.TypeInfo, data []byte) (err error) {
	var from io.Reader = bytes.NewReader(data)
	if u.packed {
		from, err = &u.gzip, u.gzip.Reset(from)
	}
	if err == nil {
		_, err = io.ReadFull(from, arrow.Float32Traits.CastToBytes(u.values))
	}
	return err
}

func (b *baselines) get(ctx context.Context, u *unpacker, name string, lead, piece, values int) ([]float32, error) {
	u.values = slices.Grow(u.values[:0], values)[:values]
	return u.values, b.session.Query(`SELECT data FROM baseline.fields WHERE name = ? AND lead = ? AND piece = ?`, name, lead, piece).PageSize(0).ScanContext(ctx, u)
}

// fieldReader reads the field whose lead is the case.
func (b *baselines) fieldReader(name string, shape plane) contender {
	return contender{rowPerField, func(context.Context) (reader, error) {
		u := &unpacker{packed: true}
		return func(ctx context.Context, lead int) ([]float32, error) {
			return b.get(ctx, u, name, lead, 0, len(shape.values))
		}, nil
	}}
}

// seriesReader reads one value of every lead. Locate says in which piece, and where in it, a case's lies.
func (b *baselines) seriesReader(label, name string, packed bool, leads int, locate func(i int) (piece, offset int)) contender {
	return contender{label, func(context.Context) (reader, error) {
		series, unpackers := make([]float32, leads), make([]unpacker, queriesAtOnce)
		return func(ctx context.Context, i int) ([]float32, error) {
			piece, offset := locate(i)
			var group errgroup.Group
			for first := range unpackers {
				u := &unpackers[first]
				u.packed = packed
				group.Go(func() error {
					for lead := first; lead < leads; lead += queriesAtOnce {
						values, err := b.get(ctx, u, name, lead, piece, offset+1)
						if err != nil {
							return fmt.Errorf("%s: %w", label, err)
						}
						series[lead] = values[offset]
					}
					return nil
				})
			}
			return series, group.Wait()
		}, nil
	}}
}
