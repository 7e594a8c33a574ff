package drill

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/door/apiclient"
	"github.com/semelhq/semel/tool"
)

// ChildVariable is set for the process that the restart trial kills.
const ChildVariable = "SEMEL_DRILL_CHILD"

// childInput goes to the child on its standard input, since it holds passwords.
type childInput struct {
	Place  place
	Intent []byte
	// Declaration is the worker's, if one runs the tool.
	Declaration []byte
}

// A killedAttempt is the first half of the restart trial.
type killedAttempt struct {
	task *task
	err  error
}

// killInMidCall has another process make a task's first attempt, and kills it
// once the provider has the request and before the executor has the reply.
func (d *Drill) killInMidCall(ctx context.Context) *killedAttempt {
	if d.whyNot(restartTrial) != "" {
		return nil
	}
	d.say("Starting an executor, to kill it in mid-call.")
	t := d.newTask(restartTrial, newTrialValue(), noFault)
	ctx, kill := context.WithTimeout(ctx, setUpWithin+d.contract.Timeout)
	defer kill()
	var stderr head
	cmd := exec.CommandContext(ctx, d.Child[0], d.Child[1:]...)
	cmd.Env, cmd.Stderr, cmd.WaitDelay = append(os.Environ(), ChildVariable+"=1"), &stderr, time.Second
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return &killedAttempt{t, err}
	}
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return &killedAttempt{t, err}
	}
	began := time.Now()
	var reply tool.Reply
	input := childInput{Place: d.place, Intent: d.submission(t.call, "")}
	if d.Worker != nil {
		input.Declaration = d.Worker.text
	}
	err = json.NewEncoder(stdin).Encode(input)
	if err == nil {
		err = json.NewDecoder(stdout).Decode(&reply)
	}
	if err == nil && d.Worker != nil {
		// The child has committed the attempt and stalled. Only this process can hand it to the worker.
		sending, cancel := context.WithTimeout(ctx, d.contract.Timeout)
		defer cancel()
		reply = workerRequest{jobServer: d.Worker.jobServer, call: t.call}.Send(sending)
	}
	kill()
	_ = cmd.Wait() // it says only that the child was killed
	if err != nil {
		return &killedAttempt{t, fmt.Errorf("the executor that was to be killed made no call (%w), saying %q", err, stderr.quote(d.Config.Secrets))}
	}
	t.note(func(log *traffic) {
		log.faultAt = time.Now()
		log.requests = append(log.requests, exchange{reply, began, log.faultAt})
	})
	return &killedAttempt{task: t}
}

// RunChild is an executor that makes one request, writes the reply to out, and waits
// to be killed. It stops by itself when its input ends, so it cannot outlive the drill.
func RunChild(ctx context.Context, cfg *config.Config, name string, in io.Reader, out io.Writer) error {
	var given childInput
	err := json.NewDecoder(in).Decode(&given)
	if given.Declaration != nil {
		cfg.Tools = map[string]*tool.Tool{name: declare(cfg, name, given.Declaration).tool}
	}
	declared := cfg.Tools[name]
	if err != nil || declared == nil {
		return fmt.Errorf("%s is for the drill's own use; unset it", ChildVariable)
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		_, _ = io.Copy(io.Discard, in)
		stop()
	}()
	given.Place.enter(cfg, name)
	listener, err := listen(ctx, "")
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }()
	return serve(ctx, listener, isolate(cfg, declared, stallingDriver{declared.Driver, out, ctx.Done()}), func(ctx context.Context, agent, _ *apiclient.Client) error {
		_, err := agent.SubmitIntent(ctx, given.Intent)
		if err == nil {
			<-ctx.Done()
		}
		return err
	})
}

// A stallingDriver gives the provider's reply to the drill, and never to the executor.
type stallingDriver struct {
	tool.Driver
	out  io.Writer
	over <-chan struct{}
}

type stallingRequest struct {
	tool.Request
	driver stallingDriver
}

func (s stallingDriver) Prepare(call intent.Call) (tool.Request, error) {
	request, err := s.Driver.Prepare(call)
	return stallingRequest{request, s}, err
}

func (r stallingRequest) Send(ctx context.Context) tool.Reply {
	_ = json.NewEncoder(r.driver.out).Encode(r.Request.Send(ctx)) // if the drill has gone, the input has ended too
	<-r.driver.over
	return tool.Reply{}
}
