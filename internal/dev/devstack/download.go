package devstack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"time"

	embeddedpostgres "github.com/fergusstrange/embedded-postgres/v2"
)

const (
	downloadMajor   = 17
	downloadTimeout = 15 * time.Minute // some tens of megabytes on a slow line
	answerTimeout   = 30 * time.Second // a silent network should not cost the whole of that
	progressStep    = 4 << 20          // bytes between two lines of progress
)

var releases = map[int]embeddedpostgres.PostgresVersion{
	15: embeddedpostgres.V15,
	16: embeddedpostgres.V16,
	17: embeddedpostgres.V17,
	18: embeddedpostgres.V18,
}

// A download fetches binaries once, against checksums that embedded-postgres
// pins. The zero value uses that library's releases and the user's cache.
type download struct {
	cache   string
	baseURL string
}

func (d download) fetch(ctx context.Context, user account, major int, progress io.Writer) (binaries, error) {
	major = cmp.Or(major, downloadMajor)
	release, ok := releases[major]
	if !ok {
		return "", fmt.Errorf("there is none of version %d", major)
	}
	cache, err := d.cacheFolder(user)
	if err != nil {
		return "", err
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, ResponseHeaderTimeout: answerTimeout, TLSHandshakeTimeout: answerTimeout}
	defer transport.CloseIdleConnections()
	provider := embeddedpostgres.DownloadProvider{
		CacheDir: cache,
		BaseURL:  d.baseURL,
		Offline:  true,
		Client:   &http.Client{Transport: meteredTransport{transport, progress}},
	}
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	request := embeddedpostgres.BinaryRequest{Version: release, GOOS: runtime.GOOS, GOARCH: runtime.GOARCH}
	installation, err := provider.Acquire(ctx, request)
	if err != nil {
		_, _ = fmt.Fprintf(progress, "No usable PostgreSQL is installed. Downloading version %d, once, into %s\n", major, cache)
		provider.Offline = false
		installation, err = provider.Acquire(ctx, request)
		if err != nil {
			return "", err
		}
	}
	if !user.isOurs() {
		// The library unpacks into a folder that only its owner can enter.
		err = openToAll(filepath.Dir(installation.Dir))
	}
	// The lease only guards against pruning, which nothing does to this cache.
	return binaries(filepath.Join(installation.Dir, "bin")), errors.Join(err, installation.Release())
}

func (d download) cacheFolder(user account) (string, error) {
	cache := d.cache
	switch {
	case cache != "":
	case user.isOurs():
		base, err := os.UserCacheDir()
		if err != nil {
			return "", err
		}
		cache = filepath.Join(base, "semel-postgres")
	case runtime.GOOS == "darwin":
		cache = "/Library/Application Support/semel-postgres"
	default: // root's own cache is closed to the unprivileged user
		cache = "/var/cache/semel-postgres"
	}
	if err := os.MkdirAll(cache, 0o755); err != nil {
		return "", err
	}
	return cache, os.Chmod(cache, 0o755) // whatever the umask
}

// openToAll lets everyone read and run, but not change, what is under root.
func openToAll(root string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type()&fs.ModeSymlink != 0 {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		if info.Mode()&0o100 != 0 {
			return os.Chmod(path, 0o755)
		}
		return os.Chmod(path, 0o644)
	})
}

// meteredTransport reports how much of a download has arrived.
type meteredTransport struct {
	next     http.RoundTripper
	progress io.Writer
}

func (m meteredTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := m.next.RoundTrip(request)
	if err == nil && response.StatusCode == http.StatusOK {
		response.Body = &meteredBody{ReadCloser: response.Body, progress: m.progress, total: response.ContentLength}
	}
	return response, err
}

type meteredBody struct {
	io.ReadCloser
	progress           io.Writer
	read, shown, total int64
}

func (b *meteredBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.read += int64(n)
	if b.read-b.shown >= progressStep || err == io.EOF && b.read > b.shown {
		b.shown = b.read
		line := fmt.Sprintf("  %.1f", float64(b.read)/(1<<20))
		if b.total > 0 {
			line += fmt.Sprintf(" of %.1f", float64(b.total)/(1<<20))
		}
		_, _ = fmt.Fprintln(b.progress, line, "MiB")
	}
	return n, err
}
