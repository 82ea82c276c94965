package flight

import (
	"context"
	"encoding/json"

	"github.com/apache/arrow-go/v18/arrow/flight"

	"isotach/fault"
)

// This file holds both ends of a piece with "answers", in which a refusal costs one item and not the stream.

// answer says how a field, a table of reports or a file fared. It is empty if that was staged.
type answer struct {
	Error string     `json:"error,omitempty"`
	Kind  fault.Kind `json:"kind,omitempty"`
}

// settle takes the outcome of one item, and returns what must end the stream.
func (in *intake) settle(outcome error) error {
	if !in.answers || outcome != nil && !fault.IsRefusal(outcome) {
		return outcome
	}
	var reply answer
	if outcome != nil {
		reply = answer{outcome.Error(), fault.KindOf(outcome)}
	}
	body, err := json.Marshal(reply)
	if err != nil {
		return err
	}
	return in.stream.Send(&flight.PutResult{AppMetadata: body})
}

// AnsweredPiece is like Piece, but each addition waits for the gateway. As with a store's own piece, it returns
// its own refusal, and the piece goes on.
func (w *Write) AnsweredPiece(ctx context.Context, name string) (*Writer, error) {
	return w.open(ctx, putCommand{Piece: name, Answers: true})
}

// submit sends one item, and waits for its answer if the piece has those.
func (w *Writer) submit(ctx context.Context, send func() error) error {
	var reply answer
	err := w.attempt(ctx, func() error {
		if err := send(); err != nil || !w.answers {
			return err
		}
		// Reports and files end only at the next announcement.
		if err := w.announce(announcement{}); err != nil {
			return err
		}
		result, err := w.stream.Recv()
		if err != nil {
			return err
		}
		return json.Unmarshal(result.GetAppMetadata(), &reply)
	})
	if err == nil && reply.Kind != "" {
		return reply.Kind.Errorf("%s", reply.Error)
	}
	return err
}
