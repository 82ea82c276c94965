package sqlfront

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow/flight"

	"isotach/sql/statement"
)

// There are no sessions, but a driver that is given a catalogue sets it as an option of one.
const catalogOption = "catalog"

func (*commands) SetSessionOptions(_ context.Context, request *flight.SetSessionOptionsRequest) (*flight.SetSessionOptionsResult, error) {
	refusals := map[string]*flight.SetSessionOptionsResultError{}
	for name, value := range request.GetSessionOptions() {
		if name != catalogOption {
			refusals[name] = &flight.SetSessionOptionsResultError{Value: flight.SetSessionOptionsResultErrorInvalidName}
		} else if value.GetStringValue() != statement.Catalog {
			refusals[name] = &flight.SetSessionOptionsResultError{Value: flight.SetSessionOptionsResultErrorInvalidValue}
		}
	}
	return &flight.SetSessionOptionsResult{Errors: refusals}, nil
}

func (*commands) GetSessionOptions(context.Context, *flight.GetSessionOptionsRequest) (*flight.GetSessionOptionsResult, error) {
	options, err := flight.NewSessionOptionValues(map[string]any{catalogOption: statement.Catalog})
	return &flight.GetSessionOptionsResult{SessionOptions: options}, err
}

func (*commands) CloseSession(context.Context, *flight.CloseSessionRequest) (*flight.CloseSessionResult, error) {
	return &flight.CloseSessionResult{Status: flight.CloseSessionResultClosed}, nil
}
