package devstack

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

const (
	// PostgreSQL kills its own stragglers 5 s into an immediate stop.
	handoverTimeout = 30 * time.Second
	pollInterval    = 10 * time.Millisecond
)

var errLocked = errors.New("locked by another process")

// A folder is a server's place on disk, held by one process at a time, with
// the watchdog that tidies up if that process dies.
type folder struct {
	path      string
	temporary bool
	locks     []*os.File
	watchdog  *watchdog
}

// temporaryFolder makes a folder under parent that is removed at close.
func temporaryFolder(parent, server string) (*folder, error) {
	path, err := os.MkdirTemp(parent, "semel-"+server+"-")
	if err != nil {
		return nil, fmt.Errorf("make a temporary folder (TMPDIR says where): %w", err)
	}
	f := &folder{path: path, temporary: true}
	f.path, err = filepath.Abs(path)
	if err == nil {
		f.watchdog, err = startWatchdog(f.path, nil)
	}
	if err != nil {
		return nil, errors.Join(err, os.Remove(path))
	}
	return f, nil
}

// keptFolder takes dir for one kind of server. Different kinds may share it.
func keptFolder(ctx context.Context, dir, server string) (*folder, error) {
	path, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	// Others may pass through but not list: PostgreSQL may run as another user.
	if err := os.MkdirAll(path, 0o711); err != nil {
		return nil, fmt.Errorf("make the data folder: %w", err)
	}
	f := &folder{path: path}
	if err := f.take(ctx, server); err != nil {
		return nil, errors.Join(err, f.close())
	}
	return f, nil
}

// take uses two locks to tell a live owner, which is an error, from a dead
// one whose watchdog is still stopping the server, which is worth a wait.
func (f *folder) take(ctx context.Context, server string) error {
	_, err := f.lock(server + ".lock")
	if errors.Is(err, errLocked) {
		return fmt.Errorf("%s is in use by another Semel: stop that one, or use another folder", f.path)
	}
	if err != nil {
		return err
	}
	var held *os.File
	err = poll(ctx, handoverTimeout, func() (bool, error) {
		var err error
		held, err = f.lock(server + ".watchdog.lock")
		if errors.Is(err, errLocked) {
			return false, nil
		}
		return true, err
	})
	if err != nil {
		return fmt.Errorf("wait for the last server in %s to stop: %w", f.path, err)
	}
	f.watchdog, err = startWatchdog("", held)
	return err
}

func (f *folder) lock(name string) (*os.File, error) {
	file, err := os.OpenFile(f.file(name), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, fmt.Errorf("lock the data folder: %w", err)
	}
	if err := tryLock(file); err != nil {
		_ = file.Close()
		return nil, err
	}
	f.locks = append(f.locks, file)
	return file, nil
}

func (f *folder) file(name string) string { return filepath.Join(f.path, name) }

func (f *folder) close() error {
	var err error
	if f.watchdog != nil {
		err = f.watchdog.close()
	}
	if f.temporary {
		err = errors.Join(err, os.RemoveAll(f.path))
	}
	for _, file := range f.locks {
		err = errors.Join(err, unlock(file), file.Close())
	}
	return err
}

// poll calls step until it is done or fails, for at most limit.
func poll(ctx context.Context, limit time.Duration, step func() (done bool, err error)) error {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("gave up after %s", limit))
	defer cancel()
	for {
		if done, err := step(); done || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(pollInterval):
		}
	}
}

// writeWhole writes a private file so that a crash leaves all of it or none.
func writeWhole(path, text string) error {
	file, err := os.OpenFile(path+".new", os.O_CREATE|os.O_TRUNC|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
