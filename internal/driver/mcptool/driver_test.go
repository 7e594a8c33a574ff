package mcptool_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/tool"
)

func TestVerdicts(t *testing.T) {
	everyWay(t, func(r *rig) {
		r.declare("", `classify: [{when: "response.body.structuredContent.args.then == 'fail for good'", verdict: semantic}]`)
		r.expect(`{"then":"hunter2-hunter2","n":18446744073709551617}`, classifier.Succeeded, 1, `{"then":"[redacted]","n":18446744073709551617}`)
		r.expect(`{"then":"fail"}`, classifier.Unknown, 1, `"isError":true`)
		r.expect(`{"then":"fail for good"}`, classifier.Semantic, 1)
		r.expect(`{"then":"invalid"}`, classifier.Unknown, 1, "broke its schema")
		r.expect(`{"then":"die"}`, classifier.Unknown, 1, "may have got the call")
		r.expect(`{"then":"go on"}`, classifier.Succeeded, 1)

		late, cancel := context.WithDeadline(r.Context(), time.Now())
		defer cancel()
		if reply := r.send(late, `{"then":"late"}`); !reply.NotSent || r.effects() != 6 {
			r.Errorf("past the deadline: %+v, and %d effects in all", reply, r.effects())
		}
	})
}

func TestARequestForInputIsNotAnsweredByCallingAgain(t *testing.T) {
	r := newRig(t, "stateless")
	r.declare("", "")
	r.expect(`{"then":"ask"}`, classifier.Unknown, 1, "input_required")
}

func TestAChangedSchema(t *testing.T) {
	everyWay(t, func(r *rig) {
		r.declare("", "")
		if err := r.tool.Policy.Validate(callWith(`{}`).Args); err != nil {
			r.Errorf("before the schema was known: %v", err)
		}
		r.expect(`{"then":"fail and change"}`, classifier.Unknown, 1)
		r.expect(`{"then":"go on"}`, classifier.Semantic, 0, "title")
		description, input := catalog.Describe(r.tool)
		if description != "Makes one." || !strings.Contains(string(input), "title") || r.tool.Policy.Validate(callWith(`{}`).Args) == nil || r.tool.Contract.Effect != classifier.Write {
			r.Errorf("the tool is %q, %s, %s", description, input, r.tool.Contract.Effect)
		}
		r.expect(`{"then":"fail and vanish","title":"t"}`, classifier.Unknown, 1)
		r.expect(`{"then":"go on","title":"t"}`, classifier.Fatal, 0, `lists no tool "make"`)
	})
}

func TestAKeyAndALookup(t *testing.T) {
	everyWay(t, func(r *rig) {
		r.declare(`arguments: {then: "{{ args.how }}", key: "{{ key }}"}`, `input: {type: object}, idempotency: {retention: 1h},
  lookup: {mcp: {tool: count, arguments: {key: "{{ key }}"}}, found: "response.body.structuredContent.n > 0", absent: "true"}`)
		if answer := r.tool.Driver.Lookup(r.Context(), callWith(`{}`)); answer.Finding != classifier.Inconclusive || !strings.Contains(answer.Detail, "with an error") {
			r.Errorf("a lookup that failed: %+v", answer)
		}
		r.expect(`{"how":"die"}`, classifier.Unknown, 1)
		if answer := r.tool.Driver.Lookup(r.Context(), callWith(`{}`)); answer.Finding != classifier.Found {
			r.Errorf("after the effect: %+v", answer)
		}
	})
}

func TestAFieldCarriesTheKey(t *testing.T) {
	everyWay(t, func(r *rig) {
		r.declare(``, `idempotency: {field: key, retention: 1h},
  lookup: {mcp: {tool: count, arguments: {key: "{{ key }}"}}, found: "response.body.structuredContent.n == 1"}`)
		r.expect(`{"key":"mine","then":"die"}`, classifier.Unknown, 1)
		if answer := r.tool.Driver.Lookup(r.Context(), callWith(`{}`)); answer.Finding != classifier.Found {
			r.Errorf("after the lost reply: %+v", answer)
		}

		// The server requires `then`, which is now Semel's to give.
		r.declare(``, `idempotency: {field: then, retention: 1h}`)
		r.expect(`{"n":1}`, classifier.Succeeded, 1, `"then":"the-key"`)
		_, input := r.tool.Driver.(interface {
			Describe() (string, json.RawMessage)
		}).Describe()
		if input == nil || strings.Contains(string(input), "then") {
			r.Errorf("agents are shown %s", input)
		}
		for _, args := range []string{`{}`, `{"then":7}`} {
			if err := r.tool.Policy.Validate(callWith(args).Args); err != nil {
				r.Errorf("%s: %v", args, err)
			}
		}
	})
}

func pid(r *rig, reply tool.Reply) int {
	var result struct{ StructuredContent struct{ Pid int } }
	if err := json.Unmarshal(reply.Result, &result); err != nil {
		r.Fatal(err)
	}
	return result.StructuredContent.Pid
}

func gone(pid int) bool {
	process, err := os.FindProcess(pid)
	return err != nil || process.Signal(syscall.Signal(0)) != nil
}

// giveUpOn ends a call once it has had its effect.
func (r *rig) giveUpOn(args string) {
	r.Helper()
	before := r.effects()
	ctx, giveUp := context.WithCancel(r.Context())
	replies := make(chan tool.Reply)
	go func() { replies <- r.send(ctx, args) }()
	teststack.Eventually(r, "the effect", func() bool { return r.effects() > before })
	giveUp()
	if reply := <-replies; reply.Verdict != classifier.Unknown || reply.NotSent || reply.ToolError {
		r.Errorf("a call that hung: %+v", reply)
	}
}

func TestASlowCallIsCanceledAndItsServerKept(t *testing.T) {
	everyWay(t, func(r *rig) {
		r.declare("", "")
		first := pid(r, r.expect(`{"then":"go on"}`, classifier.Succeeded, 1))
		r.giveUpOn(`{"then":"dawdle"}`)
		teststack.Eventually(r, "the cancellation", func() bool {
			_, err := os.Stat(filepath.Join(r.folder, "canceled"))
			return err == nil
		})
		if again := pid(r, r.expect(`{"then":"go on"}`, classifier.Succeeded, 1)); again != first {
			r.Error("a server that still answers was replaced")
		}
	})
}

func TestAToolsError(t *testing.T) {
	everyWay(t, func(r *rig) {
		for effect, verdict := range map[string]classifier.Verdict{"read": classifier.Semantic, "idempotent": classifier.Unknown, "write": classifier.Unknown} {
			r.declare("", "effect: "+effect)
			for _, args := range []string{`{"then":"fail"}`, `{"then":"invalid"}`} {
				if reply := r.expect(args, verdict, 1); reply.ToolError != (verdict == classifier.Unknown) {
					r.Errorf("%s, %s: %+v", effect, args, reply)
				}
			}
		}
	})
}

func TestAChildIsKeptApartReplacedAndEnded(t *testing.T) {
	r := newRig(t, "child")
	r.declare("", "")
	first := pid(r, r.expect(`{"then":""}`, classifier.Succeeded, 1, `"given":"[redacted]"`, `"inherited":false`))
	if again := pid(r, r.expect(`{"then":""}`, classifier.Succeeded, 1)); again != first {
		t.Errorf("a healthy child was replaced")
	}
	r.giveUpOn(`{"then":"freeze"}`)
	second := pid(r, r.expect(`{"then":""}`, classifier.Succeeded, 1))
	teststack.Eventually(t, "the child that hung to end", func() bool { return gone(first) })
	if r.config.Close(); !gone(second) {
		t.Error("the child outlived its configuration")
	}
}

func TestAFileSecretRotates(t *testing.T) {
	everyWay(t, func(r *rig) {
		path := filepath.Join(r.folder, "secret")
		r.write(path, "the-old-secret")
		r.where = strings.Replace(r.where, "${SEMEL_TEST_SECRET}", "${file:"+filepath.ToSlash(path)+"}", 1)
		r.declare("", "")
		early := r.prepare(`{"then":""}`)
		first := r.send(r.Context(), `{"then":""}`)

		r.rotate(path, "hunter2-hunter2")
		if r.prepare(`{"then":""}`).Digest() == early.Digest() {
			r.Error("the digest does not cover the secret")
		}
		second := r.expect(`{"then":"hunter2-hunter2"}`, classifier.Succeeded, 1, `"then":"[redacted]"`)
		if description, _ := catalog.Describe(r.tool); description != "Makes one." {
			r.Errorf("the tool is described as %q", description)
		}
		// A request is made as whom its digest says, whenever it is sent.
		switch late := early.Send(r.Context()); {
		case !strings.HasPrefix(r.where, "command"):
			if first.Verdict != classifier.Fatal || late.Verdict != classifier.Fatal {
				r.Errorf("with the old secret: %+v, and then %+v", first, late)
			}
		case pid(r, second) == pid(r, first), pid(r, late) == pid(r, second):
			r.Errorf("one child served two environments: %s, %s, %s", first.Result, second.Result, late.Result)
		default:
			teststack.Eventually(r, "the replaced children to end", func() bool { return gone(pid(r, first)) && gone(pid(r, second)) })
		}
	})
}

// rotate puts the configuration that follows in the rig, and leaves the earlier one open.
func (r *rig) rotate(path, text string) {
	next, err := r.config.Rotate(map[string]string{path: text})
	if err != nil {
		r.Fatal(err)
	}
	r.Cleanup(next.Close)
	r.config, r.tool = next, next.Tools["t"]
}

func TestAChildOutlastsAReloadThatStillNamesIt(t *testing.T) {
	r := newRig(t, "child")
	r.declare("", "")
	child, earlier := pid(r, r.expect(`{"then":""}`, classifier.Succeeded, 1)), r.config
	r.rotate(filepath.Join(r.folder, "another-tools-key"), "new")
	earlier.Close()
	if description, _ := catalog.Describe(r.tool); description != "Makes one." {
		r.Errorf("before its first look, the tool is described as %q", description)
	}
	if now := pid(r, r.expect(`{"then":""}`, classifier.Succeeded, 1)); now != child {
		t.Errorf("the child %v gave way to %v", child, now)
	}
	r.config.Close()
	if !gone(child) {
		t.Error("the child outlived the last configuration")
	}
}

func TestTheDigestCoversTheClientCertificate(t *testing.T) {
	r := newRig(t, "child")
	digest := func(more string) classifier.Digest {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		if err != nil {
			t.Fatal(err)
		}
		cert, errCert := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, key.Public(), key)
		private, errKey := x509.MarshalPKCS8PrivateKey(key)
		if err := errors.Join(errCert, errKey); err != nil {
			t.Fatal(err)
		}
		r.where = fmt.Sprintf(`url: "https://127.0.0.1/unused", tls: {cert: %q, key: %q}`,
			pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}))
		r.declare("", more)
		return r.prepare(`{}`).Digest()
	}
	if one, other := digest(""), digest(""); one == other {
		t.Error("another certificate may be another account, yet the digest is the same")
	}
	if one, other := digest("account: main"), digest("account: main"); one != other {
		t.Error("the digest changed in spite of the account")
	}
}

func TestAServerThatCannotBeUsed(t *testing.T) {
	r := newRig(t, "stateless")
	for where, verdict := range map[string]classifier.Verdict{
		strings.Replace(r.where, "Bearer", "Wrong", 1):                          classifier.Fatal,
		fmt.Sprintf(`url: "http://127.0.0.1:%d/hidden"`, teststack.FreePort(t)): classifier.Transient,
		`command: [./no-such-program]`:                                          classifier.Fatal,
	} {
		r.where = where
		r.declare("", "")
		if reply := r.expect(`{"then":""}`, verdict, 0); strings.Contains(reply.Detail, "hidden") {
			t.Errorf("the URL's path is in %q", reply.Detail)
		}
	}
}

func TestDeclarationsThatAreRefused(t *testing.T) {
	t.Parallel()
	for declaration, cause := range map[string]string{
		`mcp: {tool: a}`:                                                        "exactly one way",
		`mcp: {command: [x]}`:                                                   "name at the server",
		`mcp: {tool: a, url: "http://x/", tls: {}}`:                             "never be used",
		`mcp: {tool: a, command: x y}`:                                          "must be a list",
		`mcp: {tool: a, command: [x], headers: {a: b}}`:                         "goes only with url",
		`mcp: {tool: a, url: "http://x/{{ args.a }}"}`:                          "cannot hold",
		`mcp: {tool: a, command: [x]}, idempotency: {retention: 1h}`:            "never reach",
		`mcp: {tool: a, command: [x]}, lookup: {mcp: {tool: a}, found: "true"}`: "would make another",
	} {
		if _, err := parse(declaration); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: %v", declaration, err)
		}
	}
}
