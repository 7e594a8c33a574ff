package drill

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/wire"
	"github.com/semelhq/semel/internal/text/suggest"
)

const (
	// maxBody bounds what is read of one request from a worker, to the drill or to its provider.
	maxBody = 16 << 20
	// holdPull is how long a request for work waits for a job, so that none goes to a worker that has frozen.
	holdPull = time.Second
)

// A jobServer speaks Semel's side of the workers' protocol, for one tool.
type jobServer struct {
	config      *config.Config
	tool, token string
	// declared gets the worker's first declaration.
	declared  chan declaration
	declaring sync.Once
	offers    chan offer
	// awaited has a chan wire.JobAnswer under the receipt of each job that is out.
	awaited     sync.Map
	workerEnded <-chan struct{}
}

type offer struct {
	job      wire.Job
	deadline time.Time
}

func newJobServer(cfg *config.Config, name, token string, workerEnded <-chan struct{}) *jobServer {
	return &jobServer{config: cfg, tool: name, token: token, declared: make(chan declaration, 1), offers: make(chan offer), workerEnded: workerEnded}
}

// declare compiles a worker's tools as an executor does, so the file wins. The person who runs the drill needs no grant.
func declare(cfg *config.Config, name string, text []byte) declaration {
	tools, err := cfg.Declare(access.Actor{Name: agentName, Works: []string{"*"}}, text)
	switch {
	case err != nil:
		err = fmt.Errorf("the worker's declaration cannot be used: %w", err)
	case tools[name] == nil:
		err = fmt.Errorf("the worker declares no tool %.200q; %s", name, suggest.Hint(name, slices.Sorted(maps.Keys(tools))))
	}
	return declaration{text, tools[name], err}
}

func (j *jobServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request struct {
		wire.WorkRequest
		wire.JobAnswers
	}
	arrived := time.Now()
	if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+j.token)) != 1 {
		http.Error(w, "the token is not the drill's; use SEMEL_TOKEN", http.StatusUnauthorized)
		return
	}
	if r.URL.Path != "/v1/work" && r.URL.Path != "/v1/work/answers" {
		http.Error(w, "the drill serves only workers; run the function as a worker's tool", http.StatusNotFound)
		return
	}
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBody)).Decode(&request); err != nil {
		http.Error(w, "the body cannot be read; send a JSON object of at most 16 MiB", http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	// A job that does not reach the worker is in doubt, and an answer is sent again.
	if r.URL.Path == "/v1/work" {
		_ = encoder.Encode(j.pull(r.Context(), request.Tools, arrived))
	} else {
		_ = encoder.Encode(j.take(request.Answers))
	}
}

func (j *jobServer) pull(ctx context.Context, tools json.RawMessage, arrived time.Time) wire.Work {
	j.declaring.Do(func() { j.declared <- declare(j.config, j.tool, tools) })
	select {
	case o := <-j.offers:
		o.job.DeadlineMS = int(o.deadline.Sub(arrived).Milliseconds())
		return wire.Work{Jobs: []wire.Job{o.job}}
	case <-time.After(holdPull):
	case <-ctx.Done():
	}
	return wire.Work{Jobs: []wire.Job{}}
}

// take drops an answer that nothing waits for any more.
func (j *jobServer) take(answers []wire.JobAnswer) wire.TakenAnswers {
	for _, answer := range answers {
		if waiting, ok := j.awaited.LoadAndDelete(answer.Receipt); ok {
			waiting.(chan wire.JobAnswer) <- answer
		}
	}
	return wire.TakenAnswers{Items: make([]wire.TakenAnswer, len(answers))}
}

// run hands a job over once. If no answer comes by the context's deadline, it makes one that has no receipt.
func (j *jobServer) run(ctx context.Context, kind string, call intent.Call) wire.JobAnswer {
	job := wire.Job{
		Kind: kind, Receipt: rand.Text(), ID: call.ID, Tool: j.tool, Agent: call.Agent, Run: call.Run,
		Args: call.Args.Raw(), Key: call.Key, Attempt: call.Attempt, Reference: call.Reference,
	}
	answered := make(chan wire.JobAnswer, 1)
	j.awaited.Store(job.Receipt, answered)
	defer j.awaited.Delete(job.Receipt)
	deadline, _ := ctx.Deadline() // every attempt and lookup has one
	select {
	case j.offers <- offer{job, deadline}:
	case <-ctx.Done():
		return wire.JobAnswer{Verdict: "transient", NotSent: true, Detail: "the worker did not ask for work in time"}
	case <-j.workerEnded:
		return wire.JobAnswer{Verdict: "fatal", NotSent: true, Detail: "the worker has ended"}
	}
	select {
	case answer := <-answered:
		answer.Detail = j.config.Secrets.Scrub(answer.Detail)
		return answer
	case <-ctx.Done():
		return wire.JobAnswer{Detail: "the worker did not answer in time"}
	case <-j.workerEnded:
		return wire.JobAnswer{Detail: "the worker has ended"}
	}
}
