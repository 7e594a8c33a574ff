package mcptool

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"sync"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/internal/driver/secret"
)

// olderRevision is the newest one whose handshake every older server knows.
const olderRevision = "2025-11-25"

// inherited is all that a child gets of Semel's environment, which holds the secrets of every tool.
var inherited = []string{
	"PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "TZ", "TMPDIR",
	"SYSTEMROOT", "PATHEXT", "TEMP", "USERPROFILE", "APPDATA", "LOCALAPPDATA",
}

// A program is a server that runs as a child process, which its tools' attempts share.
type program struct {
	folder  string
	secrets *secret.Set

	// starting is held while a child is chosen or started. It guards older.
	starting chan struct{}
	// older skips the newest handshake, on which some older servers hang or die.
	older bool

	mu      sync.Mutex
	current *lease
	running map[*child]bool
	closed  bool
}

// A lease counts a child's users, so that one that has been replaced can finish the calls that it has.
type lease struct {
	launch  *launch
	child   *child
	session *session
	users   int
}

// A launch is a program with the command and the sorted environment that one version gives it.
type launch struct {
	program      *program
	command, env []string
}

func (l *launch) identity() (where, who string) {
	return fmt.Sprintf("%q", l.command), fmt.Sprintf("%q", l.env)
}

func (l *launch) open(ctx context.Context) (*session, error) { return l.program.open(ctx, l) }

func (p *program) open(ctx context.Context, as *launch) (*session, error) {
	select {
	case p.starting <- struct{}{}:
		defer func() { <-p.starting }()
	case <-ctx.Done():
		return nil, &notSent{classifier.Transient, "the timeout ran out while the MCP server was starting"}
	}
	s := p.reuse(as)
	if s != nil {
		return s, nil
	}
	c, err := p.start(as)
	if err != nil {
		verdict := classifier.Transient
		if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
			verdict = classifier.Fatal
		}
		return nil, &notSent{verdict, "the MCP server could not be started: " + err.Error()}
	}
	l, version := &lease{launch: as, child: c, session: &session{tap: &tap{}}, users: 1}, ""
	if p.older {
		version = olderRevision
	}
	if err := l.session.connect(ctx, c, version); err != nil {
		p.older = !p.older
		_ = c.Close()
		stderrText, _ := p.secrets.ScrubBroken(c.stderrText())
		return nil, &notSent{classifier.Transient, fmt.Sprintf("no handshake with the MCP server (%v); on standard error it wrote: %s", err, stderrText)}
	}
	l.session.release = func() { p.release(l) }
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := p.current; last != nil && last.users == 0 {
		_ = last.child.Close()
	}
	p.current = l
	return l.session, nil
}

// reuse is nil unless there is a child that has answered everything so far, and
// was started in this way: a call must be made as whom its digest says.
func (p *program) reuse(as *launch) *session {
	p.mu.Lock()
	defer p.mu.Unlock()
	l := p.current
	if l == nil || l.session.unanswered.Load() || l.child.stopped.Err() != nil ||
		!slices.Equal(l.launch.command, as.command) || !slices.Equal(l.launch.env, as.env) {
		return nil
	}
	l.users++
	return l.session
}

func (p *program) release(l *lease) {
	p.mu.Lock()
	defer p.mu.Unlock()
	l.users--
	if l.users == 0 && (l != p.current || l.session.unanswered.Load()) {
		_ = l.child.Close()
	}
}

func (p *program) start(as *launch) (*child, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, errors.New("the executor is stopping")
	}
	cmd := exec.Command(as.command[0], as.command[1:]...)
	cmd.Dir, cmd.Env = p.folder, []string{} // nil would mean all of Semel's
	for _, name := range inherited {
		if value, set := os.LookupEnv(name); set {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	cmd.Env = append(cmd.Env, as.env...)
	c, err := startChild(cmd)
	if err != nil {
		return nil, err
	}
	p.running[c] = true
	go func() {
		<-c.ended
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.running, c)
	}()
	return c, nil
}

func (p *program) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	for c := range p.running {
		_ = c.Close()
	}
	for c := range p.running {
		<-c.ended
	}
}
