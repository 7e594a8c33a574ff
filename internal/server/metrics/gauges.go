package metrics

import (
	"context"
	"crypto/tls"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/semelhq/semel/intent"
)

const (
	// freshFor bounds how often scrapes can reach a source.
	freshFor = 3 * time.Second
	// readWithin is well inside the 10 s that Prometheus allows a scrape.
	readWithin = 3 * time.Second
	// durable is the consumer that all executors share.
	durable = "executors"
)

// Sources are what the gauges are read from.
type Sources struct {
	Pool   *pgxpool.Pool
	Schema string
	// Destinations are the outbox's, besides JetStream. They show 0 while nothing waits.
	Destinations func() []string
	JetStream    jetstream.JetStream
	// Intents names the stream that agents publish to.
	Intents string
	Slots   func() (held, total int)
	Budgets func(context.Context) ([]intent.BudgetView, error)
	// Certificate gives the listener's, or nil if it has none.
	Certificate func() *tls.Certificate
	Log         zerolog.Logger
}

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

func gauge(desc *prometheus.Desc, value float64, labels ...string) prometheus.Metric {
	metric, err := prometheus.NewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	if err != nil {
		return prometheus.NewInvalidMetric(desc, err)
	}
	return metric
}

var (
	slotsInUse    = describe("semel_slots_in_use", "Slots of this executor that calls hold.")
	slotsTotal    = describe("semel_slots", "Slots that this executor has.")
	databaseUp    = describe("semel_database_up", "Whether this executor could read the fleet's state from PostgreSQL.")
	natsUp        = describe("semel_nats_up", "Whether this executor could read the intents stream's state from JetStream.")
	tlsExpiry     = describe("semel_tls_expiry_timestamp_seconds", "When the listener's certificate expires.")
	intakePending = describe("semel_intake_pending", "Messages in JetStream that are not yet recorded.")
)

type gauges struct {
	slots       func() (held, total int)
	certificate func() *tls.Certificate
	sources     []*source
}

func newGauges(s Sources) *gauges {
	return &gauges{slots: s.Slots, certificate: s.Certificate, sources: []*source{
		{up: databaseUp, read: s.readDatabase, log: s.Log.With().Str("source", "PostgreSQL").Logger()},
		{up: budgetsUp, read: s.readBudgets, log: s.Log.With().Str("source", "budgets").Logger()},
		{up: natsUp, read: s.readStream, log: s.Log.With().Str("source", "JetStream").Logger()},
	}}
}

// Describe sends nothing, since which gauges there are depends on what answers.
func (*gauges) Describe(chan<- *prometheus.Desc) {}

func (g *gauges) Collect(out chan<- prometheus.Metric) {
	held, total := g.slots()
	out <- gauge(slotsInUse, float64(held))
	out <- gauge(slotsTotal, float64(total))
	if certificate := g.certificate(); certificate != nil {
		out <- gauge(tlsExpiry, float64(certificate.Leaf.NotAfter.Unix()))
	}
	var all sync.WaitGroup
	for _, s := range g.sources {
		all.Go(func() { s.collect(out) })
	}
	all.Wait()
}

// readStream counts what a work queue holds, because a consumer that is ahead of it reports
// nothing pending. Any other stream keeps what has been acked, so only its consumer can tell.
func (s Sources) readStream(ctx context.Context) ([]prometheus.Metric, error) {
	stream, err := s.JetStream.Stream(ctx, s.Intents)
	if err != nil {
		return nil, err
	}
	if info := stream.CachedInfo(); info.Config.Retention == jetstream.WorkQueuePolicy {
		return []prometheus.Metric{gauge(intakePending, float64(info.State.Msgs))}, nil
	}
	consumer, err := stream.Consumer(ctx, durable)
	if err != nil {
		return nil, err
	}
	info := consumer.CachedInfo()
	return []prometheus.Metric{gauge(intakePending, float64(info.NumPending)+float64(info.NumAckPending))}, nil
}

// A source is read by one goroutine at a time, however many scrape. While it
// fails its gauges are absent, since a zero would scale a fleet down.
type source struct {
	up   *prometheus.Desc
	read func(context.Context) ([]prometheus.Metric, error)
	log  zerolog.Logger

	mu   sync.Mutex
	last *reading
}

// A reading's other fields are set once done is closed.
type reading struct {
	done    chan struct{}
	ended   time.Time
	metrics []prometheus.Metric
	err     error
}

func (s *source) collect(out chan<- prometheus.Metric) {
	r, up := s.reading(), 0.0
	select {
	case <-r.done:
		if r.err == nil {
			up = 1
			for _, metric := range r.metrics {
				out <- metric
			}
		}
	case <-time.After(readWithin): // a NATS connection that is dialing heeds no context
	}
	out <- gauge(s.up, up)
}

func (s *source) reading() *reading {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.last != nil && !s.last.stale() {
		return s.last
	}
	r := &reading{done: make(chan struct{})}
	s.last = r
	go func() {
		defer close(r.done)
		ctx, cancel := context.WithTimeout(context.Background(), readWithin)
		defer cancel()
		r.metrics, r.err = s.read(ctx)
		if r.err != nil {
			s.log.Warn().Err(r.err).Msg("a scrape could not read its gauges")
		}
		r.ended = time.Now()
	}()
	return r
}

func (r *reading) stale() bool {
	select {
	case <-r.done:
		return time.Since(r.ended) >= freshFor
	default:
		return false
	}
}
