// Package monitor tells an operator what a gateway does: Prometheus metrics, and a log of slow and refused calls.
// docs/operations.md lists them.
package monitor

import (
	"cmp"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/time/rate"

	"isotach/access"
	"isotach/fault"
	"isotach/internal/admission"
	"isotach/store"
)

// maxRequestText is how much of a request goes into the log.
const maxRequestText = 1000

// Monitor watches the calls of all fronts. Nil watches nothing.
type Monitor struct {
	log      *slog.Logger
	slow     time.Duration
	registry *prometheus.Registry
	seconds  *prometheus.HistogramVec
	failures *prometheus.CounterVec
	active   atomic.Int64
	// refusals keeps strangers from filling the log.
	refusals *rate.Limiter
}

// New returns a monitor that logs the calls that take longer than slow, unless that is 0.
func New(log *slog.Logger, slow time.Duration, budget *admission.Budget) *Monitor {
	m := &Monitor{log: log, slow: slow, registry: prometheus.NewRegistry(), refusals: rate.NewLimiter(1, 20)}
	m.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(m.registry)
	m.seconds = add.NewHistogramVec(prometheus.HistogramOpts{
		Name: "isotach_call_seconds", Help: "How long calls took, failed ones included.",
		Buckets: []float64{0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100},
	}, []string{"front", "call"})
	m.failures = add.NewCounterVec(prometheus.CounterOpts{
		Name: "isotach_failures_total", Help: "Calls that failed, by the kind of error.",
	}, []string{"front", "kind"})
	for _, gauge := range []struct {
		name, help string
		read       func() int64
	}{
		{"isotach_calls_active", "Calls under way.", m.active.Load},
		{"isotach_query_memory_limit_bytes", "The memory that large queries share.", func() int64 { return budget.Usage().Capacity }},
		{"isotach_query_memory_used_bytes", "The memory that large queries hold.", func() int64 { return budget.Usage().Used }},
		{"isotach_queries_waiting", "Large queries that wait for memory.", func() int64 { return budget.Usage().Waiting }},
	} {
		add.NewGaugeFunc(prometheus.GaugeOpts{Name: gauge.name, Help: gauge.help}, func() float64 { return float64(gauge.read()) })
	}
	add.NewCounterFunc(prometheus.CounterOpts{
		Name: "isotach_stalled_clients_cut_total", Help: "Connections closed for sitting on memory that others waited for.",
	}, func() float64 { return float64(budget.Usage().HangUps) })
	return m
}

// Handler serves one scrape of the metrics, with those of a store as it is now.
func (m *Monitor) Handler(caller *access.Caller, st *store.Store) http.Handler {
	return promhttp.HandlerFor(prometheus.Gatherers{m.registry, waitingRuns(caller, st)}, promhttp.HandlerOpts{DisableCompression: true})
}

// Call is what a front says of a call that has ended.
type Call struct {
	// Front and Name become labels, so they must come from a fixed set and never from a client.
	Front, Name string
	// Began is what Begin returned.
	Began time.Time
	// Lasting marks a subscription, which is not slow however long it takes.
	Lasting bool
	Err     error
}

// Details are asked for only when a call is logged.
type Details struct{ Token, Client, Request string }

// Begin counts a call as under way, until End.
func (m *Monitor) Begin() time.Time {
	if m == nil {
		return time.Time{}
	}
	m.active.Add(1)
	return time.Now()
}

// End records a call.
func (m *Monitor) End(call Call, details func() Details) {
	if m == nil {
		return
	}
	m.active.Add(-1)
	took, kind := time.Since(call.Began), fault.KindOf(call.Err)
	m.seconds.WithLabelValues(call.Front, call.Name).Observe(took.Seconds())
	if call.Err != nil {
		m.failures.WithLabelValues(call.Front, string(kind)).Inc()
	}
	switch {
	case kind == fault.Unauthenticated || kind == fault.Forbidden:
		if m.refusals.Allow() {
			d := details()
			m.log.Warn("refused", "front", call.Front, "call", call.Name, "token", d.Token, "client", d.Client, "why", call.Err)
		}
	case m.slow > 0 && took > m.slow && !call.Lasting:
		d := details()
		m.log.Warn("slow call", "front", call.Front, "call", call.Name, "token", d.Token, "client", d.Client,
			"seconds", took.Round(time.Microsecond).Seconds(), "outcome", cmp.Or(string(kind), "ok"), "request", fault.Excerpt(d.Request, maxRequestText))
	}
}
