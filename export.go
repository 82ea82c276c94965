package isotach

import (
	"context"
	"errors"
	"strings"
	"time"

	"isotach/export"
	"isotach/export/bucket"
	"isotach/fault"
	"isotach/query"
)

// Exported is the outcome of an export.
type Exported struct {
	To string `json:"to"`
	export.Progress
}

// OpenDestination opens a folder or a bucket for exports.
func OpenDestination(ctx context.Context, location string) (export.Destination, error) {
	switch {
	case location == "": // an unset shell variable must not mean the current folder
		return nil, fault.Invalid.Keyf("to", "the value is empty")
	case strings.Contains(location, "://") && !strings.HasPrefix(location, "file://"):
		return bucket.Open(ctx, location)
	}
	return export.Folder(strings.TrimPrefix(location, "file://"))
}

// Export implements Client.
func (s *Store) Export(ctx context.Context, asked *query.Request, to string, options export.Options, report func(export.Progress)) (Exported, error) {
	destination, err := OpenDestination(ctx, to)
	if err != nil {
		return Exported{}, err
	}
	prepared, err := export.Prepare(ctx, s.Store, asked, destination, options)
	if err != nil {
		return Exported{}, err
	}
	ended := make(chan error)
	go func() { ended <- prepared.Run(ctx) }()
	for {
		select {
		case err := <-ended:
			return Exported{destination.String(), prepared.Progress()}, err
		case <-time.After(100 * time.Millisecond):
			report(prepared.Progress())
		}
	}
}

// Export implements Client.
func (g Gateway) Export(ctx context.Context, asked *query.Request, to string, options export.Options, report func(export.Progress)) (Exported, error) {
	started, err := g.StartExport(ctx, asked, to, options)
	if err != nil {
		return Exported{}, err
	}
	if g.ExportStarted != nil {
		g.ExportStarted(started.Job)
	}
	ended, err := g.AwaitExport(ctx, started.Job, func(status export.Status) { report(status.Progress) })
	if err != nil && ctx.Err() != nil {
		_, cancelErr := g.CancelExport(context.WithoutCancel(ctx), started.Job)
		err = errors.Join(ctx.Err(), cancelErr)
	}
	return Exported{started.To, ended.Progress}, err
}
