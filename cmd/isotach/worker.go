package main

import "isotach/ingest"

const workerName = "worker"

func init() { register(workerName, "Decode fields for ingest.", &workerCommand{}, `hidden:""`) }

type workerCommand struct{}

func (*workerCommand) Run() error { return ingest.Work() }
