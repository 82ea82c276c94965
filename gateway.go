package isotach

import (
	"context"
	"errors"

	"isotach/flight"
	"isotach/query"
	"isotach/query/catalog"
	"isotach/query/request"
	"isotach/store"
)

// Gateway is a Client that works through a running gateway.
type Gateway struct {
	*flight.Client
	// ExportStarted, unless nil, is told the name of each job that Export starts.
	ExportStarted func(job string)
}

// List implements Client.
func (g Gateway) List(ctx context.Context, listing catalog.Listing, to Receiver) error {
	reader, err := g.Client.List(ctx, listing)
	if err != nil {
		return err
	}
	return Drain(reader, to)
}

// Read implements Client.
func (g Gateway) Read(ctx context.Context, asked *query.Request, to Receiver) error {
	reader, err := g.Client.Read(ctx, asked)
	if err != nil {
		return err
	}
	return Drain(reader, to)
}

// Reports implements Client.
func (g Gateway) Reports(ctx context.Context, asked *request.StationRequest, to Receiver) error {
	reader, err := g.Client.Reports(ctx, asked)
	if err != nil {
		return err
	}
	return Drain(reader, to)
}

// Files implements Client.
func (g Gateway) Files(ctx context.Context, asked *request.FileRequest, to Receiver) error {
	reader, err := g.Client.Files(ctx, asked)
	if err != nil {
		return err
	}
	return Drain(reader, to)
}

// Begin implements Client.
func (g Gateway) Begin(ctx context.Context, dataset string, options store.WriteOptions) (Write, error) {
	begun, err := g.Client.Begin(ctx, dataset, options)
	if err != nil {
		return nil, err
	}
	open := begun.Piece
	if options.KeepGoing {
		open = begun.AnsweredPiece
	}
	piece, err := open(ctx, pieceName)
	if err != nil {
		return nil, errors.Join(err, begun.Abort(context.WithoutCancel(ctx)))
	}
	return &singlePiece{piece: piece, staged: begun}, nil
}
