package devstack

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// What PostgreSQL keeps in its folder.
const (
	homeName     = "postgres"          // belongs to PostgreSQL's user, and holds the data
	pointerName  = "postgres.path"     // names the home, when that had to go elsewhere
	passwordName = "postgres.password" // of the superuser
	logName      = "postgres.log"      // of the latest start

	fallbackPrefix = "semel-postgres-data-"
	superuser      = "semel"
)

// A cluster is PostgreSQL's data on disk, with what it takes to run it.
type cluster struct {
	folder   *folder
	user     account
	binaries binaries
	home     string
	password string
}

// openCluster takes the folder, and makes the data unless it is there.
func openCluster(ctx context.Context, options PostgresOptions, from source) (*cluster, error) {
	c := &cluster{user: postgresAccount()}
	var err error
	if options.Dir == "" {
		c.folder, err = c.temporaryFolder()
	} else {
		c.folder, err = keptFolder(ctx, options.Dir, "postgres")
	}
	if err != nil {
		return nil, err
	}
	if err := c.prepare(ctx, options, from); err != nil {
		return nil, errors.Join(err, c.folder.close())
	}
	return c, nil
}

func (c *cluster) temporaryFolder() (*folder, error) {
	parent := os.TempDir()
	if exists(parent) && !c.user.reaches(parent) {
		parent = "/tmp"
	}
	f, err := temporaryFolder(parent, "postgres")
	if err != nil || c.user.isOurs() {
		return f, err
	}
	if err := os.Chmod(f.path, 0o711); err != nil {
		return nil, errors.Join(err, f.close())
	}
	return f, nil
}

func (c *cluster) prepare(ctx context.Context, options PostgresOptions, from source) error {
	if err := c.findHome(options.Progress); err != nil {
		return err
	}
	version, err := readLine(filepath.Join(c.data(), "PG_VERSION"))
	if errors.Is(err, fs.ErrNotExist) && !exists(c.data()) {
		c.binaries, err = from.find(ctx, c.user, 0, options.Progress)
		if err != nil {
			return err
		}
		return c.create(ctx, !options.Fast && !c.folder.temporary)
	}
	major, parseErr := strconv.Atoi(version)
	if err == nil {
		err = parseErr
	}
	if err == nil {
		c.password, err = readLine(c.folder.file(passwordName))
	}
	if err != nil {
		return fmt.Errorf("the kept PostgreSQL data is unusable (%w): repair that, or remove %s to start empty", err, c.data())
	}
	c.binaries, err = from.find(ctx, c.user, major, options.Progress)
	return err
}

func (c *cluster) data() string { return filepath.Join(c.home, "data") }

// findHome settles where the data lives, and makes that place the first time.
func (c *cluster) findHome(progress io.Writer) error {
	pointer := c.folder.file(pointerName)
	var err error
	c.home, err = readLine(pointer)
	switch {
	case err == nil:
		if !exists(c.home) {
			return fmt.Errorf("%s says that the data is in %s, which is not there: restore it, or remove that file to start empty", pointer, c.home)
		}
		return nil
	case !errors.Is(err, fs.ErrNotExist):
		return err
	}
	c.home = c.folder.file(homeName)
	reachable := c.user.reaches(c.folder.path)
	switch {
	case reachable && exists(c.data()):
		return nil
	case reachable:
		if err := os.MkdirAll(c.home, 0o700); err != nil {
			return err
		}
		return c.user.own(c.home)
	case exists(c.data()):
		return fmt.Errorf("PostgreSQL runs as the user %s, who can no longer reach its data in %s: allow that with `chmod o+x` on the folders above it", c.user.name, c.home)
	}
	c.home, err = c.fallbackHome()
	if err != nil {
		return err
	}
	_, _ = fmt.Fprintf(progress, "PostgreSQL runs as the user %s, who cannot reach %s. Its data is kept in %s\n", c.user.name, c.folder.path, c.home)
	return writeWhole(pointer, c.home+"\n")
}

// fallbackHome makes a home that lasts as long as the folder is likely to.
func (c *cluster) fallbackHome() (string, error) {
	parents := []string{"/var/lib", "/var/tmp"}
	if strings.HasPrefix(c.folder.path, "/tmp/") {
		parents = append([]string{"/tmp"}, parents...)
	}
	for _, parent := range parents {
		if !c.user.reaches(parent) {
			continue
		}
		if home, err := os.MkdirTemp(parent, fallbackPrefix); err == nil {
			return home, c.user.own(home)
		}
	}
	return "", fmt.Errorf("PostgreSQL runs as the user %s, who cannot reach %s, and none of %v can hold its data: use a folder that is open to that user", c.user.name, c.folder.path, parents)
}

// create runs initdb beside the data's place and then renames, so that an
// interrupted run is never mistaken for data.
func (c *cluster) create(ctx context.Context, durable bool) error {
	c.password = rand.Text()
	if err := writeWhole(c.folder.file(passwordName), c.password+"\n"); err != nil {
		return err
	}
	draft, secret := c.data()+".new", filepath.Join(c.home, "password")
	if err := errors.Join(os.RemoveAll(draft), os.RemoveAll(secret)); err != nil {
		return err
	}
	if err := c.writeSecret(secret); err != nil {
		return err
	}
	defer func() { _ = os.Remove(secret) }()

	args := []string{"-D", draft, "-U", superuser, "--pwfile", secret, "--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", "--no-instructions"}
	if !durable {
		args = append(args, "--no-sync")
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	var output strings.Builder
	initdb := c.user.command(ctx, c.binaries.program("initdb"), args...)
	initdb.Stdout, initdb.Stderr = &output, &output
	err := c.folder.watchdog.start(initdb)
	if err == nil {
		err = initdb.Wait()
	}
	if err != nil {
		return fmt.Errorf("initdb: %w\n%s", errors.Join(ctx.Err(), err), output.String())
	}
	return os.Rename(draft, c.data())
}

// writeSecret makes a new file, so as to follow no link in another user's folder.
func (c *cluster) writeSecret(path string) error {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(c.password + "\n")
	return errors.Join(err, file.Close(), c.user.own(path))
}

// RemovePostgres deletes the data that was kept for dir, even if it had to go
// to a folder elsewhere. It refuses while a server runs there.
func RemovePostgres(ctx context.Context, dir string) error {
	f, err := keptFolder(ctx, dir, "postgres")
	if err != nil {
		return err
	}
	if home, _ := readLine(f.file(pointerName)); strings.HasPrefix(filepath.Base(home), fallbackPrefix) {
		if err := os.RemoveAll(home); err != nil {
			return errors.Join(err, f.close())
		}
	}
	for _, name := range []string{homeName, pointerName, passwordName, logName} {
		err = errors.Join(err, os.RemoveAll(f.file(name)))
	}
	return errors.Join(err, f.close())
}

func readLine(path string) (string, error) {
	text, err := os.ReadFile(path)
	return strings.TrimSpace(strings.TrimPrefix(string(text), "\ufeff")), err
}
