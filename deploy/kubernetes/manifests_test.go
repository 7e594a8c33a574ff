// No cluster runs here. These tests hold the manifests to one another, and to the program.
package kubernetes_test

import (
	"errors"
	"io"
	"net"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nkeys"
	"go.yaml.in/yaml/v3"

	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/dev/must"
)

// afterCalls is what a stopping executor may need beyond its longest call: 30 s for the database, and 10 s to close.
const afterCalls = 40 * time.Second

// manifests has each document by its kind.
type manifests map[string]any

func read(t *testing.T) manifests {
	files, err := filepath.Glob("*.yaml")
	must.NoError(t, err)
	m := manifests{}
	for _, file := range files {
		text, err := os.ReadFile(file)
		must.NoError(t, err)
		for decoder := yaml.NewDecoder(strings.NewReader(string(text))); ; {
			var document map[string]any
			err := decoder.Decode(&document)
			if errors.Is(err, io.EOF) {
				break
			}
			must.NoError(t, err)
			m[document["kind"].(string)] = document
		}
	}
	return m
}

// at follows keys and indexes, with spaces between them.
func (m manifests) at(t *testing.T, steps string) any {
	t.Helper()
	var here any = map[string]any(m)
	for step := range strings.FieldsSeq(steps) {
		list, _ := here.([]any)
		fields, _ := here.(map[string]any)
		if i, err := strconv.Atoi(step); err == nil && i < len(list) {
			here = list[i]
		} else if here = fields[step]; here == nil {
			t.Fatalf("%s: there is no %s", steps, step)
		}
	}
	return here
}

const (
	pod      = "Deployment spec template spec "
	executor = pod + "containers 0 "
	jobPod   = "Job spec template spec "
)

// load reads semel.yaml as a pod does, with the secrets that the guide has its reader make.
func (m manifests) load(t *testing.T) *config.Config {
	for name, value := range map[string]string{
		"DATABASE_URL": "postgres://db.example/semel", "NATS_URL": "tls://nats.example", "PROVIDER_URL": "https://pay.example",
		"AGENT_TOKEN": "agent-0123456789abcdef", "OPERATOR_TOKEN": "operator-0123456789abcdef",
	} {
		t.Setenv(name, value)
	}
	user, err := nkeys.CreateUser()
	must.NoError(t, err)
	seed, err := user.Seed()
	must.NoError(t, err)
	volume := t.TempDir()
	must.NoError(t, os.WriteFile(filepath.Join(volume, "executor.creds"), append([]byte("eyJ0.eyJ0.c2ln\n"), seed...), 0o600))
	text := strings.ReplaceAll(m.at(t, "ConfigMap data semel.yaml").(string), m.at(t, executor+"volumeMounts 1 mountPath").(string), volume)
	cfg, err := config.Parse("semel.yaml", []byte(text))
	must.NoError(t, err)
	if len(cfg.Warnings) > 0 || len(cfg.Tools) == 0 {
		t.Fatalf("it has %d tools, and the warnings %q", len(cfg.Tools), cfg.Warnings)
	}
	return cfg
}

func TestTheGracePeriodFitsEveryTimeout(t *testing.T) {
	m := read(t)
	seconds := func(steps string) time.Duration { return time.Duration(m.at(t, steps).(int)) * time.Second }
	left := seconds(pod+"terminationGracePeriodSeconds") - seconds(executor+"lifecycle preStop sleep seconds")
	for name, tool := range m.load(t).Tools {
		if need := tool.Contract.Timeout + afterCalls; left < need {
			t.Errorf("%s needs %s after SIGTERM, and gets %s", name, need, left)
		}
	}
}

func TestTheManifestsAgree(t *testing.T) {
	m := read(t)
	cfg := m.load(t)
	equal := func(what string, got, want any) {
		t.Helper()
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v, want %v", what, got, want)
		}
	}
	const labels = "Deployment spec template metadata labels"
	for _, pair := range [][2]string{
		{"Deployment spec selector matchLabels", labels}, {"Service spec selector", labels}, {"PodDisruptionBudget spec selector matchLabels", labels},
		{"ScaledObject spec scaleTargetRef name", "Deployment metadata name"}, {pod + "volumes 0 configMap name", "ConfigMap metadata name"},
		{"Service spec ports 0 targetPort", executor + "ports 0 name"},
		{executor + "livenessProbe httpGet port", executor + "ports 0 name"}, {executor + "readinessProbe httpGet port", executor + "ports 0 name"},
		{jobPod + "volumes", pod + "volumes"}, {jobPod + "containers 0 volumeMounts", executor + "volumeMounts"},
		{jobPod + "containers 0 envFrom", executor + "envFrom"}, {jobPod + "containers 0 image", executor + "image"},
	} {
		equal(pair[0], m.at(t, pair[0]), m.at(t, pair[1]))
	}
	file := path.Join(m.at(t, executor+"volumeMounts 0 mountPath").(string), "semel.yaml")
	equal("the executor's arguments", m.at(t, executor+"args"), []any{"serve", "--config", file})
	equal("the Job's arguments", m.at(t, jobPod+"containers 0 args"), []any{"migrate", "--config", file})
	equal("listen", cfg.Listen, net.JoinHostPort("0.0.0.0", strconv.Itoa(m.at(t, executor+"ports 0 containerPort").(int))))
	equal("executors migrate", cfg.Database.Migrate, false)
	equal("the autoscaler's threshold", m.at(t, "ScaledObject spec triggers 0 metadata threshold"), strconv.Itoa(cfg.Slots))
}
