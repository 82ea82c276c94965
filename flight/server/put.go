package server

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/apache/arrow-go/v18/arrow/flight"

	"isotach/fault"
	"isotach/flight/internal/protocol"
	"isotach/store"
)

// DoPut takes a stream of fields, as a piece of a write or as a whole commit.
func (s *service) DoPut(stream flight.FlightService_DoPutServer) error {
	ctx := stream.Context()
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	command, err := parsePutCommand(first.GetFlightDescriptor())
	if err != nil {
		return err
	}
	if command.Write != "" {
		write, err := s.store.Join(ctx, command.Dataset, command.Write)
		if err != nil {
			return err
		}
		return s.receive(ctx, first, stream, write.Piece(command.Piece), command.Answers)
	}

	write, err := s.start(ctx, command.Dataset, *command.Options)
	if err != nil {
		return err
	}
	var receipt store.Receipt
	if err = s.receive(ctx, first, stream, write.Piece("all"), false); err == nil {
		receipt, err = write.Commit(ctx, store.Sealing(command.Seal))
	}
	if err != nil {
		return errors.Join(err, write.Abort(context.WithoutCancel(ctx)))
	}
	if err := s.buildSeries(ctx, command.Dataset); err != nil {
		return err
	}
	body, err := json.Marshal(receipt)
	if err != nil {
		return err
	}
	return stream.Send(&flight.PutResult{AppMetadata: body})
}

func parsePutCommand(descriptor *flight.FlightDescriptor) (command protocol.PutCommand, err error) {
	if path := descriptor.GetPath(); len(path) == 1 {
		command.Dataset = path[0]
	} else if command, err = protocol.Decode[protocol.PutCommand]("the descriptor's command", descriptor.GetCmd()); err != nil {
		return command, err
	}
	switch isPiece := command.Write != ""; {
	case isPiece != (command.Piece != ""):
		return command, fault.Invalid.Errorf(`"write" and "piece" go together: a piece needs the id that "begin" gave, and a name`)
	case isPiece && (command.Options != nil || command.Seal != 0):
		return command, fault.Invalid.Errorf(`a piece takes no settings: give "options" to "begin", and "seal" to "commit"`)
	case command.Answers && !isPiece:
		return command, fault.Invalid.Errorf(`"answers" is only for a piece: give "write" and "piece" too`)
	case command.Options == nil:
		command.Options = &protocol.WriteOptions{}
	}
	return command, nil
}
