package server

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/flight"

	"isotach/fault"
	"isotach/flight/internal/protocol"
	"isotach/query"
	"isotach/query/request"
	"isotach/store"
)

// action is a DoAction call. Its body and its results are JSON.
type action struct {
	name, description string
	run               actionHandler
}

type actionHandler func(s *service, body []byte, stream flight.FlightService_DoActionServer) error

var actions = []action{
	{"parse", "Turn keys that are given as text into a request.", answering((*service).parse)},
	{"explain", "Say what a request would read.", answering((*service).explain)},
	{"save", "Store a request's result as a dataset.", beating(answering((*service).save))},
	{"describe", "Say what variables are, given their CF attributes.", answering((*service).readAttributes)},
	{"begin", "Start a write, to which DoPut adds pieces.", answering((*service).begin)},
	{"commit", "Make the pieces of a write visible.", answering((*service).commit)},
	{"abort", "Drop a write.", answering((*service).abort)},
	{"seal", "Declare runs complete.", answering((*service).seal)},
	{"expect", "Declare what a whole run holds.", answering((*service).expect)},
	{"remove", "Delete runs or a dataset.", answering((*service).remove)},
	{"export", "Start a job that writes a request's result as Parquet.", exporting(startExport)},
	{"export_status", "Say how far an export is.", exporting(exportStatus)},
	{"export_cancel", "Stop an export.", exporting(cancelExport)},
	{"retain", "Say how long a dataset keeps its runs.", answering((*service).retain)},
	{"pin", "Keep runs from expiring.", pinning(true)},
	{"unpin", "Let runs expire again.", pinning(false)},
	{"tag", "Name a snapshot, and keep its data.", answering((*service).tag)},
	{"untag", "Take a tag away.", answering((*service).untag)},
	{"expire", "Apply a dataset's policy, or say what that would do.", beating(answering((*service).expire))},
	{protocol.SubscribeAction, "Report runs as they grow, are sealed or are removed.", (*service).subscribe},
}

// answering makes an action of a method with one result.
func answering[Command, Result any](method func(*service, context.Context, Command) (Result, error)) actionHandler {
	return func(s *service, body []byte, stream flight.FlightService_DoActionServer) error {
		command, err := protocol.Decode[Command]("the action's body", body)
		if err != nil {
			return err
		}
		result, err := method(s, stream.Context(), command)
		if err != nil {
			return err
		}
		return sendResult(stream, result)
	}
}

func sendResult(stream flight.FlightService_DoActionServer, result any) error {
	body, err := json.Marshal(result)
	if err != nil {
		return err
	}
	return stream.Send(&flight.Result{Body: body})
}

func findAction(name string) actionHandler {
	for _, action := range actions {
		if action.name == name {
			return action.run
		}
	}
	return nil
}

func (s *service) DoAction(call *flight.Action, stream flight.FlightService_DoActionServer) error {
	if run := findAction(call.GetType()); run != nil {
		return run(s, call.GetBody(), stream)
	}
	var names []string
	for _, action := range actions {
		names = append(names, action.name)
	}
	return fault.Unsupported.Errorf("there is no action %q; there are %s", call.GetType(), strings.Join(names, ", "))
}

func (s *service) ListActions(_ *flight.Empty, stream flight.FlightService_ListActionsServer) error {
	for _, action := range actions {
		if err := stream.Send(&flight.ActionType{Type: action.name, Description: action.description}); err != nil {
			return err
		}
	}
	return nil
}

func (*service) parse(_ context.Context, keys map[string][]string) (*query.Request, error) {
	return request.RequestFromText(keys)
}

func (s *service) explain(ctx context.Context, asked json.RawMessage) (protocol.Explained, error) {
	plan, err := s.plan(ctx, asked)
	if err != nil {
		return protocol.Explained{}, err
	}
	details, err := plan.Explain(ctx)
	if err != nil {
		return protocol.Explained{}, err
	}
	return protocol.Explained{Text: details.String(), Details: details}, nil
}

func (s *service) save(ctx context.Context, command protocol.SaveCommand) (store.Receipt, error) {
	asked, err := query.ParseRequest(command.Request)
	if err != nil {
		return store.Receipt{}, err
	}
	receipt, err := s.engine.Save(ctx, asked, command.Dataset, command.Replace)
	if err != nil {
		return receipt, err
	}
	return receipt, s.buildSeries(ctx, command.Dataset)
}

func (s *service) start(ctx context.Context, dataset string, given protocol.WriteOptions) (*store.Write, error) {
	options, err := given.Parse()
	if err != nil {
		return nil, err
	}
	return s.store.Begin(ctx, dataset, options)
}

func (s *service) begin(ctx context.Context, command protocol.BeginCommand) (protocol.WriteHandle, error) {
	write, err := s.start(ctx, command.Dataset, command.Options)
	if err != nil {
		return protocol.WriteHandle{}, err
	}
	return protocol.WriteHandle{Dataset: command.Dataset, Write: write.ID()}, nil
}

func (s *service) commit(ctx context.Context, command protocol.CommitCommand) (store.Receipt, error) {
	write, err := s.store.Join(ctx, command.Dataset, command.Write)
	if err != nil {
		return store.Receipt{}, err
	}
	receipt, err := write.Commit(ctx, store.Sealing(command.Seal))
	if err != nil {
		return receipt, err
	}
	return receipt, s.buildSeries(ctx, command.Dataset)
}

func (s *service) abort(ctx context.Context, handle protocol.WriteHandle) (struct{}, error) {
	write, err := s.store.Join(ctx, handle.Dataset, handle.Write)
	if err != nil {
		return struct{}{}, err
	}
	return struct{}{}, write.Abort(ctx)
}

func (s *service) remove(ctx context.Context, command protocol.RunsCommand) (struct{}, error) {
	runs, err := command.Times()
	if err != nil {
		return struct{}{}, err
	}
	defer s.Changed(ctx)
	return struct{}{}, s.store.Remove(ctx, command.Dataset, runs)
}

// buildSeries follows every commit, so that an answer means "durable in every layout".
func (s *service) buildSeries(ctx context.Context, dataset string) error {
	defer s.Changed(ctx)
	if err := s.store.BuildSeries(ctx, dataset, func(int64, int64) {}); err != nil {
		return fmt.Errorf("the commit is stored and readable, but its series layout is not; sealing the dataset tries again: %w", err)
	}
	return nil
}
