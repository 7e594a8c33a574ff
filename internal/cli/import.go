package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/cli/deadimport"
	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/core/wire"
	"github.com/semelhq/semel/internal/driver/secret"
	"github.com/semelhq/semel/internal/text/terminal"
)

const (
	// importAtOnce is well under what the API takes. A request that a busy executor does not
	// finish in time is sent again, and what it had imported is then reported as skipped.
	importAtOnce = 100
	// maxImportBytes bounds the intents in one request, unless one alone is larger.
	maxImportBytes = 256 << 10
)

func (a *app) deadImport() *cobra.Command {
	cmd := &cobra.Command{
		Use: "import", Short: "Import another consumer's dead-letter stream, leaving it as it is", Args: cobra.NoArgs,
		Long: "Import another consumer's dead-letter stream, leaving it as it is.\n" +
			"That consumer may have made the effects, so each enters as unknown. Importing twice changes nothing.",
		Example: "  semel dead import --stream OLD --map map.yaml --dry-run",
	}
	var batch wire.Import
	stream := textFlag(cmd, "stream", "the JetStream stream, by `name`")
	_ = cmd.MarkFlagRequired("stream")
	mapFile := textFlag(cmd, "map", "the `file` that maps a message to an intent (default: messages are intents)")
	agent := textFlag(cmd, "agent", "with no --map: the `agent` that they belong to (default: from each subject)")
	broker := textFlag(cmd, "nats", "the NATS `URL` (default: SEMEL_IMPORT_NATS_URL, that of semel dev, or the configuration's)")
	login := addBrokerFlags(cmd)
	cmd.MarkFlagsMutuallyExclusive("map", "agent")
	a.configFlag(cmd)
	note := noteFlag(cmd)
	cmd.Flags().BoolVar(&batch.DryRun, "dry-run", false, "show the mapped intents and what would become of them, and change nothing")
	cmd.Flags().BoolVar(&batch.NotExecuted, "not-executed", false, "state, as the owner, that none had an effect; they enter as dead")
	return a.remote(asOperator, cmd, func(ctx context.Context, s *session, _ []string) error {
		batch.Note = *note
		if batch.NotExecuted && batch.Note == "" {
			return usagef("--not-executed needs a --note that says how you know")
		}
		mapping, err := loadMapping(*mapFile, *agent)
		if err != nil {
			return err
		}
		*broker = strings.TrimSpace(cmp.Or(*broker, os.Getenv("SEMEL_IMPORT_NATS_URL")))
		if s.dev != nil && !cmd.Flags().Changed("config") {
			*broker = cmp.Or(*broker, s.dev.NATS)
		}
		conn, err := a.connectNATS(*broker, login)
		if err != nil {
			return err
		}
		defer conn.Close()
		return (&importer{session: s, batch: batch, items: []intent.BulkItem{}, preview: importPreview{Items: []previewItem{}}}).run(ctx, conn, *stream, mapping)
	})
}

func loadMapping(path, agent string) (*deadimport.Mapping, error) {
	if path == "" {
		return &deadimport.Mapping{Agent: agent}, nil
	}
	text, err := maxInput.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return deadimport.ParseMapping(path, text)
}

// connectNATS gives the configuration's credentials only to the configuration's URL.
func (a *app) connectNATS(address string, login brokerFlags) (*nats.Conn, error) {
	broker := config.NATS{URL: address}
	if address == "" {
		cfg, err := a.loadLocalConfig()
		if err != nil || cfg.NATS.URL == "" {
			return nil, errors.Join(fmt.Errorf("%s gives no NATS URL; give --nats, or set SEMEL_IMPORT_NATS_URL", a.config), err)
		}
		broker = cfg.NATS
	}
	broker, err := login.over(broker)
	if err != nil {
		return nil, err
	}
	if err := secret.CheckNATSURL(broker.URL); err != nil {
		return nil, fmt.Errorf("the NATS URL %w", err)
	}
	conn, err := nats.Connect(broker.URL, append(broker.Options(), nats.Name("semel dead import"))...)
	if err != nil {
		return nil, fmt.Errorf("connect to NATS: %w; check --nats or SEMEL_IMPORT_NATS_URL, and --nats-creds, --nats-ca and --nats-cert if the server wants them", err)
	}
	return conn, nil
}

// An importer sends mapped messages in batches, and keeps what became of each.
type importer struct {
	*session
	batch  wire.Import
	places []string
	size   int
	items  []intent.BulkItem
	// preview is filled only in a dry run.
	preview importPreview
}

func (im *importer) run(ctx context.Context, conn *nats.Conn, stream string, mapping *deadimport.Mapping) error {
	err := deadimport.Read(ctx, conn, stream, func(m *deadimport.Message, done, total int) error {
		if done%100 == 1 {
			im.log.Progress("import", done, total)
		}
		mapped, err := mapping.Apply(m)
		if err == nil {
			return im.add(ctx, m.Place(), mapped)
		}
		im.record(m.Place(), intent.BulkItem{ID: m.Place(), Action: intent.Refuse, Why: err.Error()}, wire.ImportMessage{})
		return ctx.Err()
	})
	if err == nil {
		err = im.flush(ctx)
	}
	im.log.EndProgress()
	if err != nil && len(im.items) == 0 {
		return err
	}
	im.printItems()
	imported, known, refused := tally(im.items, intent.Import), tally(im.items, intent.Skip), tally(im.items, intent.Refuse)
	switch {
	case err != nil:
		im.log.Linef("Stopped after %s. It is safe to run the command again.", terminal.Count(len(im.items), "message"))
		return err
	case len(im.items) == 0:
		im.log.Linef("The stream %s is empty, so there is nothing to import.", stream)
	case im.batch.DryRun:
		im.log.Linef("Dry run: it would import %d, skip %d and refuse %d. Nothing was changed.", imported, known, refused)
	default:
		im.log.Linef("Done: %d imported, %d skipped, %d refused.", imported, known, refused)
	}
	if refused > 0 {
		return exitError
	}
	return nil
}

func (im *importer) printItems() {
	switch {
	case im.json && im.batch.DryRun:
		im.out.JSON(im.preview)
	case im.json:
		im.out.JSON(intent.BulkResult{Items: im.items})
	default:
		im.printPreview(&im.preview)
		// Each refusal has had a line of its own.
		shown := slices.DeleteFunc(slices.Clone(im.items), func(item intent.BulkItem) bool { return item.Action == intent.Refuse })
		im.printBulk(&intent.BulkResult{Items: shown})
	}
}

func (im *importer) add(ctx context.Context, place string, mapped wire.ImportMessage) error {
	if len(im.places) == importAtOnce || im.size+len(mapped.Intent) > maxImportBytes {
		if err := im.flush(ctx); err != nil {
			return err
		}
	}
	im.batch.Messages, im.places, im.size = append(im.batch.Messages, mapped), append(im.places, place), im.size+len(mapped.Intent)
	return nil
}

func (im *importer) flush(ctx context.Context) error {
	if len(im.places) == 0 {
		return nil
	}
	result, err := im.api.Import(ctx, im.batch)
	if err != nil {
		return err
	}
	if len(result.Items) != len(im.places) {
		return fmt.Errorf("the executor answered for %d messages of %d; check that its version is this one", len(result.Items), len(im.places))
	}
	for i, item := range result.Items {
		im.record(im.places[i], item, im.batch.Messages[i])
	}
	im.batch.Messages, im.places, im.size = nil, nil, 0
	return nil
}

func (im *importer) record(place string, item intent.BulkItem, mapped wire.ImportMessage) {
	im.items = append(im.items, item)
	if im.batch.DryRun {
		im.preview.add(item, mapped)
	}
	if item.Action == intent.Refuse {
		im.log.EndProgress()
		im.log.Linef("semel: %s: %s", place, item.Why)
	}
}
