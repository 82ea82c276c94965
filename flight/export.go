package flight

import (
	"context"
	"encoding/json"
	"time"

	"isotach/export"
	"isotach/fault"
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

type exportCommand struct {
	Request json.RawMessage `json:"request"`
	To      string          `json:"to"`
	export.Options
}

type jobCommand struct {
	Job string `json:"job"`
}

type statusCommand struct {
	jobCommand
	// Wait is the seconds for which the answer may wait for the job to end.
	Wait float64 `json:"wait,omitempty"`
}

// exporting makes an action of a call to the server's Exporter.
func exporting[Command any](work func(context.Context, Exporter, Command) (export.Status, error)) actionHandler {
	return beating(answering(func(s *service, ctx context.Context, command Command) (export.Status, error) {
		if s.Exporter == nil {
			return export.Status{}, fault.Unsupported.Errorf("this gateway runs no exports")
		}
		return work(ctx, s.Exporter, command)
	}))
}

func startExport(ctx context.Context, jobs Exporter, command exportCommand) (export.Status, error) {
	request, err := query.ParseRequest(command.Request)
	if err != nil {
		return export.Status{}, err
	}
	return jobs.Start(ctx, request, command.To, command.Options)
}

func exportStatus(ctx context.Context, jobs Exporter, command statusCommand) (export.Status, error) {
	return jobs.Status(ctx, command.Job, time.Duration(min(max(command.Wait, 0), maxPatience.Seconds())*float64(time.Second)))
}

func cancelExport(ctx context.Context, jobs Exporter, command jobCommand) (export.Status, error) {
	return jobs.Cancel(ctx, command.Job)
}

// StartExport has the gateway write a request's result as Parquet, below a destination that its operator
// allows. The job goes on without the client.
func (c *Client) StartExport(ctx context.Context, request *query.Request, to string, options export.Options) (export.Status, error) {
	ticket, err := json.Marshal(request)
	if err != nil {
		return export.Status{}, err
	}
	return call[export.Status](ctx, c, "export", exportCommand{ticket, to, options})
}

// ExportStatus describes a job. A job that has failed is no error of this call.
func (c *Client) ExportStatus(ctx context.Context, job string) (export.Status, error) {
	return call[export.Status](ctx, c, "export_status", jobCommand{job})
}

// AwaitExport returns when a job has ended, with its error. Until then it calls report several times a second.
func (c *Client) AwaitExport(ctx context.Context, job string, report func(export.Status)) (export.Status, error) {
	for {
		status, err := call[export.Status](ctx, c, "export_status", statusCommand{jobCommand{job}, 0.25})
		if err != nil {
			return status, err
		} else if status.Ended() {
			return status, status.Err()
		}
		report(status)
	}
}

// CancelExport stops a job. Starting the same export again finishes it.
func (c *Client) CancelExport(ctx context.Context, job string) (export.Status, error) {
	return call[export.Status](ctx, c, "export_cancel", jobCommand{job})
}
