package secret

import "regexp"

var credentialName = regexp.MustCompile(`(?i)authorization|cookie|key|token|secret|password|assertion`)

// IsCredentialName reports whether a header, a parameter or a variable of this name is likely to hold a secret.
func IsCredentialName(name string) bool { return credentialName.MatchString(name) }
