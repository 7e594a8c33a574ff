package cli

import (
	"context"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/semelhq/semel/internal/cli/toolimport"
	"github.com/semelhq/semel/internal/driver/httptool"
	"github.com/semelhq/semel/internal/driver/secret"
	"github.com/semelhq/semel/internal/text/terminal"
)

var importPrefix = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9_-]{0,19})?$`)

func (a *app) toolImport() *cobra.Command {
	return noun("import", "Print the YAML of the tools that an MCP server or an OpenAPI file describes", a.toolImportMCP(), a.toolImportOpenAPI())
}

func (a *app) toolImportMCP() *cobra.Command {
	cmd := &cobra.Command{Use: "mcp URL | -- COMMAND…", Short: "Print the YAML of an MCP server's tools", Args: cobra.MinimumNArgs(1)}
	readOptions := importFlags(cmd)
	env := cmd.Flags().StringArray("env", nil, "the `name` of a variable that the command gets from this environment; may be repeated")
	timeout := cmd.Flags().Duration("timeout", time.Minute, "how long the server has to start and list its tools")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		options, err := readOptions()
		if err != nil {
			return err
		}
		server := toolimport.MCPServer{Env: *env}
		switch dash := cmd.ArgsLenAtDash(); {
		case slices.ContainsFunc(*env, func(name string) bool { return strings.Contains(name, "=") }):
			return usagef("--env takes only a name, so that no value is printed; export the variable first")
		case *timeout <= 0:
			return usagef("--timeout must be longer than zero")
		case dash == 0:
			server.Command = args
		case dash > 0, len(args) > 1, !isURL(args[0]):
			return usagef("give one URL that begins with http:// or https://, or else -- and a command")
		default:
			server.URL = args[0]
		}
		if err := refuseWrittenCredentials(server.URL); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), *timeout)
		defer cancel()
		result, err := toolimport.FromMCP(ctx, server, options)
		if err != nil {
			return err
		}
		a.printImport(result)
		return nil
	}
	return cmd
}

func (a *app) toolImportOpenAPI() *cobra.Command {
	cmd := &cobra.Command{Use: "openapi FILE [OPERATION…]", Short: "Print the YAML of an OpenAPI file's operations, or of those named by id, tag or 'METHOD /path'", Args: cobra.MinimumNArgs(1)}
	readOptions := importFlags(cmd)
	base := cmd.Flags().String("base-url", "", "the `URL` that each path follows, in place of the file's first server")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		options, err := readOptions()
		switch {
		case err != nil:
			return err
		case strings.Contains(args[0], "://"):
			return usagef("nothing is fetched; download the file, and give its path")
		case *base != "" && (!isURL(*base) || strings.ContainsAny(*base, "?#")):
			return usagef("--base-url must begin with http:// or https://, and have no query")
		}
		if err := refuseWrittenCredentials(*base); err != nil {
			return err
		}
		result, err := importOpenAPI(cmd.Context(), args[0], toolimport.Selection{Operations: args[1:], BaseURL: *base}, options)
		if err != nil {
			return err
		}
		a.printImport(result)
		return nil
	}
	return cmd
}

func importOpenAPI(ctx context.Context, path string, selection toolimport.Selection, options toolimport.Options) (*toolimport.Result, error) {
	return interruptibly(ctx, func() (*toolimport.Result, error) {
		text, err := toolimport.MaxOpenAPI.ReadFile(path)
		if err != nil {
			return nil, err
		}
		result, err := toolimport.FromOpenAPI(text, selection, options)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		return result, nil
	})
}

// importFlags adds the flags of both imports, and returns what reads them.
func importFlags(cmd *cobra.Command) func() (toolimport.Options, error) {
	prefix := cmd.Flags().String("prefix", "", "a `word` to put before each name, so that several imports fit in one file")
	headers := cmd.Flags().StringArray("header", nil, "a `header` of every request, such as 'Authorization: Bearer ${TOKEN}'; may be repeated")
	return func() (toolimport.Options, error) {
		options := toolimport.Options{Prefix: strings.TrimRight(*prefix, "_")}
		if !importPrefix.MatchString(options.Prefix) {
			return options, usagef("--prefix is a letter, and up to 19 more letters, digits, _ or -")
		}
		for _, header := range *headers {
			name, value, found := strings.Cut(header, ":")
			switch {
			case !found || httptool.CheckHeaderName(name) != nil:
				return options, usagef("write --header as 'Name: value', with a name that a tool may set")
			case slices.ContainsFunc(options.Headers, func(h toolimport.Header) bool { return strings.EqualFold(h.Name, name) }):
				return options, usagef("the header %s is repeated; give it once", name)
			case secret.IsCredentialName(name) && !strings.Contains(value, "${"):
				return options, usagef("the value of %s would be printed; name a variable inside single quotes, as in 'Authorization: Bearer ${TOKEN}'", name)
			}
			options.Headers = append(options.Headers, toolimport.Header{Name: name, Value: strings.TrimSpace(value)})
		}
		return options, nil
	}
}

// isURL is also true of a text that a variable begins.
func isURL(text string) bool {
	return strings.HasPrefix(text, "http://") || strings.HasPrefix(text, "https://") || strings.HasPrefix(text, "${")
}

// refuseWrittenCredentials keeps a secret that is spelled out in a URL from being printed.
func refuseWrittenCredentials(address string) error {
	address, query, _ := strings.Cut(address, "?")
	_, afterScheme, _ := strings.Cut(address, "://")
	authority, _, _ := strings.Cut(afterScheme, "/")
	userinfo, _, found := strings.Cut(authority, "@")
	written := found && !strings.Contains(userinfo, "${")
	parameters, _ := url.ParseQuery(query) // It gives those that it can read.
	for name := range parameters {
		written = written || secret.IsCredentialName(name) && !strings.Contains(parameters.Get(name), "${")
	}
	if written {
		return usagef("the URL's credentials would be printed; write each as a ${VARIABLE}, inside single quotes")
	}
	return nil
}

func (a *app) printImport(result *toolimport.Result) {
	if a.json {
		a.out.JSON(result)
		return
	}
	a.out.Text(result.YAML)
	for _, line := range result.Skipped {
		a.log.Linef("%s %s", terminal.Yellow.Of("left out:"), line)
	}
	a.log.Linef("Imported %s. Read the comments, and then run `semel check`.", terminal.Count(len(result.Tools), "tool"))
}
