package executor

import (
	"context"
	"time"

	"github.com/rs/zerolog"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/core/tracing"
	"github.com/semelhq/semel/internal/store/ledger"
)

// warnOfSkew is far more than the clocks of two synchronized hosts differ by.
const warnOfSkew = time.Second

// A Meter counts what one executor does. Its methods must not block.
type Meter interface {
	Attempted(tool string, warrant classifier.Warrant, verdict classifier.Verdict, took time.Duration)
	LookedUp(tool string, finding classifier.Finding, took time.Duration)
	// Ended says that an intent has become final. Its tool may be any name that an agent wrote.
	Ended(tool string, state intent.State, code intent.Code)
	Committed(commands int, took time.Duration)
	// Skewed says how far the database's clock was ahead of this executor's at a commit.
	Skewed(by time.Duration)
	// Compared says in how many keys a tool differs from another executor's.
	Compared(tool string, differing int)
	Repaired(intent.Repair)
}

// Slots is how many slots are held, of how many.
func (e *Executor) Slots() (held, total int) {
	return e.config.Slots - e.slots.countFree(), e.config.Slots
}

// An observer feeds the meter, warns, and makes the spans. For an intent with no trace
// context it allocates nothing, unless every intent is traced.
type observer struct {
	meter    Meter
	tracer   trace.Tracer
	traceAll bool
	log      zerolog.Logger
	// skewLog lets one line through each minute.
	skewLog zerolog.Logger
}

func newObserver(config Config) *observer {
	provider := config.Traces
	if provider == nil {
		provider = otel.GetTracerProvider() // which follows one that the application sets later
	}
	return &observer{
		meter: config.Meter, tracer: provider.Tracer("github.com/semelhq/semel"), traceAll: config.Traces != nil,
		log: config.Log, skewLog: config.Log.Sample(&zerolog.BurstSampler{Burst: 1, Period: time.Minute}),
	}
}

func (o *observer) committed(timing ledger.Timing) {
	skew := timing.Clock.Skew()
	if o.meter != nil {
		o.meter.Committed(timing.Commands, timing.Took)
		o.meter.Skewed(skew)
	}
	// The time that the batch took may all have passed between the readings of the two clocks.
	if skew < -warnOfSkew || skew-timing.Took > warnOfSkew {
		o.skewLog.Warn().Stringer("database_ahead_by", skew).
			Msg("the clocks of PostgreSQL and this executor disagree, which can delay calls or leave doubts to a person; synchronize both hosts' clocks")
	}
}

// announced counts the intents that a step has ended. An intent's end has one event, however often it is written afterwards.
func (o *observer) announced(events []rules.Event) {
	for _, event := range events {
		view, isIntent := event.Data.(*intent.View)
		if o.meter == nil || !isIntent || !view.State.Final() || event.Type != view.State.Event() {
			continue
		}
		var code intent.Code
		if view.State == intent.Failed && view.Error != nil {
			code = view.Error.Code
		}
		o.meter.Ended(view.Tool, view.State, code)
	}
}

// acted logs what has gone into the audit trail, decisions among it. It leaves the note out, since no erasure can reach a log.
func (o *observer) acted(acts []*record.Act) {
	for _, act := range acts {
		o.log.Info().Str("operator", act.Operator).Str("action", act.Action).Str("subject", act.Subject).
			Str("agent", act.Agent).Str("tool", act.Tool).Str("detail", act.Detail).Msg("recorded in the audit trail")
	}
}

// compared reports the keys in which a tool differs from its last registration. It never has their values.
func (o *observer) compared(tool string, differing []string) {
	if o.meter != nil {
		o.meter.Compared(tool, len(differing))
	}
	if len(differing) > 0 {
		o.log.Warn().Str("tool", tool).Strs("keys", differing).
			Msg("an executor has lately offered this tool under another contract or policy; unless a rollout is under way, give them all the same configuration")
	}
}

// admitting gives an admission its trace context. The span is nil unless it is recorded.
func (o *observer) admitting(ctx context.Context, admit *rules.Admit, agent string, s intent.Submission) trace.Span {
	if !o.traceAll && !trace.SpanContextFromContext(ctx).IsValid() {
		return nil
	}
	ctx, span := o.tracer.Start(ctx, "semel.admit", trace.WithSpanKind(trace.SpanKindConsumer))
	admit.Trace = tracing.Pack(ctx)
	if !span.IsRecording() {
		return nil
	}
	span.SetAttributes(attribute.String("semel.id", s.ID()), attribute.String("semel.agent", agent))
	if s.Intent != nil {
		span.SetAttributes(attribute.String("semel.tool", s.Intent.Tool))
	}
	return span
}

// endAdmissionSpan ends an admission's span. An error's words may quote what was sent, so no span has them.
func endAdmissionSpan(span trace.Span, a rules.Admission) {
	if span == nil {
		return
	}
	switch {
	case a.Intent != nil:
		span.SetAttributes(attribute.String("semel.state", string(a.Intent.State)), attribute.Bool("semel.seen_before", a.Intent.SeenBefore))
	case a.Plan != nil:
		span.SetAttributes(attribute.String("semel.state", string(a.Plan.State)), attribute.Bool("semel.seen_before", a.Plan.SeenBefore))
	case a.Conflict != nil:
		span.SetStatus(codes.Error, "conflict")
	default:
		span.SetStatus(codes.Error, "unconfirmed")
	}
	span.End()
}

// An observation is one call, from its start.
type observation struct {
	meter Meter
	tool  string
	began time.Time
	// span is nil unless it is recorded.
	span trace.Span
}

// calling puts the job's trace context in ctx, where its driver finds it.
func (o *observer) calling(ctx context.Context, job *rules.Job, name string) (context.Context, observation) {
	call := observation{meter: o.meter, tool: job.Tool.Name}
	if o.meter != nil {
		call.began = time.Now()
	}
	if !o.traceAll && job.Trace == "" {
		return ctx, call
	}
	parent, state := tracing.Unpack(job.Trace)
	ctx, span := o.tracer.Start(tracing.With(ctx, parent, state), name, trace.WithSpanKind(trace.SpanKindClient))
	if span.IsRecording() {
		call.span = span
		span.SetAttributes(attribute.String("semel.id", job.Call.ID), attribute.String("semel.agent", job.Call.Agent),
			attribute.String("semel.tool", call.tool), attribute.Int("semel.attempt", job.Call.Attempt))
	}
	return ctx, call
}

func (c observation) attempted(warrant classifier.Warrant, verdict classifier.Verdict) {
	if c.meter != nil {
		c.meter.Attempted(c.tool, warrant, verdict, time.Since(c.began))
	}
	if c.span != nil {
		c.span.SetAttributes(attribute.String("semel.warrant", string(warrant)), attribute.Stringer("semel.verdict", verdict))
		if verdict != classifier.Succeeded && verdict != classifier.Pending {
			c.span.SetStatus(codes.Error, verdict.String())
		}
		c.span.End()
	}
}

func (c observation) lookedUp(finding classifier.Finding) {
	if c.meter != nil {
		c.meter.LookedUp(c.tool, finding, time.Since(c.began))
	}
	if c.span != nil {
		c.span.SetAttributes(attribute.Stringer("semel.finding", finding))
		if finding == classifier.Inconclusive {
			c.span.SetStatus(codes.Error, finding.String())
		}
		c.span.End()
	}
}
