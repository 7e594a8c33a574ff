package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/internal/text/terminal"
)

func TestNoFlagOrVariableHasItsPasswordQuoted(t *testing.T) {
	stack, port := teststack.Shared(t), strconv.Itoa(teststack.FreePort(t))
	// A URL that is misread names this user as its host, and the start of the password as its port.
	const user, executor = "127.0.0.1", " --token t --url http://127.0.0.1:"
	for _, line := range []string{
		"relay --install --database postgres://LOGIN/shop",
		"SEMEL_RELAY_DATABASE_URL=postgres://LOGIN/shop relay --install",
		"relay --database " + stack.DatabaseURL + " --nats nats://LOGIN",
		"demo --database postgres://LOGIN/shop",
		"dead import --stream S --agent a --nats nats://LOGIN" + executor + port,
		"SEMEL_IMPORT_NATS_URL=nats://LOGIN dead import --stream S --agent a" + executor + port,
		"tool list --token t --url http://LOGIN",
		"SEMEL_URL=http://LOGIN mcp --token t",
		"relay postgres://LOGIN/shop",
		"serve --config postgres://LOGIN/shop",
	} {
		for _, password := range []string{port + "/hush", "hush%hush"} {
			args := strings.Fields(strings.ReplaceAll(line, "LOGIN", user+":"+password+"@127.0.0.1:"+port))
			t.Run("", func(t *testing.T) {
				if name, value, isVariable := strings.Cut(args[0], "="); isVariable {
					t.Setenv(name, value)
					args = args[1:]
				}
				r := run(t, "", args...)
				said := strings.ReplaceAll(r.stdout+r.stderr, "@127.0.0.1:"+port, "")
				if r.code == 0 || strings.Contains(said, "hush") || strings.Contains(said, port) || strings.Contains(said, "no outbox") {
					t.Errorf("%s: exit code %d, saying %s", line, r.code, said)
				}
			})
		}
	}
}

func TestDevsNATSWantsThePasswordInItsFile(t *testing.T) {
	t.Parallel()
	stack, folder := teststack.Shared(t), t.TempDir()
	configPath := filepath.Join(folder, "semel.yaml")
	settings := fmt.Sprintf("database: %q\nnamespace: %s\nlisten: 127.0.0.1:0", stack.DatabaseURL, stack.Namespace)
	must.NoError(t, os.WriteFile(configPath, []byte(settings), 0o600))
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan int, 1)
	go func() { ended <- Run(ctx, []string{"dev", "--config", configPath}, nil, io.Discard, io.Discard) }()
	defer func() {
		stop()
		must.Equal(t, "the exit code", <-ended, 0)
	}()
	var file *devFile
	teststack.Eventually(t, "the executor", func() bool {
		file, _ = readDevFile(filepath.Join(folder, devFolder, devFileName))
		return file != nil && file.answers(ctx)
	})

	must.Get(nats.Connect(file.NATS))(t).Close()
	login, address, _ := strings.Cut(file.NATS, "@")
	if _, err := nats.Connect("nats://" + address); err == nil || !strings.Contains(strings.ToLower(err.Error()), "authorization") {
		t.Errorf("with no password, got %v", err)
	}
	var welcome strings.Builder
	(&app{log: terminal.NewScreen(&welcome)}).welcome(&config.Config{}, file, "")
	if strings.Contains(welcome.String(), login) {
		t.Errorf("the password is printed: %s", &welcome)
	}
}

func TestSecretFilesAreIgnored(t *testing.T) {
	t.Parallel()
	// A pattern of git's matches in every folder, and one of Docker's only after **/.
	for list, everywhere := range map[string]string{".gitignore": "", ".dockerignore": "**/"} {
		patterns := strings.Split(string(must.Get(os.ReadFile(filepath.Join("..", "..", list)))(t)), "\n")
		for _, name := range []string{devFolder, ".env", "semel.env", "executor.creds", "me.key", "me.pem"} {
			if !slices.ContainsFunc(patterns, func(pattern string) bool {
				matched, _ := path.Match(strings.TrimSuffix(pattern, "/"), strings.Replace(everywhere, "**", "folder", 1)+name)
				return matched
			}) {
				t.Errorf("%s does not cover %s in every folder", list, name)
			}
		}
	}
}
