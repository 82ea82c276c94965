package flight

import (
	"sync"
	"time"

	"github.com/apache/arrow-go/v18/arrow/flight"

	"isotach/flight/transport"
)

// beating adds heartbeats to an action that may take long.
func beating(run actionHandler) actionHandler {
	return func(s *service, body []byte, stream flight.FlightService_DoActionServer) error {
		stream, stop := withHeartbeats(stream)
		defer stop()
		return run(s, body, stream)
	}
}

// withHeartbeats sends empty results until stop is called. Other results must go to the stream that it returns.
func withHeartbeats(stream flight.FlightService_DoActionServer) (_ flight.FlightService_DoActionServer, stop func()) {
	shared, done := &sharedStream{FlightService_DoActionServer: stream}, make(chan struct{})
	var beats sync.WaitGroup
	beats.Go(func() {
		for beat := time.Tick(transport.Heartbeat); ; {
			select {
			case <-beat:
				_ = shared.Send(&flight.Result{}) // a broken stream also ends the action's context
			case <-done:
				return
			}
		}
	})
	return shared, func() {
		close(done)
		beats.Wait()
	}
}

// sharedStream lets two goroutines send.
type sharedStream struct {
	flight.FlightService_DoActionServer
	mutex sync.Mutex
}

func (s *sharedStream) Send(result *flight.Result) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.FlightService_DoActionServer.Send(result)
}
