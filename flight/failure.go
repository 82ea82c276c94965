package flight

// Failure gives the error of a gRPC call its kind, for clients other than this package's.
func Failure(err error) error { return fromStatus(err) }
