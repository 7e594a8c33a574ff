package cli

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/cli/spreadsheet"
	"github.com/semelhq/semel/internal/door/apiclient"
	"github.com/semelhq/semel/internal/text/plainjson"
	"github.com/semelhq/semel/internal/text/terminal"
)

const (
	formatCSV       = "csv"
	formatJSONLines = "jsonl"
)

// exportFlag lets a list be exported.
func exportFlag(cmd *cobra.Command, l *listing) {
	parsedFlag(cmd, &l.format, "format", "export in this `format`, csv or jsonl, and all of them unless --limit is given", func(format string) (string, error) {
		if format != formatCSV && format != formatJSONLines {
			return "", errors.New("use csv or jsonl")
		}
		return format, nil
	})
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions([]string{formatCSV, formatJSONLines}, cobra.ShellCompDirectiveNoFileComp))
}

// A csvColumn is one column of an export.
type csvColumn[T any] struct {
	name string
	cell func(*T) string
}

func textColumn[T any](name string, text func(*T) string) csvColumn[T] {
	return csvColumn[T]{name, func(item *T) string { return spreadsheet.Text(text(item)) }}
}

func timeColumn[T any](name string, at func(*T) time.Time) csvColumn[T] {
	return csvColumn[T]{name, func(item *T) string { return when(!at(item).IsZero(), at(item).UTC().Format(time.RFC3339Nano)) }}
}

func flagColumn[T any](name string, set func(*T) bool) csvColumn[T] {
	return csvColumn[T]{name, func(item *T) string { return strconv.FormatBool(set(item)) }}
}

var intentColumns = []csvColumn[intent.View]{
	textColumn("id", func(v *intent.View) string { return v.ID }),
	textColumn("state", func(v *intent.View) string { return string(v.State) }),
	textColumn("tool", func(v *intent.View) string { return v.Tool }),
	textColumn("agent", func(v *intent.View) string { return v.Agent }),
	textColumn("about", func(v *intent.View) string { return strings.Join(v.About, ", ") }),
	textColumn("approvers", func(v *intent.View) string { return strings.Join(v.Approvers, ", ") }),
	timeColumn("created_at", func(v *intent.View) time.Time { return v.CreatedAt }),
	timeColumn("succeeded_at", func(v *intent.View) time.Time { return v.SucceededAt }),
	textColumn("reference", func(v *intent.View) string { return v.Reference }),
	{"attempts", func(v *intent.View) string { return strconv.Itoa(v.Attempts) }},
	textColumn("error", func(v *intent.View) string { return failure(v.Error) }),
	textColumn("same_as", func(v *intent.View) string { return v.SameAs }),
	textColumn("differs", func(v *intent.View) string { return strings.Join(v.Differs, ", ") }),
	flagColumn("undone", func(v *intent.View) bool { return v.Undone }),
	flagColumn("contradicted", func(v *intent.View) bool { return v.Contradicted }),
	textColumn("run", func(v *intent.View) string { return v.Run }),
	textColumn("reason", func(v *intent.View) string { return v.Reason }),
	textColumn("args", func(v *intent.View) string { return string(v.Args) }),
}

// export writes a list as its pages arrive, so that it needs the memory of one page.
func export[T any](s *session, l *listing, pages apiclient.Pages[T], columns []csvColumn[T]) error {
	if s.json || l.idsOnly {
		return usagef("--format goes with neither --json nor --ids; give one of the three")
	}
	// Nothing is flushed before the first page, so a request that is refused writes nothing.
	out := bufio.NewWriter(s.stdout)
	write := jsonLineWriter[T](out)
	if l.format == formatCSV {
		write = csvWriter(out, columns)
	}
	written, more := 0, false
	for page, err := range pages {
		if err != nil && written > 0 {
			return fmt.Errorf("the export is incomplete, since it stopped after %d: %w", written, err)
		}
		if err != nil {
			return err
		}
		if err := errors.Join(write(page.Items), out.Flush()); err != nil {
			return fmt.Errorf("write the output: %w", err)
		}
		written, more = written+len(page.Items), page.Next != ""
	}
	if more {
		s.log.Linef("There are more than these %d; leave out --limit to export them all.", written)
	}
	return nil
}

func jsonLineWriter[T any](out *bufio.Writer) func([]T) error {
	return func(items []T) error {
		for i := range items {
			line, err := plainjson.Marshal(&items[i])
			if err != nil {
				return err
			}
			if _, err := fmt.Fprintln(out, terminal.Line(string(line))); err != nil {
				return err
			}
		}
		return nil
	}
}

// csvWriter begins with a byte-order mark, without which Excel does not read UTF-8. Out keeps any error for its next flush.
func csvWriter[T any](out *bufio.Writer, columns []csvColumn[T]) func([]T) error {
	row := make([]string, len(columns))
	for i, column := range columns {
		row[i] = column.name
	}
	_, _ = out.WriteString("\ufeff")
	w := csv.NewWriter(out)
	_ = w.Write(row)
	return func(items []T) error {
		for i := range items {
			for j, column := range columns {
				row[j] = column.cell(&items[i])
			}
			_ = w.Write(row)
		}
		w.Flush()
		return w.Error()
	}
}
