package mcptool

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"slices"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/internal/driver/secret"
)

// inherited is all that a child gets of Semel's environment, which holds the secrets of every tool.
var inherited = []string{
	"PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "TZ", "TMPDIR",
	"SYSTEMROOT", "PATHEXT", "TEMP", "USERPROFILE", "APPDATA", "LOCALAPPDATA",
}

// A program is a server that runs as a child process. It has one session, which all agents share.
type program struct {
	folder  string
	secrets *secret.Set
	// env is sorted.
	command, env []string
}

// Program returns the server that a command starts. Env has its variables, as NAME=value.
// Servers of one name share a child, which is replaced when a call needs another command or environment.
func (s *Servers) Program(name string, command, env []string) *Server {
	return s.server("program "+name, &program{s.Folder, s.Secrets, command, slices.Sorted(slices.Values(env))})
}

func (p *program) identity() (where, who string) {
	return fmt.Sprintf("%q", p.command), fmt.Sprintf("%q", p.env)
}

func (p *program) equal(other dialer) bool {
	o, ok := other.(*program)
	return ok && slices.Equal(p.command, o.command) && slices.Equal(p.env, o.env)
}

func (p *program) dial() (connection, error) {
	cmd := exec.Command(p.command[0], p.command[1:]...)
	cmd.Dir, cmd.Env = p.folder, []string{} // nil would mean all of Semel's
	for _, name := range inherited {
		if value, set := os.LookupEnv(name); set {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	cmd.Env = append(cmd.Env, p.env...)
	c, err := startChild(cmd, p.secrets)
	if err == nil {
		return c, nil
	}
	verdict := classifier.Transient
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		verdict = classifier.Fatal
	}
	return nil, &notSent{verdict: verdict, why: "the MCP server could not be started: " + err.Error()}
}
