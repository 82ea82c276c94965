package server

import (
	"context"
	"time"

	"isotach/export"
	"isotach/fault"
	"isotach/flight/internal/protocol"
	"isotach/query"
)

// Exporter runs the jobs of the export actions. *export.Jobs is one, and explains the methods.
type Exporter interface {
	Start(ctx context.Context, request *query.Request, to string, options export.Options) (export.Status, error)
	Status(ctx context.Context, job string, patience time.Duration) (export.Status, error)
	Cancel(ctx context.Context, job string) (export.Status, error)
}

// maxPatience keeps a call for a status from holding up a shutdown, or a client's Ctrl-C.
const maxPatience = time.Second

// exporting makes an action of a call to the server's Exporter.
func exporting[Command any](work func(context.Context, Exporter, Command) (export.Status, error)) actionHandler {
	return beating(answering(func(s *service, ctx context.Context, command Command) (export.Status, error) {
		if s.Exporter == nil {
			return export.Status{}, fault.Unsupported.Errorf("this gateway runs no exports")
		}
		return work(ctx, s.Exporter, command)
	}))
}

func startExport(ctx context.Context, jobs Exporter, command protocol.ExportCommand) (export.Status, error) {
	request, err := query.ParseRequest(command.Request)
	if err != nil {
		return export.Status{}, err
	}
	return jobs.Start(ctx, request, command.To, command.Options)
}

func exportStatus(ctx context.Context, jobs Exporter, command protocol.StatusCommand) (export.Status, error) {
	return jobs.Status(ctx, command.Job, time.Duration(min(max(command.Wait, 0), maxPatience.Seconds())*float64(time.Second)))
}

func cancelExport(ctx context.Context, jobs Exporter, command protocol.JobCommand) (export.Status, error) {
	return jobs.Cancel(ctx, command.Job)
}
