package demo_test

import (
	"context"
	"io"
	"net/http"
	"net/http/cookiejar"
	"regexp"
	"strings"
	"testing"

	"github.com/semelhq/semel/internal/cli/demo"
	"github.com/semelhq/semel/internal/dev/teststack"
)

func TestMain(m *testing.M) { teststack.Main(m) }

func TestStory(t *testing.T) {
	stack := teststack.Own(t)
	var out strings.Builder
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var inbox string
	visit := func(link string) {
		defer stop()
		inbox = read(t, link)
	}
	if err := demo.Run(ctx, demo.Options{Out: &out, Progress: io.Discard, DatabaseURL: stack.DatabaseURL, Console: visit}); err != nil {
		t.Fatalf("%v\n%s", err, out.String())
	}
	if !regexp.MustCompile(`(?s)Approval.*refund-2001.*Unknown outcome.*refund-2002.*Dead letters`).MatchString(inbox) {
		t.Errorf("the link leads to:\n%s", inbox)
	}
	inOrder := []string{
		"1001: 2 requests, 2 effects",
		"warrant same_key: succeeded", "1002: 2 requests, 1 effect ",
		"lookup: found", "1003: 1 request, 1 effect ",
		"refund-1004 is unknown, and waits for finance", "refund-1004-again is duplicate", "1004: 1 request, 1 effect ",
		"conflict", "1002: 2 requests, 1 effect ",
		"1002: 3 requests, 2 effects",
		"order-1005 is stalled", "order-1005 is succeeded", "1005: 1 request, 1 effect ",
		"refund-1004 is succeeded", "next: use_result", "1004: 1 request, 1 effect ",
	}
	if !regexp.MustCompile("(?s)" + strings.Join(inOrder, ".*")).MatchString(out.String()) {
		t.Errorf("the story lacks one of %q:\n%s", inOrder, out.String())
	}
	var left int
	err := stack.Pool(t).QueryRow(t.Context(), "SELECT count(*) FROM pg_namespace WHERE nspname LIKE 'semel%'").Scan(&left)
	if err != nil || left != 0 {
		t.Errorf("%d schemas are left in the database (%v)", left, err)
	}
}

func read(t *testing.T, link string) string {
	jar, _ := cookiejar.New(nil)
	response, err := (&http.Client{Jar: jar}).Get(link)
	if err != nil {
		t.Error(err)
		return ""
	}
	defer func() { _ = response.Body.Close() }()
	page, _ := io.ReadAll(response.Body)
	return string(page)
}
