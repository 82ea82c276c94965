package main

import (
	"context"
	"errors"

	"isotach/flight"
	"isotach/query"
	"isotach/query/catalog"
	"isotach/query/request"
	"isotach/store"
)

// gatewayBackend works through a running gateway.
type gatewayBackend struct{ *flight.Client }

func dialGateway(url string, flags credentialFlags) (backend, error) {
	with, err := flags.credentials()
	if err != nil {
		return nil, err
	}
	client, err := with.Dial(url)
	if err != nil {
		return nil, err
	}
	return gatewayBackend{client}, nil
}

func (b gatewayBackend) List(ctx context.Context, listing catalog.Listing, to receiver) error {
	reader, err := b.Client.List(ctx, listing)
	if err != nil {
		return err
	}
	return drain(reader, to)
}

func (b gatewayBackend) Read(ctx context.Context, asked *query.Request, to receiver) error {
	reader, err := b.Client.Read(ctx, asked)
	if err != nil {
		return err
	}
	return drain(reader, to)
}

func (b gatewayBackend) Reports(ctx context.Context, asked *request.StationRequest, to receiver) error {
	reader, err := b.Client.Reports(ctx, asked)
	if err != nil {
		return err
	}
	return drain(reader, to)
}

func (b gatewayBackend) Files(ctx context.Context, asked *request.FileRequest, to receiver) error {
	reader, err := b.Client.Files(ctx, asked)
	if err != nil {
		return err
	}
	return drain(reader, to)
}

func (b gatewayBackend) Begin(ctx context.Context, dataset string, options store.WriteOptions) (write, error) {
	begun, err := b.Client.Begin(ctx, dataset, options)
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
