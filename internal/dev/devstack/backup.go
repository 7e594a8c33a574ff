package devstack

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Run runs one of PostgreSQL's programs, such as pg_dump, against a private server. A relative path in args is beside its data.
func (p *Postgres) Run(ctx context.Context, program string, args ...string) error {
	p.mu.Lock()
	c := p.cluster
	p.mu.Unlock()
	if c == nil {
		return errNotOurs
	}
	// The password stays off the command line.
	cmd := c.user.command(ctx, c.binaries.program(program), append([]string{"-d", strings.Replace(p.url, ":"+c.password, "", 1)}, args...)...)
	cmd.Dir, cmd.Env = c.home, append(cmd.Env, "PGPASSWORD="+c.password)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", program, err, output)
	}
	return nil
}

// BackUp takes a base backup of a private server, under a name.
func (p *Postgres) BackUp(ctx context.Context, name string) error {
	return p.Run(ctx, "pg_basebackup", "-D", name, "--checkpoint=fast", "--no-sync", "--no-manifest")
}

// GoBackTo crashes a private server, and puts a backup in place of its data, which uses the backup up. Restart starts it again.
func (p *Postgres) GoBackTo(name string) error {
	if err := p.Crash(); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := os.RemoveAll(p.cluster.data()); err != nil {
		return err
	}
	return os.Rename(filepath.Join(p.cluster.home, name), p.cluster.data())
}
