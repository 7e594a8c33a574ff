// Package natscreds reads a NATS user's credentials: a JWT and its seed, as nsc
// writes them. No error quotes them.
package natscreds

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/semelhq/semel/internal/text/textfile"
)

// maxFile is far more than a JWT with many permissions needs.
var maxFile = textfile.Limit{MiB: 1, Cure: "check the path"}

// Creds are safe for concurrent use.
type Creds struct {
	// path is empty unless they came from a file.
	path    string
	current atomic.Pointer[user]
}

type user struct {
	jwt, seed string
	key       nkeys.KeyPair
}

// Parse reads the text of a credentials file.
func Parse(text string) (*Creds, error) {
	// The client's own reader would send a file with no JWT, seed and all, in place of one.
	u := &user{}
	for _, word := range strings.Fields(text) {
		switch {
		case strings.HasPrefix(word, "eyJ") && strings.Count(word, ".") == 2:
			u.jwt = word
		case strings.HasPrefix(word, "SU"):
			if key, err := nkeys.FromSeed([]byte(word)); err == nil {
				u.seed, u.key = word, key
			}
		}
	}
	const cure = "; give the file that `nsc generate creds` writes"
	if u.jwt == "" {
		return nil, errors.New("holds no user JWT" + cure)
	}
	if u.key == nil {
		return nil, errors.New("holds no user seed" + cure)
	}
	c := &Creds{}
	c.current.Store(u)
	return c, nil
}

// Load reads a file now, and again at each login, since a JWT can expire.
func Load(path string) (*Creds, error) {
	text, err := maxFile.ReadFile(path)
	if err != nil {
		if failed, ok := errors.AsType[*os.PathError](err); ok {
			err = failed.Err // what was given as a path may be the secret itself
		}
		return nil, fmt.Errorf("cannot be read: %w; give the path of a credentials file", err)
	}
	c, err := Parse(string(text))
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() { // a pipe could block for ever
		c.path = path
	}
	return c, nil
}

// Secrets are the JWT and the seed.
func (c *Creds) Secrets() []string {
	u := c.current.Load()
	return []string{u.jwt, u.seed}
}

// Option logs in with them. While their file is missing or broken, the last good ones are used.
func (c *Creds) Option() nats.Option {
	return nats.UserJWT(func() (string, error) {
		if c.path != "" {
			if fresh, err := Load(c.path); err == nil {
				c.current.Store(fresh.current.Load())
			}
		}
		return c.current.Load().jwt, nil
	}, func(nonce []byte) ([]byte, error) { return c.current.Load().key.Sign(nonce) })
}
