package config

import (
	"strings"

	"github.com/semelhq/semel/internal/httptool"
)

func readAuth(v value, e *httptool.Endpoint) {
	if !v.given() {
		return
	}
	s := v.section()
	defer s.done()
	basic := s.get("basic").required("say how the tool signs in").section()
	defer basic.done()
	user := basic.get("user").required("say who signs in").text("")
	password := basic.get("password").required(`give the password, or "" if the user is the key`).text("")
	if strings.Contains(user, ":") {
		basic.get("user").fail("cannot hold a colon, which ends the user's name")
	}
	if v.secrets.Add(password, user+":"+password); password == "" {
		v.secrets.Add(user)
	}
	e.Headers = append(e.Headers, httptool.Basic(user, password))
}
