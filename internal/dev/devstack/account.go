package devstack

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"os/user"
	"slices"
	"strconv"
	"strings"
)

// An account is the user that PostgreSQL runs as. The zero value is our own.
type account struct {
	name     string
	uid, gid uint32
}

// postgresAccount picks an unprivileged user when we are root, as whom
// PostgreSQL refuses to run.
func postgresAccount() account {
	if os.Geteuid() != 0 {
		return account{}
	}
	for _, name := range []string{"postgres", "nobody"} {
		found, err := user.Lookup(name)
		if err != nil {
			continue
		}
		// macOS gives nobody the id -2.
		uid, uidErr := strconv.ParseInt(found.Uid, 10, 64)
		gid, gidErr := strconv.ParseInt(found.Gid, 10, 64)
		if errors.Join(uidErr, gidErr) == nil && uid != 0 {
			return account{name: name, uid: uint32(uid), gid: uint32(gid)}
		}
	}
	return account{name: "nobody", uid: 65534, gid: 65534}
}

func (a account) isOurs() bool { return a == account{} }

// command prepares a program to run as a, untouched by the PG* variables and
// locale that the user has set for other servers.
func (a account) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "PG") })
	cmd.Env = append(cmd.Env, "LC_ALL=C", "TZ=UTC")
	cmd.Dir = string(os.PathSeparator) // the current folder may be closed to a
	cmd.SysProcAttr = a.attributes()
	return cmd
}

// reaches reports whether a can enter dir. It tries, because modes alone do
// not tell of access lists and security modules.
func (a account) reaches(dir string) bool {
	return a.isOurs() || a.command(context.Background(), "/bin/sh", "-c", `cd "$1"`, "sh", dir).Run() == nil
}

// own gives a a file or folder that we have just made.
func (a account) own(path string) error {
	if a.isOurs() {
		return nil
	}
	return os.Lchown(path, int(a.uid), int(a.gid))
}
