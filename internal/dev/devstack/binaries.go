package devstack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	oldestMajor    = 15
	versionTimeout = 30 * time.Second // for `postgres --version`, on a cold and busy disk
)

var versionPattern = regexp.MustCompile(`\(PostgreSQL\) (\d+)`)

// binaries is a folder that holds postgres and initdb.
type binaries string

func (b binaries) program(name string) string {
	if runtime.GOOS == "windows" {
		name += ".exe"
	}
	return filepath.Join(string(b), name)
}

// A source is where binaries may come from, in order of preference.
type source struct {
	installed []string
	download  download
}

// find returns binaries that user can run: of the given major version, which
// kept data dictates, or of any supported one if that is 0.
func (s source) find(ctx context.Context, user account, major int, progress io.Writer) (binaries, error) {
	var reasons strings.Builder
	seen := map[string]bool{}
	for _, dir := range s.installed {
		// PATH often has links to only some of the programs.
		server, err := filepath.EvalSymlinks(binaries(dir).program("postgres"))
		if err != nil || !filepath.IsAbs(server) || seen[server] {
			continue
		}
		seen[server] = true
		found := binaries(filepath.Dir(server))
		err = found.check(ctx, user, major)
		if err == nil {
			return found, nil
		}
		fmt.Fprintf(&reasons, "\n  %s: %v", found, err)
	}
	if ctx.Err() != nil {
		return "", ctx.Err()
	}
	found, err := s.download.fetch(ctx, user, major, progress)
	if err == nil {
		err = found.check(ctx, user, major)
	}
	if err == nil {
		return found, nil
	}
	wanted := fmt.Sprintf("%d or later", oldestMajor)
	if major != 0 {
		wanted = fmt.Sprintf("%d, which made the kept data,", major)
	}
	return "", fmt.Errorf("no usable PostgreSQL %s was found:%s\n  download: %w\nInstall it with `%s`, or give the URL of a running server",
		wanted, reasons.String(), err, installCommand(major))
}

func (b binaries) check(ctx context.Context, user account, major int) error {
	if !exists(b.program("initdb")) {
		return errors.New("it has no initdb")
	}
	ctx, cancel := context.WithTimeout(ctx, versionTimeout)
	defer cancel()
	output, err := user.command(ctx, b.program("postgres"), "--version").CombinedOutput()
	if errors.Is(err, os.ErrPermission) && !user.isOurs() {
		return fmt.Errorf("it is closed to the user %s, and PostgreSQL does not run as root", user.name)
	}
	if err != nil {
		return fmt.Errorf("it does not run (%w): %s", err, strings.TrimSpace(string(output)))
	}
	match := versionPattern.FindSubmatch(output)
	if match == nil {
		return fmt.Errorf("it gives no version: %q", output)
	}
	if found, _ := strconv.Atoi(string(match[1])); found < oldestMajor || major != 0 && found != major {
		return fmt.Errorf("it is version %d", found)
	}
	return nil
}

// installedPlaces lists PATH, then where package managers put PostgreSQL.
func installedPlaces() []string {
	patterns := []string{
		"/usr/lib/postgresql/*/bin",         // Debian and Ubuntu
		"/usr/pgsql-*/bin",                  // Red Hat
		"/usr/libexec/postgresql*",          // Alpine
		"/opt/homebrew/opt/postgresql*/bin", // Homebrew
		"/usr/local/opt/postgresql*/bin",
		"/home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
		"/Applications/Postgres.app/Contents/Versions/*/bin",
		"/usr/local/pgsql/bin",
		`C:\Program Files\PostgreSQL\*\bin`,
	}
	condas := []string{os.Getenv("CONDA_PREFIX"), os.Getenv("MAMBA_ROOT_PREFIX"), "/opt/conda"}
	if home, err := os.UserHomeDir(); err == nil {
		for _, name := range []string{"miniconda3", "anaconda3", "miniforge3", "micromamba", ".conda"} {
			condas = append(condas, filepath.Join(home, name))
		}
	}
	for _, root := range condas {
		if root != "" {
			patterns = append(patterns, filepath.Join(root, "bin"), filepath.Join(root, "Library", "bin"), filepath.Join(root, "envs", "*", "bin"))
		}
	}
	places := filepath.SplitList(os.Getenv("PATH"))
	for _, pattern := range patterns {
		matches, _ := filepath.Glob(pattern) // a malformed pattern names no place
		slices.Reverse(matches)              // the newest version first
		places = append(places, matches...)
	}
	return places
}

func installCommand(major int) string {
	version := strconv.Itoa(cmp.Or(major, downloadMajor))
	switch {
	case runtime.GOOS == "darwin":
		return "brew install postgresql@" + version
	case runtime.GOOS == "windows":
		return "winget install PostgreSQL.PostgreSQL." + version
	case major != 0: // a distribution seldom has more than one version
		return "conda install -c conda-forge postgresql=" + version
	case exists("/etc/debian_version"):
		return "sudo apt-get install postgresql"
	case exists("/etc/redhat-release"):
		return "sudo dnf install postgresql-server"
	case exists("/etc/alpine-release"):
		return "sudo apk add postgresql"
	default:
		return "conda install -c conda-forge postgresql"
	}
}
