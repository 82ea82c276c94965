package export

import jobs "isotach/export/job"

// These are in package job, so that a gateway's client can name them without importing the engine.
type (
	// Options say how the rows are spread over files.
	Options = jobs.Options
	// Progress says how far an export is.
	Progress = jobs.Progress
	// Status describes a job.
	Status = jobs.Status
	// State is the stage that a job is at.
	State = jobs.State
)

// The states of a job.
const (
	Queued   = jobs.Queued
	Running  = jobs.Running
	Done     = jobs.Done
	Failed   = jobs.Failed
	Canceled = jobs.Canceled
)
