package config

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/internal/driver/expr"
	"github.com/semelhq/semel/internal/driver/httptool"
	"github.com/semelhq/semel/internal/driver/mcptool"
	"github.com/semelhq/semel/tool"
)

func readMCPTool(d *draft, v value) tool.Driver {
	before, s := len(v.problems), v.section()
	defer s.done()
	spec := mcptool.Spec{
		Server: readMCPServer(s), Call: readMCPCall(s, requestScope), Account: d.own.get("account").name(""),
		Description: d.tool.Description, Input: d.tool.Input, Compile: compileInput, Reader: d.reader,
		Reads: d.tool.Contract.Effect == classifier.Read,
	}
	spec.Call.KeyField = d.readKeyField(spec.Call.Arguments)
	if placed := spec.Call.Arguments; d.idempotency.given() && !d.idempotency.get("field").given() && (placed == nil || !placed.Uses(expr.Key)) {
		d.idempotency.fail("the key would never reach the server, so a retry would be a second effect; name its field, or place {{ key }} in mcp.arguments")
	} else if placed != nil && spec.Input == nil {
		s.get("arguments").warn("the server's schema describes these, and not what an agent sends; give the tool an input")
	}
	d.readMCPLookup(&spec)
	if len(v.problems) > before || spec.Server == nil {
		return nil
	}
	driver := mcptool.New(spec)
	if d.tool.Input == nil {
		d.tool.Policy.Validate = driver.Validate
	}
	return driver
}

// keepListings has each MCP tool know what its server last said of it, so that a reload while the server is away loses no check.
func (c *Config) keepListings(earlier *Config) {
	for name, t := range c.Tools {
		driver, isMCP := t.Driver.(*mcptool.Driver)
		if before := earlier.Tools[name]; isMCP && before != nil {
			driver.Inherit(before.Driver)
		}
	}
}

func readMCPCall(s *section, scope *expr.Scope) mcptool.Call {
	call := mcptool.Call{Tool: s.get("tool").required("give the tool's name at the server").name("")}
	if arguments := s.get("arguments"); arguments.is(mapKind) {
		call.Arguments = arguments.json(scope)
	} else if arguments.given() {
		arguments.fail(`must be a mapping, such as {title: "{{ args.title }}"}; remove it to send the intent's own`)
	}
	return call
}

func (d *draft) readMCPLookup(spec *mcptool.Spec) {
	if !d.lookup.given() {
		return
	}
	switch byTool, byHTTP := d.lookup.get("mcp"), d.lookup.get("http"); {
	case byTool.given() == byHTTP.given():
		d.lookup.fail("must say in exactly one way where to ask; give it mcp: {tool: …, arguments: …} or http: {url: …}")
	case byTool.given():
		s := byTool.section()
		defer s.done()
		call := readMCPCall(s, lookupScope)
		spec.Lookup = &call
		if call.Tool == spec.Call.Tool {
			s.get("tool").fail("is the tool that makes the effect, so each lookup would make another; name one that only reads")
		}
	default:
		before := len(byHTTP.problems)
		e := readEndpoint(byHTTP, lookupScope, http.MethodGet)
		if len(byHTTP.problems) == before && e.URL != nil {
			spec.Elsewhere = httptool.New(httptool.Spec{Call: e, Lookup: &e, Reader: d.reader}).Lookup
		}
	}
}

func readMCPServer(s *section) *mcptool.Server {
	address, command := s.get("url"), s.get("command")
	for _, pair := range [][2]string{{"headers", "url"}, {"tls", "url"}, {"env", "command"}} {
		if s.get(pair[0]).given() && !s.get(pair[1]).given() {
			s.get(pair[0]).fail("goes only with %s; remove it", pair[1])
		}
	}
	switch {
	case address.given() == command.given():
		s.fail("must say in exactly one way where the server is; give it url, or command: [program, argument, …]")
		return nil
	case command.given():
		return readMCPProgram(command, s.get("env"))
	}
	header, tls := readMCPHeaders(s.get("headers")), readTLS(s.get("tls"))
	text := strings.TrimSpace(constant(address))
	if readURL(address, requestScope) == nil {
		return nil
	}
	u, err := url.Parse(text)
	if err != nil {
		address.fail("is not a URL; write it as https://HOST/PATH")
		return nil
	}
	if tls != nil && u.Scheme != "https" {
		s.get("tls").fail(tlsUnused)
	}
	name := fmt.Sprintf("%q %q %q", address.node.text, writtenMembers(s.get("headers")), writtenMembers(s.get("tls")))
	return s.config.servers.Remote(name, u, header, tls)
}

// writtenMembers lists a mapping in order, as the file says it. That stays the same when a value that is brought in rotates.
func writtenMembers(v value) (written []string) {
	if !v.is(mapKind) {
		return nil
	}
	for _, member := range v.members() {
		written = append(written, member.name+"="+member.node.text)
	}
	slices.Sort(written)
	return written
}

func readMCPHeaders(v value) http.Header {
	readHeaders(v, requestScope) // for its checks, and its secrets
	header := http.Header{}
	for _, member := range v.members() {
		name := http.CanonicalHeaderKey(member.name)
		if name == "Accept" || name == "Content-Type" || name == "Host" || strings.HasPrefix(name, "Mcp-") {
			member.fail("the protocol sets this header; remove it")
		}
		header.Set(name, strings.TrimSpace(constant(member.value)))
	}
	return header
}

// constant is a text that cannot depend on an intent.
func constant(v value) string {
	text, ok := v.template(requestScope).Constant()
	if !ok {
		v.fail("is used before any call, so it cannot hold {{ … }}; pass such values in mcp.arguments")
	}
	return text
}

// readMCPProgram gives one process to the tools whose command and environment are written the same.
func readMCPProgram(command, env value) *mcptool.Server {
	var words, variables, writtenWords []string
	for _, item := range command.items() {
		words = append(words, item.required(`give the argument a value, or ""`).text(""))
		writtenWords = append(writtenWords, item.node.text)
	}
	if !command.is(listKind) || len(words) == 0 || words[0] == "" {
		command.fail("must be a list, as [program, argument, …], since no shell reads it")
		return nil
	}
	for _, member := range env.members() {
		if !variableName.MatchString(member.name) {
			member.fail("a variable's name is letters, digits and _, and does not begin with a digit")
		}
		member.addExpandedSecrets()
		variables = append(variables, member.name+"="+member.required(`give the variable a value, or ""`).text(""))
	}
	return command.config.servers.Program(fmt.Sprintf("%q %q", writtenWords, writtenMembers(env)), words, variables)
}
