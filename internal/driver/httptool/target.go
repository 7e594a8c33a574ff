package httptool

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/internal/driver/expr"
)

// maxTarget bounds a path and its query. Servers refuse far less.
const maxTarget = 64 << 10

// A target is the part of a URL that follows the host, escaped.
type target struct {
	path, query string
	// publicQuery is query without its secrets.
	publicQuery string
}

func (u *URL) fill(vars *expr.Vars) (t target, err error) {
	t.path, err = u.fillPath(vars)
	if err != nil {
		return t, err
	}
	var query, public []string
	for _, p := range u.parameters {
		name, err := fillEscaped(p.name, vars)
		if err != nil {
			return t, err
		}
		value, err := fillEscaped(p.value, vars)
		if err != nil {
			return t, err
		}
		switch {
		case name.absent != nil:
			return t, name.absent.Unplaceable(classifier.ErrMissingField)
		case value.absent != nil && len(p.value) > 1:
			return t, value.absent.Unplaceable(classifier.ErrMissingField)
		case value.absent == nil:
			query, public = append(query, name.text+value.text), append(public, name.text+value.public)
		}
	}
	t.query, t.publicQuery = strings.Join(query, "&"), strings.Join(public, "&")
	if len(t.path)+len(t.query) > maxTarget {
		return t, fmt.Errorf("the values come to more than %d bytes; shorten them", maxTarget)
	}
	return t, nil
}

func (u *URL) fillPath(vars *expr.Vars) (string, error) {
	if len(u.segments) == 0 {
		return "/", nil
	}
	var path strings.Builder
	for _, template := range u.segments {
		segment, err := fillEscaped(template, vars)
		switch {
		case err != nil:
			return "", err
		case segment.absent != nil:
			return "", segment.absent.Unplaceable(classifier.ErrMissingField)
		case segment.last != nil && namesAnotherPath(segment.text):
			return "", segment.last.Unplaceable(errors.New(`a segment of a path cannot be empty, "." or ".."`))
		}
		path.WriteByte('/')
		path.WriteString(segment.text)
	}
	return path.String(), nil
}

// namesAnotherPath is true of a segment that a server folds away. Some ignore what follows a ";".
func namesAnotherPath(segment string) bool {
	segment, _, _ = strings.Cut(segment, ";")
	segment, _ = url.PathUnescape(segment)
	return segment == "" || segment == "." || segment == ".."
}

type filled struct {
	text, public string
	// last is the last hole, and absent one that gave no value.
	last, absent *expr.Expr
}

// fillEscaped encodes all but letters, digits and "-._~", so that a value means the same in a path and in a query.
func fillEscaped(template expr.Template, vars *expr.Vars) (f filled, err error) {
	for _, part := range template {
		piece := part.Text
		if part.Hole != nil {
			var present bool
			piece, present, err = part.Hole.Text(vars)
			if err != nil {
				return f, err
			}
			f.last = part.Hole
			if !present {
				f.absent = part.Hole
			}
			piece = strings.ReplaceAll(url.QueryEscape(piece), "+", "%20")
		}
		f.text += piece
		if !part.Expanded {
			f.public += piece
		}
	}
	return f, nil
}
