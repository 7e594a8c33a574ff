package config

import (
	"regexp"
	"strings"

	"github.com/semelhq/semel/internal/driver/expr"
	"github.com/semelhq/semel/internal/driver/secret"
)

var (
	// secretName marks a variable or a file whose text is a secret wherever a tool uses it.
	secretName = regexp.MustCompile(`(?i)key|token|secret|password`)
	expansion  = regexp.MustCompile(`\$+\{[^}]*\}`)
	// openAuthority is the start of a URL that has not reached its path.
	openAuthority = regexp.MustCompile(`^\s*\w+://[^/?#]*$`)
	// quotedCredentials are those of a URL that stands where none belongs.
	quotedCredentials = regexp.MustCompile(`(?s)://.*@`)
)

// addNamedSecret makes a secret of what ${name} has brought into a tool, if the name says that it is one.
func (v value) addNamedSecret(name, text string) {
	if strings.HasPrefix(v.path, "tools.") && secretName.MatchString(name) {
		v.addEncoded(strings.TrimSpace(text))
	}
}

// warnOfShownSecrets is for a value that agents can read as it is, where nothing can be scrubbed.
func (v value) warnOfShownSecrets() {
	switch {
	case v.is(mapKind):
		for _, member := range v.members() {
			member.warnOfShownSecrets()
		}
	case v.is(listKind):
		for _, item := range v.items() {
			item.warnOfShownSecrets()
		}
	case v.given():
		for _, found := range expansion.FindAllString(v.node.text, -1) {
			if !strings.HasPrefix(found, "$$") && secretName.MatchString(found) {
				v.warn("%s is named like a secret, but agents can read what stands here; move it into the request that needs it, or rename it", found)
			}
		}
	}
}

// checkURLCredentials refuses a web URL in which a piece of a password would be taken for the host.
func (v value) checkURLCredentials(parts []expr.Part) bool {
	var fixed string
	for i, part := range parts {
		if part.Hole != nil {
			break
		}
		endsCredentials := i+1 < len(parts) && strings.HasPrefix(parts[i+1].Text, "@")
		if part.Expanded && endsCredentials && openAuthority.MatchString(fixed) && strings.ContainsAny(part.Text, "/?#") {
			v.fail("has a /, ? or # in what ${…} brings into its credentials; percent-encode it")
			return false
		}
		fixed += part.Text
	}
	if err := secret.CheckWebURL(fixed); err != nil {
		v.fail("%v", err)
		return false
	}
	return true
}
