package server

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
	s := &beatingStream{FlightService_DoActionServer: stream}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.timer = time.AfterFunc(transport.Heartbeat, s.beat)
	return s, s.stop
}

// beatingStream has a timer and no goroutine, which a quick action would have to wake.
type beatingStream struct {
	flight.FlightService_DoActionServer
	mutex sync.Mutex
	timer *time.Timer // nil once stopped
}

func (s *beatingStream) Send(result *flight.Result) error { return s.SendMsg(result) }

func (s *beatingStream) SendMsg(result any) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.FlightService_DoActionServer.SendMsg(result)
}

func (s *beatingStream) beat() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	// A broken stream also ends the action's context.
	if s.timer != nil && s.FlightService_DoActionServer.SendMsg(&flight.Result{}) == nil {
		s.timer.Reset(transport.Heartbeat)
	}
}

func (s *beatingStream) stop() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.timer.Stop()
	s.timer = nil
}
