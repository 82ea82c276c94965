package flight

import "isotach/flight/internal/protocol"

// Failure gives the error of a gRPC call its kind, for clients other than this package's.
func Failure(err error) error { return protocol.FromStatus(err) }
