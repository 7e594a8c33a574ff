package cli

import (
	"encoding/json"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/wire"
	"github.com/semelhq/semel/internal/text/terminal"
)

const (
	// maxPreviewRows is how many mapped intents a dry run prints as text. With --json it has all.
	maxPreviewRows = 20
	// maxPreviewBytes bounds the arguments that a dry run keeps. Later items are listed without theirs.
	maxPreviewBytes = 64 << 20
)

// A previewItem is what a dry run would do with one message, and the intent that the message was mapped to.
type previewItem struct {
	intent.BulkItem
	Agent string          `json:"agent,omitempty"`
	Tool  string          `json:"tool,omitempty"`
	Args  json.RawMessage `json:"args,omitempty"`
}

// An importPreview gathers the items of a dry run, in order.
type importPreview struct {
	Items []previewItem `json:"items"`
	bytes int
}

// add is given the zero message for one that could not be mapped.
func (p *importPreview) add(item intent.BulkItem, mapped wire.ImportMessage) {
	shown := previewItem{BulkItem: item}
	if submission, err := intent.Parse([]byte(mapped.Intent)); err == nil {
		shown.Agent, shown.Tool = mapped.Agent, submission.Intent.Tool
		p.bytes += len(submission.Intent.Args)
		if p.bytes <= maxPreviewBytes {
			shown.Args = submission.Intent.Args
		}
	}
	p.Items = append(p.Items, shown)
}

// printPreview shows the first intents that would be imported, and the first warnings.
func (s *session) printPreview(p *importPreview) {
	table := &terminal.Table{Header: []string{"ID", "AGENT", "TOOL", "ARGS"}}
	var imported, warned int
	for _, item := range p.Items {
		if item.Action != intent.Import {
			continue
		}
		imported++
		if imported <= maxPreviewRows {
			table.Row(item.ID, item.Agent, item.Tool, string(item.Args))
		}
		if item.Warning == "" {
			continue
		}
		warned++
		if warned <= maxPreviewRows {
			s.log.Linef("%s %s: %s", terminal.Yellow.Of("warning:"), item.ID, item.Warning)
		}
	}
	if warned > maxPreviewRows {
		s.log.Linef("%s %d more have a warning, which --json lists.", terminal.Yellow.Of("warning:"), warned-maxPreviewRows)
	}
	if imported > 0 {
		s.out.Table(table)
		s.out.Linef("")
	}
	if imported > maxPreviewRows {
		s.log.Linef("Those are the first %d of %d; --json lists all.", maxPreviewRows, imported)
	}
}
