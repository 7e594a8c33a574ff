package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/semelhq/semel/internal/driver/secret"
	"github.com/semelhq/semel/tool"
)

var (
	credentialKeys = []string{"token", "password", "secret", "client_secret"}
	addressKeys    = []string{"url", "token_url", "database", "nats"}
	authScheme     = regexp.MustCompile(`(?i)^(bearer|basic|token) `)
	// urlCredential has a URL's password, or its user if it has none.
	urlCredential = regexp.MustCompile(`^\s*(?:\w+://)?(?:(?:\$\{[^}]*\}|[^:@/\s$])*:([^/\s]+)|([^:@/\s]+):?)@`)
	// unredactable is a URL's scheme, which a password such as "postgres" would spoil, or a ${…}.
	unredactable = regexp.MustCompile(`^\w+://|\$\{[^}]*\}`)
)

// A redactor takes the secrets that are written in a file out of its nodes. It
// goes by their place, which finds those too short to scrub, and then by their value.
type redactor struct {
	secrets *secret.Set
	// standIns has the stand-in of each secret, and uses counts those that each place has given.
	standIns map[string]string
	uses     map[string]int
	// place is the path of the node at hand.
	place string
}

// standInPrefix begins every stand-in. They can be guessed, so a file that has one for a credential is never served.
const standInPrefix = "redacted-at-"

var notInStandIn = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

func newRedactor(secrets *secret.Set) redactor {
	return redactor{secrets: secrets, standIns: map[string]string{}, uses: map[string]int{}}
}

// standIn is made of the place where a secret first stands. So it says nothing of the secret, and is the same each time.
func (r redactor) standIn(text string) string {
	if text == "" || strings.Contains(text, "${") || strings.Contains(text, "{{") {
		return text
	}
	if r.standIns[text] == "" {
		r.uses[r.place]++
		r.standIns[text] = fmt.Sprintf("%s%s-%d", standInPrefix, r.place, r.uses[r.place])
	}
	return r.standIns[text]
}

func (r redactor) walk(n *node, path []string) {
	for _, e := range n.entries {
		r.walk(e.node, append(slices.Clip(path), e.key))
	}
	for _, item := range n.items {
		r.walk(item, path)
	}
	if n.kind == nullKind || n.text == "" {
		return
	}
	r.place = notInStandIn.ReplaceAllString(strings.Join(path, "-"), "_")
	if text := r.byValue(r.byPlace(n.text, path)); text != n.text {
		n.kind, n.text = stringKind, text
	}
}

func (r redactor) byPlace(text string, path []string) string {
	key, parent := path[len(path)-1], path[max(len(path)-2, 0)]
	inTool := path[min(2, len(path)):] // past "tools" and the tool's name
	switch {
	case parent == "tls" && strings.Contains(text, "PRIVATE KEY-----"):
		return r.standIn(text)
	case slices.ContainsFunc(inTool, func(key string) bool { return key == "input" || key == "body" || key == "args" }):
	case slices.Contains(credentialKeys, key), parent == "verify" && slices.Contains(signatureSchemes, key):
		return r.standIn(text)
	case (parent == "headers" || parent == "env" || parent == "params") && secret.IsCredentialName(key):
		scheme := authScheme.FindString(text)
		return scheme + r.standIn(text[len(scheme):])
	case key == "slack" && r.standIn(text) != text:
		return "https://hooks.invalid/" + r.standIn(text)
	case slices.Contains(addressKeys, key):
		return r.address(text, path[0] == "nats")
	}
	return text
}

func (r redactor) address(text string, list bool) string {
	servers := []string{text}
	if list {
		servers = strings.Split(text, ",")
	}
	for i, server := range servers {
		match := urlCredential.FindStringSubmatch(server)
		if match != nil && (match[1] != "" || !strings.HasPrefix(server, "postgres")) { // elsewhere a lone user is a token
			servers[i] = r.groups(urlCredential, server)
		}
	}
	return r.groups(passwordSetting, strings.Join(servers, ","))
}

// groups replaces what a pattern's groups match.
func (r redactor) groups(pattern *regexp.Regexp, text string) string {
	for _, match := range slices.Backward(pattern.FindAllStringSubmatchIndex(text, -1)) {
		for i := len(match) - 2; i > 0; i -= 2 {
			if from, to := match[i], match[i+1]; from >= 0 {
				text = text[:from] + r.standIn(text[from:to]) + text[to:]
			}
		}
	}
	return text
}

func (r redactor) byValue(text string) string {
	scrub := func(piece string) string {
		if !r.secrets.Holds(piece) {
			return piece
		}
		return strings.ReplaceAll(r.secrets.Scrub(piece), tool.Redacted, r.standIn(strings.ReplaceAll(piece, "{", "")))
	}
	var clean strings.Builder
	done := 0
	for _, kept := range unredactable.FindAllStringIndex(text, -1) {
		clean.WriteString(scrub(text[done:kept[0]]) + text[kept[0]:kept[1]])
		done = kept[1]
	}
	return clean.String() + scrub(text[done:])
}
