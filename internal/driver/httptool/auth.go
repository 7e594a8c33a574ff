package httptool

import (
	"encoding/base64"
	"slices"
)

const authorization = "Authorization"

// Basic is the header that carries a user and a password.
func Basic(user, password string) Header {
	return Header{name: authorization, constant: []string{"Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))}}
}

// Authorizes reports whether the endpoint has an Authorization header of its own, by whatever means.
func (e *Endpoint) Authorizes() bool {
	return e.OAuth2 != nil || e.URL != nil && e.URL.credentials != nil ||
		slices.ContainsFunc(e.Headers, func(h Header) bool { return h.name == authorization })
}
