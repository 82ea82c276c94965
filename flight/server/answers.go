package server

import (
	"encoding/json"

	"github.com/apache/arrow-go/v18/arrow/flight"

	"isotach/fault"
	"isotach/flight/internal/protocol"
)

// settle handles the outcome of storing one field, table of reports or file. If the client asked for answers, it sends
// successes and refusals to it. Any other error is returned, and ends the stream.
func (in *intake) settle(outcome error) error {
	if !in.answers || outcome != nil && !fault.IsRefusal(outcome) {
		return outcome
	}
	var reply protocol.Answer
	if outcome != nil {
		reply = protocol.Answer{Error: outcome.Error(), Kind: fault.KindOf(outcome)}
	}
	body, err := json.Marshal(reply)
	if err != nil {
		return err
	}
	return in.stream.Send(&flight.PutResult{AppMetadata: body})
}
