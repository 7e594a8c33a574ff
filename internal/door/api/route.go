package api

import (
	"net/http"
	"reflect"
)

// audience is who may use a route.
type audience int

const (
	callers audience = iota // any agent or operator
	agents
	operators
	workers // any worker, or an agent that may run a tool
	public
)

// A route is one operation. Its types come from its handler, so the document cannot disagree with it.
type route struct {
	name, summary string
	audience      audience
	params        []param
	maxBody       int64
	// bodyOptional says that an empty body will do.
	bodyOptional bool
	// accepts says that it answers 202 for what is not yet at rest.
	accepts bool

	method, path string
	body, answer reflect.Type
	serve        func(*call) (any, error)
}

func get[Out any](path string, r route, handle func(*call) (Out, error)) route {
	r.method, r.path, r.answer = http.MethodGet, path, reflect.TypeFor[Out]()
	r.serve = func(c *call) (any, error) { return handle(c) }
	return r
}

func post[In, Out any](path string, r route, parser func([]byte) (In, error), handle func(*call, In) (Out, error)) route {
	r.method, r.path, r.answer = http.MethodPost, path, reflect.TypeFor[Out]()
	if r.body == nil {
		r.body = reflect.TypeFor[In]()
	}
	r.serve = func(c *call) (any, error) {
		in, err := parse(c, parser)
		if err != nil {
			return nil, err
		}
		return handle(c, in)
	}
	return r
}

// rested chooses between 200 and 202.
func rested[V interface{ AtRest() bool }](c *call, view V, err error) (V, error) {
	if err == nil && !view.AtRest() {
		c.status = http.StatusAccepted
	}
	return view, err
}
