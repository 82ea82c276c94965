package flight

import (
	"context"
	"encoding/json"

	"isotach/flight/internal/protocol"
)

// AnsweredPiece is like Piece, but each addition waits for the gateway's answer. As with a store's own piece, a refused
// field is an error of that Add alone, and the piece stays usable.
func (w *Write) AnsweredPiece(ctx context.Context, name string) (*Writer, error) {
	return w.open(ctx, protocol.PutCommand{Piece: name, Answers: true})
}

// submit sends one item, and waits for its answer if the piece has those.
func (w *Writer) submit(ctx context.Context, send func() error) error {
	var reply protocol.Answer
	err := w.attempt(ctx, func() error {
		if err := send(); err != nil || !w.answers {
			return err
		}
		// Reports and files end only at the next announcement.
		if err := w.announce(protocol.Announcement{}); err != nil {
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
