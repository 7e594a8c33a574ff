// Package drill tests a tool's contract against its provider. It runs a real
// executor in a namespace of its own, puts faults between it and the provider,
// and judges by the provider's records.
package drill

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/door/apiclient"
	"github.com/semelhq/semel/internal/text/suggest"
	"github.com/semelhq/semel/tool"
)

// Options set up a [Drill]. Count, Costs, WaitForExpiry, Listen and Worker may be left out.
type Options struct {
	// Config is changed by the drill, and is good for nothing but closing afterwards.
	Config *config.Config
	Tool   string
	Args   Args
	// Count is a shell command that prints how many effects the provider holds for $SEMEL_TRIAL.
	Count         string
	Costs         *Costs
	WaitForExpiry bool
	// Listen is the address at which the provider's events reach the drill's executor.
	Listen string
	// Worker runs the tool, unless Semel calls it itself.
	Worker *Worker
	// Child is a command that, with [ChildVariable] set, calls [RunChild] on the same configuration and tool.
	Child []string
	// Progress is told what is going on, in lines that are safe for a terminal.
	Progress io.Writer
}

// A Drill is run once.
type Drill struct {
	Options
	// tool is as its owner declared it, with no fault in its driver.
	tool     *tool.Tool
	contract classifier.Contract
	// counter is nil with no count command.
	counter *counter
	faults  *faults
	place   place
	// agent and operator reach the executor.
	agent, operator *apiclient.Client
	// countLag is how long an ordinary effect took to show in the count.
	countLag time.Duration
	// keyHonored is the outcome of that trial, which others need to tell a key that is ignored from one that is forgotten.
	keyHonored func() outcome
	saying     sync.Mutex
}

// New checks all that can be checked with no request and no command.
func New(options Options) (*Drill, error) {
	t := options.Config.Tools[options.Tool]
	switch names := slices.Sorted(maps.Keys(options.Config.Tools)); {
	case options.Worker != nil:
		t = options.Worker.tool
		options.Config.Tools = map[string]*tool.Tool{options.Tool: t}
	case options.Config.WorkerTools[options.Tool] != nil:
		return nil, fmt.Errorf("a worker runs the tool %.200q; give --worker, the command that starts it", options.Tool)
	case len(names) == 0:
		return nil, errors.New("the configuration declares no tool; add the one to test under `tools`, or give --worker")
	case t == nil:
		return nil, fmt.Errorf("the configuration declares no tool %.200q; %s", options.Tool, suggest.Hint(options.Tool, names))
	}
	if options.Listen != "" && t.Contract.Webhook == nil {
		return nil, fmt.Errorf("the tool %.200q has no webhook, so nothing would come to --listen; leave it out", options.Tool)
	}
	d := &Drill{Options: options, tool: t, contract: t.Contract}
	if options.Count != "" {
		d.counter = &counter{command: options.Count, within: countWithin, secrets: options.Config.Secrets}
	}
	return d, d.Config.Secrets.ScrubError(d.checkArgs())
}

// Run makes the trials, and leaves nothing behind but the effects at the provider.
// A trial that fails is no error.
func (d *Drill) Run(ctx context.Context) (report *Report, err error) {
	defer func() { err = d.Config.Secrets.ScrubError(err) }()
	if d.contract.Effect == classifier.Read {
		return d.report(d.runTrials(ctx, nil, outcome{})), nil
	}
	if err := d.checkCounter(ctx); err != nil {
		return nil, fmt.Errorf("%w. No effect was made", err)
	}
	listener, err := listen(ctx, d.Listen)
	if err != nil {
		return nil, fmt.Errorf("%w; give --listen a free HOST:PORT. No effect was made", err)
	}
	defer func() { _ = listener.Close() }()
	cleanUp, err := d.setUpNamespace(ctx)
	defer func() {
		left := cleanUp()
		if left != nil && ctx.Err() != nil {
			err = left // it would be lost behind the interruption
		} else {
			err = errors.Join(err, left)
		}
	}()
	if err != nil {
		return nil, err
	}
	d.faults = &faults{Driver: d.tool.Driver, contract: d.contract, over: ctx}
	if err := d.ordinaryCall(ctx); err != nil {
		return nil, err
	}
	retried := d.hiddenRetry(ctx)
	// The child goes first and alone, so that it takes no other trial's work with it.
	killed := d.killInMidCall(ctx)
	var outcomes []outcome
	err = serve(ctx, listener, isolate(d.Config, d.tool, d.faults), func(ctx context.Context, agent, operator *apiclient.Client) error {
		d.agent, d.operator = agent, operator
		outcomes = d.runTrials(ctx, killed, retried)
		return ctx.Err()
	})
	if err != nil {
		return nil, err
	}
	if d.Worker != nil {
		err = d.Worker.checkRunning()
	}
	return d.report(outcomes), err
}

// ordinaryCall shows, for the price of one effect, that the arguments work and that the count sees them.
func (d *Drill) ordinaryCall(ctx context.Context) error {
	d.say("Making one ordinary call.")
	t := d.newTask("ordinary", newTrialValue(), noFault)
	reply := d.sendPastSemel(ctx, t, t.call)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if !accepted(reply) && d.Worker != nil && d.Worker.proxy != nil {
		if cause := d.Worker.proxy.unreachable.Load(); cause != nil {
			return fmt.Errorf("an ordinary call got no answer from the provider: %w; check --provider", *cause)
		}
	}
	if !accepted(reply) {
		return fmt.Errorf("an ordinary call, with no fault, did not succeed: %s; mend the tool or %s, then run the drill again", describeReply(reply), d.Args.name)
	}
	if d.counter == nil {
		return nil
	}
	n, lag, err := d.awaitCount(ctx, t.value, 1)
	d.countLag = lag
	switch {
	case err != nil:
		return err
	case n == 0:
		return fmt.Errorf("the provider took an ordinary call, yet --count still prints 0 for SEMEL_TRIAL=%s after %s; "+
			"have it count the records that hold that value, or, if the provider has none, mend the tool's classify", t.value, formatDuration(d.showWithin()))
	case n > 1:
		return fmt.Errorf("--count prints %d for SEMEL_TRIAL=%s after one request; have it count each effect once, or find what sends requests again on their way", n, t.value)
	}
	return nil
}

// newTrialValue has only letters and digits, so that it can stand in an id, an address or a shell command.
func newTrialValue() string { return "drill" + strings.ToLower(rand.Text()[:12]) }
