package config

import (
	"context"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/driver/secret"
	"github.com/semelhq/semel/tool"
)

// A reloadingDriver is a driver that is built again from its declaration when a file that it
// names has changed. So a new value passes every check that the first did, and a
// request, with its digest, comes wholly from one build.
type reloadingDriver struct {
	// draft, loader and declared are as they were when the tool was first read.
	draft    draft
	loader   loader
	declared value
	build    func(*draft, value) tool.Driver
	timeout  time.Duration
	current  atomic.Pointer[driverVersion]
}

type driverVersion struct {
	driver tool.Driver
	// since is zero for the first.
	since time.Time
	// fault says why a later change was not taken up.
	fault string
}

// reloading builds a driver, and keeps it up to date with the files that build has read.
func (d *draft) reloading(v value, build func(*draft, value) tool.Driver) tool.Driver {
	before := len(v.readings)
	driver := build(d, v)
	seen := slices.Clone(v.readings[before:])
	if driver == nil || len(seen) == 0 || len(v.problems) > 0 {
		return driver
	}
	r := &reloadingDriver{draft: *d, loader: v.forRereading(), build: build, timeout: d.tool.Contract.Timeout}
	r.draft, r.declared = d.copyFor(&r.loader), v.copyFor(&r.loader)
	r.current.Store(&driverVersion{driver: driver})
	v.files.watch(seen, r.rebuild)
	return r
}

// forRereading copies a loader, without what it has met so far and with a folder that holds wherever the process moves.
func (l *loader) forRereading() loader {
	copied := *l
	copied.problems, copied.warnings, copied.readings = nil, nil, nil
	if folder, err := filepath.Abs(l.folder); err == nil {
		copied.folder = folder
	}
	return copied
}

func (r *reloadingDriver) rebuild() {
	l := r.loader
	l.secrets = &secret.Set{}
	d := r.draft.copyFor(&l)
	driver := r.build(&d, r.declared.copyFor(&l))
	if len(l.problems) > 0 {
		kept := *r.current.Load()
		kept.fault = l.failure().Error()
		r.current.Store(&kept)
		return
	}
	d.reader.Secrets.Rotate(r.declared.path, l.secrets.Values()...)
	r.current.Store(&driverVersion{driver: driver, since: time.Now()})
}

// copyFor leaves out the marks that an earlier reading made, so that each reading tells its own problems.
func (d *draft) copyFor(l *loader) draft {
	copied := *d
	for _, s := range []**section{&copied.own, &copied.idempotency, &copied.lookup} {
		*s = (*s).value.copyFor(l).section()
	}
	return copied
}

func (v value) copyFor(l *loader) value {
	v.loader, v.node = l, v.node.unmarked()
	return v
}

func (n *node) unmarked() *node {
	if n == nil {
		return nil
	}
	copied := *n
	copied.reported, copied.items, copied.entries = false, slices.Clone(n.items), slices.Clone(n.entries)
	for i, item := range n.items {
		copied.items[i] = item.unmarked()
	}
	for i, e := range n.entries {
		copied.entries[i].node = e.node.unmarked()
	}
	return &copied
}

func (r *reloadingDriver) Prepare(call intent.Call) (tool.Request, error) {
	e := r.current.Load()
	request, err := e.driver.Prepare(call)
	if err != nil || e.fault == "" {
		return request, err
	}
	return outdatedRequest{request, e.fault, r.draft.reader.Detail}, nil
}

// RequestIdentity is that of the present driver, or nil if its kind has none.
func (r *reloadingDriver) RequestIdentity(call intent.Call) []byte {
	if driver, ok := r.current.Load().driver.(interface{ RequestIdentity(intent.Call) []byte }); ok {
		return driver.RequestIdentity(call)
	}
	return nil
}

// Lookup asks nothing if the driver has changed since the lookup began. Its answer is judged
// by the digest of that moment, and under other credentials "absent" may speak of another account.
func (r *reloadingDriver) Lookup(ctx context.Context, call intent.Call) tool.Answer {
	const slack = time.Second // for the distance between the digest and the deadline's start
	e := r.current.Load()
	if deadline, bounded := ctx.Deadline(); bounded && e.since.After(deadline.Add(-r.timeout-slack)) {
		return tool.Answer{Detail: "the lookup was put off, because the tool's credentials have just changed"}
	}
	return e.driver.Lookup(ctx, call)
}

// An outdatedRequest was built from files that have since changed to something unusable. Its failure says so.
type outdatedRequest struct {
	tool.Request
	fault  string
	detail func(string) string
}

func (o outdatedRequest) Send(ctx context.Context) tool.Reply {
	reply := o.Request.Send(ctx)
	if reply.Verdict == classifier.Fatal || reply.NotSent {
		reply.Detail = o.detail(reply.Detail + " (a changed file was not taken up: " + o.fault + ")")
	}
	return reply
}
