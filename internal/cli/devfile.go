package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
)

const (
	devFolder   = ".semel"
	devFileName = "dev.json"
)

// A devFile tells the other commands, and the user's programs, where `semel dev` is.
type devFile struct {
	URL string `json:"url"`
	// NATS and Database are the URLs of its own servers. One from the configuration holds a secret that is not ours to copy.
	NATS          string `json:"nats,omitempty"`
	Database      string `json:"database,omitempty"`
	AgentToken    string `json:"agent_token"`
	OperatorToken string `json:"operator_token"`

	path string
}

func (d *devFile) token(who caller) string {
	if who == asAgent {
		return d.AgentToken
	}
	return d.OperatorToken
}

// write replaces the file in one step, so that no command reads half of it.
func (d *devFile) write() error {
	file, err := os.CreateTemp(filepath.Dir(d.path), devFileName+".*") // mode 0600
	if err != nil {
		return err
	}
	if err := errors.Join(json.NewEncoder(file).Encode(d), file.Close()); err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return os.Rename(file.Name(), d.path)
}

// findDevFile looks in the nearest .semel folder, and in no other: a project whose
// executor is stopped must not reach its parent's. It returns nil if there is no file.
func findDevFile() (*devFile, error) {
	folder, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	for {
		if info, err := os.Stat(filepath.Join(folder, devFolder)); err == nil && info.IsDir() {
			return readDevFile(filepath.Join(folder, devFolder, devFileName))
		}
		if folder == filepath.Dir(folder) {
			return nil, nil
		}
		folder = filepath.Dir(folder)
	}
}

func readDevFile(path string) (*devFile, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	case info.Mode().Perm()&0o077 != 0 && runtime.GOOS != "windows":
		// In a shared parent folder it could be anybody's, and name any URL.
		return nil, fmt.Errorf("%s is open to other users, so it is not trusted; start `semel dev` again, or set SEMEL_URL and SEMEL_TOKEN", path)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	d := &devFile{path: path}
	if json.Unmarshal(data, d) != nil || d.URL == "" {
		return nil, fmt.Errorf("%s is damaged; start `semel dev`, which writes it again", path)
	}
	return d, nil
}
