package main

import (
	"cmp"

	"github.com/alecthomas/kong"

	"isotach/fault"
	"isotach/ingest"
	"isotach/ingest/source"
)

// Validate is called by kong, before anything is opened.
func (c *ingestCommand) Validate(parsed *kong.Context) error {
	return cmp.Or(c.target.Validate(parsed), refuseEmptyFlags(parsed))
}

// gridFlags mean nothing to station reports and to files that are stored as they are.
var gridFlags = []string{"--split", "--layouts"}

// checkModes refuses flags that contradict each other, or that belong to a way of ingesting which was not asked for.
func (c *ingestCommand) checkModes(typed typedFlags, settings source.Settings) error {
	if idle := settings.Given() &^ (source.TimezoneFlag | source.RunFlag); c.Files && idle != 0 {
		return fault.Invalid.Errorf("--files stores files byte for byte, so it has no use for %s", idle)
	}
	return cmp.Or(
		typed.refuseIf(c.Files, "--files stores files byte for byte, and neither unpacks nor decodes them", append(gridFlags, "--max-unpacked", "--workers")...),
		typed.refuseIf(!c.Watching.Watch, "it is only for --watch", "--settle", "--seal-after", "--seal-lead"),
		typed.refuseIf(!c.Watching.Watch && len(c.Runs) == 0, "it is only for --watch and --runs", "--state"),
		typed.refuseIf(!c.Watching.Watch || len(c.Runs) == 0, "it is only for --watch with --runs", "--poll", "--give-up"),
		typed.refuseIf(len(c.Runs) == 0, "it is only for --runs", "--share"),
		typed.refuseIf(len(c.Runs) > 0, "it is for a watch of folders, and with --runs a run is over once all its files have come", "--seal-after", "--seal-lead"),
		typed.refuseIf(c.Open, "--open seals nothing: give one of the two", "--seal-after", "--seal-lead"),
		typed.refuseIf(c.Analysis || c.Files, "it is for forecasts, and an analysis or a file is whole as it comes", "--seal-lead"),
	)
}

func checkGridFlags(typed typedFlags, report ingest.Report) error {
	return typed.refuseIf(report.Fields == 0, "it is for fields on a grid, and the input has only station reports", gridFlags...)
}
